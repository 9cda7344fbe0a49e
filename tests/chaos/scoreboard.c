#include "chaos/scoreboard.h"

#include "support/check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/futex.h>

struct scoreboard *scoreboard_map(const char *path)
{
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(file >= 0);
    REQUIRE(ftruncate(file, sizeof(struct scoreboard)) == 0);
    struct scoreboard *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(board != MAP_FAILED);
    close(file);
    return board;
}

bool scoreboard_await_every_teller(struct scoreboard *board, unsigned operations)
{
    for (size_t id = 0; id < board->tellers; id++)
        board->rests_at[id] = board->completed[id] + operations;
    int64_t give_up = now_ms() + PATIENCE_MS;
    for (size_t id = 0; id < board->tellers; id++)
        for (; board->completed[id] < board->rests_at[id]; sleep_ms(2))
            if (now_ms() > give_up)
                return false;
    return true;
}

static unsigned count_operations(const struct scoreboard *board)
{
    unsigned count = 0;
    for (size_t id = 0; id < board->tellers; id++)
        count += board->completed[id];
    return count;
}

void scoreboard_await_operations(const struct scoreboard *board, unsigned operations)
{
    unsigned goal = count_operations(board) + operations;
    AWAIT(count_operations(board) >= goal);
}

void scoreboard_wake(struct scoreboard *board)
{
    for (size_t id = 0; id < board->tellers; id++) {
        board->rests_at[id] = 0;
        syscall(SYS_futex, &board->rests_at[id], FUTEX_WAKE, 1);
    }
}

void scoreboard_rest(struct scoreboard *board, unsigned teller)
{
    for (unsigned goal; (goal = board->rests_at[teller]) && board->completed[teller] >= goal;)
        syscall(SYS_futex, &board->rests_at[teller], FUTEX_WAIT, goal, NULL);
}

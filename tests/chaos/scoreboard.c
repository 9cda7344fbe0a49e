#include "chaos/scoreboard.h"

#include "support/check.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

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

bool scoreboard_await_every_teller(const struct scoreboard *board, unsigned operations)
{
    unsigned before[TELLERS];
    for (size_t id = 0; id < TELLERS; id++)
        before[id] = board->completed[id];
    int64_t give_up = now_ms() + PATIENCE_MS;
    for (size_t id = 0; id < TELLERS; id++)
        for (; board->completed[id] < before[id] + operations; sleep_ms(1))
            if (now_ms() > give_up)
                return false;
    return true;
}

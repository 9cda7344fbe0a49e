#include "monitor/board.h"

#include "base/version.h"
#include "policy/environment.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

unsigned board_generation = 1;

static struct board unread;
static _Atomic(struct board *) current;

/* The system has a fixed number of segments, and a PostgreSQL server needs one to start. */
static bool has_segments_to_spare(void)
{
    struct shminfo limits;
    struct shm_info usage;
    return shmctl(0, IPC_INFO, (struct shmid_ds *)&limits) >= 0 &&
           shmctl(0, SHM_INFO, (struct shmid_ds *)&usage) >= 0 &&
           (unsigned long)usage.used_ids < limits.shmmni / 2;
}

static struct board *create_segment(void)
{
    int segment = has_segments_to_spare() ? shmget(IPC_PRIVATE, BOARD_SIZE, IPC_CREAT | 0600) : -1;
    if (segment < 0)
        return &unread;
    void *memory = shmat(segment, NULL, 0);
    shmctl(segment, IPC_RMID, NULL);
    return (intptr_t)memory == -1 ? &unread : memory;
}

static void describe_process(struct board *board)
{
    const struct policy_reading *reading = policy_get_reading();
    board->enabled = reading->policy.enabled;
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        board->given[i] = reading->findings[i].given;
        board->bad[i] = reading->findings[i].bad;
        board->values[i] = policy_show_reading(reading, i);
    }
    board->size = sizeof *board;
    memcpy(board->version, PGHEAL_VERSION, sizeof PGHEAL_VERSION);
    memcpy(board->mark + 1, &BOARD_MARK[1], sizeof BOARD_MARK - 1);
    /* A reader that sees the whole mark sees the rest too. */
    __atomic_store_n(&board->mark[0], BOARD_MARK[0], __ATOMIC_RELEASE);
}

/* Blank memory takes the parent's board's place, since a signal handler may have forked in the
 * middle of a count. */
static void leave_parents_board(void)
{
    int saved_errno = errno;
    struct board *board = atomic_exchange(&current, NULL);
    if (board && board != &unread)
        (void)mmap(board, BOARD_SIZE, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    board_generation++;
    errno = saved_errno;
}

static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, leave_parents_board);
}

struct board *board_get(void)
{
    struct board *board = atomic_load(&current);
    if (board)
        return board;

    int saved_errno = errno;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, follow_forks);
    struct board *made = create_segment();
    if (atomic_compare_exchange_strong(&current, &board, made)) {
        board = made;
        describe_process(board);
    } else if (made != &unread) {
        shmdt(made); /* another thread was first */
    }
    errno = saved_errno;
    return board;
}

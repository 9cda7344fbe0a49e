#include "handle/forks.h"

#include "base/hash.h"

#include <pthread.h>
#include <sys/mman.h>

enum {
    COUNTS = 1024
};

unsigned process_forks;
static atomic_uint *counts;

static void count_fork(void)
{
    process_forks++;
}

static void start_watching(void)
{
    pthread_atfork(NULL, NULL, count_fork);
    counts = mmap(NULL, COUNTS * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                  -1, 0);
}

bool link_use_init(struct link_use *use, uint64_t key)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_watching);
    *use = (struct link_use){0};
    if (counts == MAP_FAILED)
        return false;
    use->count = &counts[(hash_bytes(HASH_START, &key, sizeof key) >> 32) % COUNTS];
    use->known = *use->count;
    return true;
}

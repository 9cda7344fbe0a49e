#include "monitor/trial.h"

#include "policy/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct trial *trial_joined;

static bool is_trial(int file)
{
    char mark[sizeof TRIAL_MARK];
    return lseek(file, 0, SEEK_END) == sizeof(struct trial) &&
           pread(file, mark, sizeof mark, 0) == sizeof mark &&
           memcmp(mark, TRIAL_MARK, sizeof mark) == 0;
}

static void map_trial(void)
{
    const char *path = policy_trial_path();
    int file = path ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    if (file < 0)
        return;
    if (is_trial(file)) {
        void *memory =
            mmap(NULL, sizeof(struct trial), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        trial_joined = memory == MAP_FAILED ? NULL : memory;
    }
    close(file);
}

void trial_join(void)
{
    int saved_errno = errno;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_trial);
    errno = saved_errno;
}

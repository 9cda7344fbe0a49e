/* A lock for rare, short steps that call neither the loader nor malloc. It holds its owner's
 * process id, so a forked child finds it free and no fork handler is needed. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

typedef _Atomic pid_t process_lock;

static inline void process_lock_take(process_lock *lock)
{
    pid_t self = getpid();

    while (atomic_exchange(lock, self) == self)
        sched_yield();
}

static inline void process_lock_release(process_lock *lock)
{
    atomic_store(lock, 0);
}

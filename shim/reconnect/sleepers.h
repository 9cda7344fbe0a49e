/* The connections that sleep while another probes, to be woken when it has news. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct sleeper {
    struct sleepers *list; /* NULL while it is awake */
    struct sleeper *earlier, *later;
    pid_t process;
    int alarm; /* the caller's, to be set off; -1 for none */
    bool is_woken;
};

/* Starts as zeroes. A forked child finds it empty. */
struct sleepers {
    struct sleeper *earliest, *latest;
    atomic_uint count;
    pid_t process;
};

void sleepers_add(struct sleepers *sleepers, struct sleeper *sleeper, int alarm);

/* For one that was added without. */
void sleepers_give_alarm(struct sleeper *sleeper, int alarm);

/* Returns whether it had been woken. Ignores one that is in no list. */
bool sleepers_remove(struct sleeper *sleeper);

void sleepers_wake_all(struct sleepers *sleepers);

/* Wakes the one that has slept longest, of those that can be woken. False if there is none. */
bool sleepers_wake_one(struct sleepers *sleepers);

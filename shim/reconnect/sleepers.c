#include "reconnect/sleepers.h"

#include "base/alarm.h"
#include "libpq/lock.h"

#include <limits.h>

static process_lock lock;

static void lock_list(struct sleepers *sleepers)
{
    pid_t self = getpid();
    process_lock_take(&lock);
    if (sleepers->process != self) {
        sleepers->process = self;
        sleepers->earliest = sleepers->latest = NULL;
        sleepers->count = 0;
    }
}

void sleepers_add(struct sleepers *sleepers, struct sleeper *sleeper, int alarm)
{
    lock_list(sleepers);
    *sleeper = (struct sleeper){sleepers, sleepers->latest, .process = sleepers->process, alarm};
    *(sleeper->earlier ? &sleeper->earlier->later : &sleepers->earliest) = sleeper;
    sleepers->latest = sleeper;
    sleepers->count++;
    process_lock_release(&lock);
}

void sleepers_give_alarm(struct sleeper *sleeper, int alarm)
{
    lock_list(sleeper->list);
    sleeper->alarm = alarm;
    process_lock_release(&lock);
}

bool sleepers_remove(struct sleeper *sleeper)
{
    struct sleepers *sleepers = sleeper->list;
    if (!sleepers)
        return false;
    lock_list(sleepers);
    if (sleeper->process == sleepers->process) {
        *(sleeper->earlier ? &sleeper->earlier->later : &sleepers->earliest) = sleeper->later;
        *(sleeper->later ? &sleeper->later->earlier : &sleepers->latest) = sleeper->earlier;
        sleepers->count--;
    }
    sleeper->list = NULL;
    process_lock_release(&lock);
    return sleeper->is_woken;
}

static unsigned wake(struct sleepers *sleepers, unsigned most)
{
    unsigned count = 0;
    if (!sleepers->count)
        return count;
    lock_list(sleepers);
    for (struct sleeper *sleeper = sleepers->earliest; sleeper && count < most;
         sleeper = sleeper->later) {
        if (sleeper->alarm < 0 || sleeper->is_woken)
            continue;
        sleeper->is_woken = true;
        alarm_set_off(sleeper->alarm);
        count++;
    }
    process_lock_release(&lock);
    return count;
}

void sleepers_wake_all(struct sleepers *sleepers)
{
    wake(sleepers, UINT_MAX);
}

bool sleepers_wake_one(struct sleepers *sleepers)
{
    return wake(sleepers, 1) > 0;
}

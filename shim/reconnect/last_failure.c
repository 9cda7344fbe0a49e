#include "reconnect/last_failure.h"

#include "base/clock.h"
#include "base/hash.h"
#include "handle/options.h"
#include "libpq/lock.h"

#include <stdlib.h>
#include <string.h>

enum {
    MESSAGE_SIZE = 4096,
    RECENT = 5000, /* ms: longer than a probe of a silent host and the pause after it */
};

static process_lock lock;
static _Atomic int64_t latest_at;

static uint64_t hash_login(const PQconninfoOption *options)
{
    return hash_text(hash_text(HASH_START, options_value(options, "password")),
                     options_value(options, "options"));
}

void last_failure_note(struct last_failure *last, enum failure kind, const char *message,
                       const PQconninfoOption *options)
{
    char *room = last->message ? NULL : calloc(1, MESSAGE_SIZE);
    if (room && !atomic_compare_exchange_strong(&last->message, &(char *){NULL}, room))
        free(room);
    if (!last->message)
        return;
    process_lock_take(&lock);
    strncpy(last->message, message, MESSAGE_SIZE - 1);
    process_lock_release(&lock);
    last->kind = kind;
    last->login = hash_login(options);
    latest_at = last->noted_at = clock_now();
}

bool last_failure_concerns(const struct last_failure *last, const PQconninfoOption *options,
                           int64_t since)
{
    return last->noted_at >= since && last->login == hash_login(options);
}

char *last_failure_message(const struct last_failure *last)
{
    char *copy = last->message ? malloc(MESSAGE_SIZE) : NULL;
    if (!copy)
        return NULL;
    process_lock_take(&lock);
    memcpy(copy, last->message, MESSAGE_SIZE);
    process_lock_release(&lock);
    return copy;
}

bool last_failure_is_recent_anywhere(void)
{
    return latest_at && clock_now() - latest_at < RECENT;
}

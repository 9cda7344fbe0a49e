/* How the latest try for one role and database failed, for those that wait without a try of their
 * own. It starts as zeroes. */
#pragma once

#include "reconnect/failure.h"

#include <stdatomic.h>
#include <stdint.h>

struct last_failure {
    _Atomic int64_t noted_at; /* 0 if there is none that holds for others */
    _Atomic enum failure kind;
    _Atomic uint64_t login;  /* a hash of what else it sent that a server may object to */
    _Atomic(char *) message; /* never freed */
};

/* Keeps the first 4 KB of libpq's message. */
void last_failure_note(struct last_failure *last, enum failure kind, const char *message,
                       const PQconninfoOption *options);

/* Whether it was noted since then, for a connection that logs in as these options do. */
bool last_failure_concerns(const struct last_failure *last, const PQconninfoOption *options,
                           int64_t since);

/* A copy for the caller to free, or NULL. */
char *last_failure_message(const struct last_failure *last);

/* Whether any was noted so lately that a connection may still be waiting it out. */
bool last_failure_is_recent_anywhere(void);

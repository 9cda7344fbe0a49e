/* What all the connections of a process know about one endpoint, so that only one at a time
 * probes a server that is down. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    BACKOFF_LONGEST = 250 /* ms */
};

struct backoff;

struct backoff *backoff_find(uint64_t endpoint);

/* Whether the caller may try now. It must then keep the backoff held, and end in one of the three
 * calls after backoff_hold. */
bool backoff_enter(struct backoff *backoff);
void backoff_hold(struct backoff *backoff);
void backoff_open(struct backoff *backoff, unsigned serving_host);
void backoff_close(struct backoff *backoff);
void backoff_leave(struct backoff *backoff);

bool backoff_is_held(const struct backoff *backoff);

/* Milliseconds until it is worth asking again. */
int64_t backoff_delay(const struct backoff *backoff);

/* The host that has just served another connection, or else the one given. */
unsigned backoff_first_host(const struct backoff *backoff, unsigned otherwise);

/* A call has used up its timeout. */
void backoff_exhaust(struct backoff *backoff);

/* heard_at is when the caller's own connection last worked, which may be the later news. */
bool backoff_is_exhausted(const struct backoff *backoff, int64_t heard_at);

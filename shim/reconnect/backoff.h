/* What all the connections of a process know about one endpoint, so that only one at a time
 * probes a server that is down. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    GATE_LONGEST_BACKOFF = 250 /* ms */
};

struct gate;

struct gate *gate_find(uint64_t endpoint);

/* Whether the caller may try now. It must then keep the gate held, and end in one of the three
 * calls after gate_hold. */
bool gate_enter(struct gate *gate);
void gate_hold(struct gate *gate);
void gate_open(struct gate *gate, unsigned serving_host);
void gate_close(struct gate *gate);
void gate_leave(struct gate *gate);

bool gate_is_held(const struct gate *gate);

/* Milliseconds until it is worth asking again. */
int64_t gate_delay(const struct gate *gate);

/* The host that has just served another connection, or else the one given. */
unsigned gate_first_host(const struct gate *gate, unsigned otherwise);

/* A call has used up its timeout. */
void gate_exhaust(struct gate *gate);

/* heard_at is when the caller's own connection last worked, which may be the later news. */
bool gate_is_exhausted(const struct gate *gate, int64_t heard_at);

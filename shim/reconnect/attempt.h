/* One connection attempt: connects to an address and takes the candidate through its stages. */
#pragma once

#include "base/wait.h"
#include "reconnect/failure.h"
#include "reconnect/login.h"
#include "reconnect/server_checks.h"
#include "reconnect/session_checks.h"
#include "reconnect/stages.h"

enum attempt_phase {
    ATTEMPT_CLOSED,
    ATTEMPT_CONNECTING,
    ATTEMPT_ASKING, /* the stage's turn to send */
    ATTEMPT_READING,
    ATTEMPT_PAUSED,
};

struct connection_attempt {
    enum attempt_phase phase;
    struct candidate candidate;
    const struct stage *stage;
    struct login login;
    enum failure failure; /* of the login */
    int64_t started_at;
    int64_t paused_until;
    PGresult *answer;
    struct server_checks server_checks;
    struct session_checks session_checks;
};

/* The candidate gives the needs and its part in the pass. conninfo is NULL without memory. */
void attempt_start(struct connection_attempt *attempt, struct candidate candidate,
                   const char *conninfo, bool lingers);

/* After POLL_FAILED the candidate has a verdict, and is yet to be closed. */
enum poll_status attempt_poll(struct connection_attempt *attempt, struct wait *wait);

/* Whether the candidate has proved to be the right server. */
bool attempt_is_identified(const struct connection_attempt *attempt);

/* Closes the attempt, but for the backend, which the caller then owns. */
struct backend attempt_take(struct connection_attempt *attempt);

void attempt_close(struct connection_attempt *attempt);

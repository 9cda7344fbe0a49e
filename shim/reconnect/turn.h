/* One connection's place among those of the process that wait for an endpoint. It shares a backoff
 * with those that the same thing holds up, and with no others. */
#pragma once

#include "base/wait.h"
#include "reconnect/endpoint.h"

/* In the order in which a connection gets past them. */
enum hindrance {
    HINDRANCE_SERVER,  /* none answers, or it says "not now" */
    HINDRANCE_KIND,    /* there is a standby where a primary is wanted, or the reverse */
    HINDRANCE_LOGIN,   /* there is no room for this role or database */
    HINDRANCE_SESSION, /* the server is not fit for this session, as when it lags */
    HINDRANCE_NONE,
};

/* What lets the prober wake a connection that sleeps. */
enum alarm_source {
    ALARM_NONE,
    ALARM_OWN,  /* the turn opens one, if the process has few descriptors in use */
    ALARM_LENT, /* the caller needs one anyway, and follows turn_await with turn_lend_alarm */
};

struct turn {
    struct endpoint *endpoint;
    const PQconninfoOption *options; /* outlive the turn */
    enum alarm_source alarm_source;
    bool minds_kind;
    enum hindrance last;  /* that this connection met itself */
    struct backoff *held; /* while it probes for all */
    bool is_next;         /* to probe, so it does not sleep with the others */
    int64_t next_at;
    int64_t awake_since;
    int64_t denied_at; /* or when its try failed; 0 during a try */
    struct sleeper sleeper;
    int64_t cost, earlier_cost; /* of a try, in microseconds of CPU; the caller adds to the first */
};

/* What holds the connection up, as far as the process knows. */
enum hindrance turn_hindrance(const struct turn *turn);

/* Whether to try now. */
bool turn_take(struct turn *turn);

/* Until the turn is worth asking for again, or the deadline. With ALARM_OWN, the wait may have
 * a descriptor that becomes readable at either. That lasts until the next call for this turn. */
struct wait turn_await(struct turn *turn, int64_t deadline);

/* For a sleeper that also wakes to look for a cancel or a signal: how long it is to leave between
 * looks, so that a crowd takes little CPU. With no crowd, up to the shortest. */
int64_t turn_slice(const struct turn *turn, int64_t shortest);

/* The alarm must stay open until turn_wake_up or turn_leave. */
void turn_lend_alarm(struct turn *turn, int alarm);
void turn_wake_up(struct turn *turn);

/* Keeps the turn while a host does not accept. One that has accepted and is silent may answer the
 * next to come, so then the turn is left to run out. Returns when to call it again, or 0. */
int64_t turn_renew(struct turn *turn);

/* Tells the others how a try has ended, with or without a turn. */
void turn_end(struct turn *turn, enum hindrance hindrance);

/* After turn_end: newcomers with this login would fail alike, and need not try. With no
 * message, the failure was this connection's alone. */
void turn_share_failure(struct turn *turn, enum failure kind, const char *message);

/* Such a failure, if the process is still waiting it out; otherwise NULL. */
const struct last_failure *turn_shared_failure(const struct turn *turn);

/* libpq's words for the last one, for the caller to free; or NULL. */
char *turn_shared_message(const struct turn *turn);

/* The right server has answered, and the others need not wait for the rest of the try. */
void turn_pass_login(struct turn *turn);

/* The connection waits no longer, so another is to probe. */
void turn_leave(struct turn *turn);

/* Whether another connection is probing. */
bool turn_is_taken(const struct turn *turn);

/* The connection gives up after waiting so long. Later ones fail fast if it, or the process as a
 * whole, has waited for the timeout. */
void turn_give_up(struct turn *turn, int64_t waited, int64_t timeout);

/* answered_at is when the connection last worked, or 0. */
bool turn_is_exhausted(const struct turn *turn, int64_t answered_at);

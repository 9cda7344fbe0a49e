/* What the session has been told of its cluster's history, and whether another server has it all.
 */
#pragma once

#include "base/reason.h"
#include "query/server_state.h"
#include "session/plan.h"

/* How far a commit has got when it is acknowledged. */
enum durability {
    DURABILITY_NONE, /* synchronous_commit is off, or may be */
    DURABILITY_FLUSHED,
    DURABILITY_REPLICATED,
};

/* What a transaction may have changed, least first. */
enum change {
    CHANGE_NONE,
    CHANGE_NO_ROWS, /* its writes met no row, so only a trigger or a rule can have written */
    CHANGE_DATA,
};

/* The server's clock, as read at some moment between two readings of history_now. */
struct clock_reading {
    int64_t asked_at;
    int64_t answered_at;
    int64_t clock; /* 0 if there is none */
};

struct commit {
    int64_t sent_at; /* by history_now, as is the next; 0 if there is no such commit */
    int64_t answered_at;
    int64_t earliest; /* bounds on its time by the server's clock, or 0 */
    int64_t latest;
    uint64_t position; /* WAL up to here holds it; 0 if not known */
    enum durability durability;
};

/* WAL is replayed in order, so the last commit stands for all before it, if it wrote anything. */
enum {
    LAST_COMMIT,
    LAST_WITHOUT_ROWS, /* only while it is later than LAST_COMMIT */
    LAST_UNFLUSHED,
    COMMITS_KEPT,
};

/* A link on which a standby will report its promotion, as from PostgreSQL 14; or zeroes. */
struct standby_link {
    const struct libpq *pq;
    const PGconn *conn;
};

struct history {
    struct server_state primary;  /* the last that the session was on */
    struct clock_reading reading; /* of that primary */
    struct commit commits[COMMITS_KEPT];
    int64_t idle_at; /* when its last transaction ended, which may have written unseen */
    uint64_t seen_position;
    uint32_t seen_timeline;
    struct standby_link standby;
    bool has_primary;
    bool has_written; /* for certain, which no standby would have let it */
    bool is_on_standby;
    bool saw_shutdown;
    bool wants_reading; /* before the minute is up */
    bool reads_after_ddl;

    enum durability durability;
    enum durability default_durability;
    bool sets_durability; /* the session has its own synchronous_commit */

    /* The transaction in hand. */
    enum change uncommitted;
    enum change committed; /* by the batch in hand, before its end */
    bool is_rolled_back;
    bool may_commit_midway;
    bool may_skip_flush;
    bool creates;
    int64_t in_block_at; /* when the server last said that it was open, or 0 */
};

/* Microseconds. It goes on while the machine is suspended, as the server's clock does. */
int64_t history_now(void);

/* A request of the program's has run, and this is its last result or its error. plan is NULL for an
 * error of the commit itself. */
void history_note_request(struct history *history, const struct plan *plan, const struct libpq *pq,
                          PGresult *last);

/* For a call that has no plan, such as one of the large object interface. */
void history_note_write(struct history *history);

/* The batch is over now. sent_at is from just before the last of it that could commit was sent. */
void history_note_ready(struct history *history, PGTransactionStatusType status, int64_t sent_at,
                        int64_t now);

/* The transaction in hand is over, or is lost and will not run again. */
void history_forget_transaction(struct history *history);

/* The backend said 57P01. */
void history_note_shutdown(struct history *history);

/* The session's server said this, after all the commits so far. */
void history_note_state(struct history *history, const struct server_state *state,
                        struct clock_reading reading);
void history_note_durability(struct history *history, enum durability durability);

/* The same from a probe, which tells only the clock and the positions. */
void history_note_positions(struct history *history, const struct server_state *state);

/* The session goes on on a new backend, whose own synchronous_commit gives this durability. */
void history_note_new_backend(struct history *history, enum durability durability);

/* Bounds on the primary's clock at a time by history_now. 0 if it was never read. */
int64_t history_clock_at_least(const struct history *history, int64_t time);
int64_t history_clock_at_most(const struct history *history, int64_t time);

/* A time by history_now that is no later than when the primary's clock showed this, or 0. */
int64_t history_time_at_least(const struct history *history, int64_t clock);

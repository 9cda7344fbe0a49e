/* One request of the program's, from sending to its last result. It is a short queue of steps,
 * which the blocking API waits out and the asynchronous one advances as input arrives. */
#pragma once

#include "heal/decision.h"
#include "heal/results.h"
#include "query/catalog_lookup.h"
#include "query/outcome.h"

struct link;
struct step;

enum purpose {
    PURPOSE_STATEMENT,
    PURPOSE_HEAL,    /* a loss showed on an idle connection */
    PURPOSE_PREPARE, /* libpq is about to talk to the server unwatched */
};

/* What pgheal has opened around the statement, and must close. */
enum guard {
    GUARD_NONE,
    GUARD_BLOCK,
    GUARD_SAVEPOINT,
};

/* How PGHEAL_RETRY=exact gets its probe in between the work and the commit. */
enum hold {
    HOLD_NONE,
    HOLD_APPENDED,  /* the string ends in BEGIN and the probe */
    HOLD_PIPELINED, /* they follow the statement in a pipeline */
    HOLD_GUARDED,   /* each takes a round trip of its own */
    HOLD_SPLIT,     /* the probe takes the place of the string's last statement, a COMMIT */
    HOLD_COMMIT,    /* the statement is a COMMIT, and the probe goes first */
};

enum preparing_stage {
    PREPARING_NOTHING,
    PREPARING_DIALECT,
    PREPARING_STATEMENT,
    PREPARING_DIALECT_BACK,
};

/* How far a request got, by its results. */
struct progress {
    unsigned completed;
    bool failed;
    bool copied; /* it began a COPY */
    int row_mode;
    uint64_t digest;
};

/* All that starts over when the statement does. */
struct attempt {
    unsigned position; /* in the list of steps */
    const struct step *step;
    PGresult *answer; /* to a step of pgheal's own: its first error, or else its last result */
    bool is_checked;  /* the server has answered within this call */
    bool is_sent;
    bool is_ordinary; /* see express.h */
    bool is_over;     /* the statement ran, or failed before it could */
    bool is_recorded; /* and the session knows */
    bool is_pipelined;
    bool is_copying;
    bool is_probed;
    bool is_committing;
    bool is_disturbed; /* libpq's error message is no longer the statement's */
    bool is_answered;  /* the step has had a result */
    bool is_rejected;  /* libpq would not send the step */
    enum guard guard;
    enum hold hold;
    struct progress progress;
    unsigned ordinal;     /* results so far, with pgheal's own */
    unsigned next_hidden; /* index into the call's list of those */
    unsigned notices;
    uint64_t repeated_digest;
    size_t replayed;
    uint64_t replay_digest;
    bool is_impatient;  /* the replay's waits for locks are bounded */
    bool is_switching;  /* the step in hand changes that */
    int64_t lock_limit; /* what pgheal has set to that end, or 0 */
    enum preparing_stage preparing_stage;
    struct prepared *preparing;
    const struct dialect *dialect_to_restore;
    PGresult *prepare_error;
    struct probe probe;
};

enum conflict_stage {
    CONFLICT_NONE,
    CONFLICT_RETRYING,
    CONFLICT_CONCEDING, /* the replay saw other data, so the first error stands */
};

struct call {
    bool is_active;
    bool is_blocking;
    bool is_deferred; /* the program's own send returned before the statement left */
    bool is_resent;
    bool is_replayed;
    bool is_proven; /* to be sent read-only */
    bool is_bare;   /* holding it open changed what it did */
    bool is_streamed;
    bool needs_primary; /* a standby would not run it */
    enum purpose purpose;
    enum request_kind kind;
    enum statement_class class;
    int row_mode;
    size_t size;
    const struct request *request; /* the program's own while its call lasts, then copy */
    struct request *copy;
    unsigned cancels; /* the connection's count when it began */
    unsigned heals;
    int64_t waited;
    int64_t started_at; /* by history_now */
    unsigned handed;    /* results that the program has, which a second run must repeat */
    uint64_t handed_digest;
    unsigned notices_handed;
    unsigned conflicts;
    enum conflict_stage conflict_stage;
    bool conflict_aborts; /* the error left the transaction open */
    struct request *lock; /* of PGHEAL_SERIALIZE */
    struct attempt attempt;

    /* These keep their memory from call to call. */
    struct plan plan;
    struct buffer text;   /* sent in the place of the program's */
    struct buffer hidden; /* unsigned: the ordinals of pgheal's own results, ascending */
    struct catalog_lookup inquiry;
    struct results results;
    struct results conflict_results; /* of the victim's run, in case its error has to stand */
    struct progress conflict_progress;
};

enum pace {
    PACE_SEND,  /* read no message, since that may run the program's notice hook */
    PACE_INPUT, /* go as far as the input allows */
    PACE_WAIT,
};

/* request is NULL for the other purposes. */
void call_begin(struct link *link, enum purpose purpose, const struct request *request,
                bool blocking);

/* Makes the plan. */
void call_read_request(struct link *link);

/* Takes what PQgetResult gave for the step in hand. */
void call_take(struct link *link, PGresult *result);

/* Stops at a result that the program can fetch, at the call's end, or where pace says. */
void call_advance(struct link *link, enum pace pace);

/* Reads and advances for as long as the condition holds, but no longer than this. */
void call_advance_while(struct link *link, bool (*condition)(const struct link *),
                        int64_t patience);

/* The program's arguments are about to go away. */
void call_detach(struct link *link);

/* Forgets the attempt, so that the steps run from the first. */
void call_restart(struct link *link);

/* The next result for the program, or NULL. */
PGresult *call_fetch(struct link *link);
void call_drop_results(struct link *link);

/* Both release every result. The first leaves the link as it is. */
void call_release(struct link *link);
void call_end(struct link *link);

void call_free(struct link *link);

/* Runs a call without a statement to its end. Returns whether the connection is up. */
bool call_run(struct link *link, enum purpose purpose);

bool call_is_cancelled(const struct link *link);

/* A later call takes it up. If a signal handler or a notice hook jumped out of a blocking call, the
 * program's arguments are gone. */
static inline void call_take_up(struct call *call)
{
    call->request = call->copy;
}

static inline bool call_is_pending(const struct call *call)
{
    return call->is_active || call->results.count;
}

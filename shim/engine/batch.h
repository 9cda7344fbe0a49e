/* What the engine knows about the oldest unfinished batch: the program's requests up to a Sync.
 * Outside pipeline mode, a batch is one statement. */
#pragma once

#include "engine/command.h"
#include "engine/results.h"
#include "query/catalog_lookup.h"
#include "query/probe.h"

enum {
    /* More may fill the peer's window, which the kernel's user timeout takes for a dead host. */
    LARGE_REQUEST = 16 << 10,
    /* Putting off a request past this size would block the event loop when it is sent. */
    UNDEFERRABLE_REQUEST = 256 << 10,
};

/* schedule.c lists the steps of each. */
enum phase {
    PHASE_PLANNING,
    PHASE_FITTING, /* make the backend fit to be used */
    PHASE_LEADING, /* what one request needs before it */
    PHASE_SENDING,
    PHASE_RUNNING, /* nothing more is sent until the batch is answered */
    PHASE_CLOSING, /* close what pgheal opened around it, or try it again */
    PHASE_RECORDING,
    PHASE_FINAL, /* it is in the session */
};

/* What pgheal has opened around the batch, and must close. */
enum guard {
    GUARD_NONE,
    GUARD_BLOCK,
    GUARD_SAVEPOINT,
};

/* How PGHEAL_RETRY=exact gets its probe in between the work and the commit. */
enum hold {
    HOLD_NONE,
    HOLD_APPENDED,  /* the string ends in BEGIN and the probe */
    HOLD_PIPELINED, /* they follow the work in a pipeline */
    HOLD_GUARDED,   /* each takes a round trip of its own */
    HOLD_SPLIT,     /* the probe takes the place of the string's last statement, a COMMIT */
    HOLD_COMMIT,    /* the statement is a COMMIT, and the probe goes first */
};

enum commit_phase {
    COMMIT_UNWATCHED, /* the server commits when it would without pgheal */
    COMMIT_HELD,      /* nothing commits until pgheal sends a COMMIT */
    COMMIT_SENT,
    COMMIT_ABANDONED, /* it is known that nothing committed */
};

/* What pgheal asks in the round trip of the program's request. See rider.h. */
enum rider {
    RIDER_NONE,
    RIDER_TIME,
    RIDER_LAST_DRAW,
};

enum preparing_stage {
    PREPARING_NOTHING,
    PREPARING_SETTINGS,
    PREPARING_STATEMENT,
    PREPARING_DESCRIPTION,
    PREPARING_WAY_BACK, /* for the unnamed statement */
    PREPARING_SETTINGS_BACK,
};

/* A prepared statement that is being given to a backend that lacks it. */
struct preparing {
    enum preparing_stage stage;
    struct prepared *prepared;
    bool is_placeholder;
    PGresult *settings; /* as they were before, if they had to be changed */
    PGresult *error;
    size_t next_use; /* counted from the plan's last effect; those before need nothing */
};

/* Counts results, or the rows of a COPY. */
struct tally {
    uint64_t count;
    uint64_t digest;
    uint64_t notice_digest; /* a sum */
    unsigned notices;
};

/* All that starts over when the batch is sent again. */
struct run {
    enum phase phase;
    unsigned next_step;
    const struct step *step;           /* the one being started */
    const struct command *awaited;     /* the schedule goes on once this is answered */
    const struct command *early_probe; /* for a pipeline's COMMIT, until it is answered */
    enum guard guard;
    enum hold hold;
    enum commit_phase commit;
    bool has_appended; /* a rider, whose result is the string's last */
    bool awaits_draw;
    struct last_draw drawn;
    enum block_change block;  /* by the requests of a pipeline that have been sent */
    bool is_block_unsynced;   /* no Sync has followed the last of those that changed it */
    bool has_asked_time;      /* since that request */
    unsigned early_notices;   /* of a Parse that went ahead, which the request will raise again */
    unsigned sent_risks;      /* enum parsing_risk of the open batch's requests */
    bool spares_unnamed;      /* the one that it sent last could not be prepared again */
    enum copy_direction copy; /* while the data is with the program */
    bool is_ordinary;         /* it is on the short way of ordinary.c */
    bool owes_patience;       /* the socket's is yet to be chosen for it */
    bool is_checked;          /* the server has answered within this batch */
    bool is_draining;         /* the next request waits for the answers to earlier ones */
    bool is_pipelined; /* pgheal sends a plain statement in a pipeline, with commands of its own */
    bool is_bounded;   /* the server ends the held transaction if the program stays away */
    bool may_be_refused;  /* a request in flight may meet an error that is a heal's fault */
    bool has_own_execute; /* in the open batch, since the program's last */
    bool is_probed;
    bool has_sent_work; /* in a pipeline: a cancel has had something to strike */

    bool is_looking_up;    /* the step in hand has started the catalog lookup */
    bool is_message_stale; /* libpq's error message is not the statement's */
    bool failed;
    unsigned ordinal;       /* of the string's next result, counting pgheal's own */
    unsigned next_hidden;   /* index into the batch's list of those */
    size_t next_definition; /* the plan's effects before this need no description */
    struct tally repeated;
    PGresult *fatal; /* until it shows whether the link closes behind it */
    PGresult *sync;  /* of a pipeline's batch, which the program gets last */
    struct preparing preparing;
    struct replay *replay;
    struct probe probe;
    struct request *substitute; /* sent in the place of the request in hand */
};

enum conflict_stage {
    CONFLICT_NONE,
    CONFLICT_RETRYING,
    CONFLICT_CONCEDING, /* the replay saw other data, so the first error stands */
};

struct conflict {
    enum conflict_stage stage;
    unsigned retries;
    bool aborts; /* the error left the transaction open */
    struct progress progress;
    struct results *results; /* of the victim's run, in case its error has to stand */
};

/* What the program has seen of a statement that is not over. */
enum seen {
    SEEN_TAGS, /* or nothing */
    SEEN_DIGESTED_ROWS,
    SEEN_ROWS,
};

enum face {
    FACE_ASYNC,
    FACE_BLOCKING, /* only the last result is wanted, and the program waits for it */
};

enum wrapping {
    WRAPPING_ALLOWED,
    WRAPPING_GIVEN_UP, /* the held statement was cancelled, to be sent again as it is */
    WRAPPING_RULED_OUT,
};

struct batch {
    struct command *statement; /* NULL in pipeline mode */
    enum face face;
    enum wrapping wrapping;
    size_t size;      /* of the request in hand */
    unsigned cancels; /* the connection's count when it began */
    unsigned heals;
    bool is_replayed;
    bool was_left;      /* the program stayed away until the server ended the held transaction */
    bool is_flushing;   /* PQflush has told the program to call it again */
    bool needs_primary; /* a standby would not run it */
    int64_t waited;     /* for a server */
    int64_t leave_by;   /* until then, a flush waits for what pgheal holds back; else 0 */
    uint64_t writes;    /* the process's count when it was sent */
    enum seen seen;
    struct tally handed;            /* which a second run must repeat */
    bool has_copy_ended;            /* the program has ended its COPY FROM */
    struct observation *copy_input; /* what an earlier run was given of a COPY FROM */
    struct conflict conflict;
    struct run run;

    /* These keep their memory from batch to batch. */
    struct plan plan;     /* of the request in hand */
    struct buffer text;   /* sent in the place of the program's */
    struct buffer hidden; /* unsigned: the ordinals of pgheal's own results, ascending */
    struct catalog_lookup lookup;
};

static inline void batch_enter_phase(struct batch *batch, enum phase phase)
{
    batch->run.phase = phase;
    batch->run.next_step = 0;
}

/* For a pipeline's COMMIT that is over, or that is no longer the last request sent. */
static inline void batch_unwatch_commit(struct batch *batch)
{
    if (batch->run.hold != HOLD_COMMIT || batch->run.commit != COMMIT_SENT)
        return;
    batch->run.hold = HOLD_NONE;
    batch->run.commit = COMMIT_UNWATCHED;
    batch->run.is_probed = false;
}

void batch_clear_run(struct batch *batch, const struct libpq *pq);

/* Makes it ready for the next one. */
void batch_clear(struct batch *batch, const struct libpq *pq);

void batch_free(struct batch *batch, const struct libpq *pq);

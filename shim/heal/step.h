/* The steps of a call. Each makes one round trip at a time. */
#pragma once

#include "heal/link.h"

struct step {
    /* Returns false if it is not due. Otherwise it has sent something, or has restarted, ended or
     * failed the call. */
    bool (*start)(struct link *link);
    /* Takes ownership. Where this is NULL, the attempt's answer is kept for finish. */
    void (*take)(struct link *link, PGresult *result);
    void (*finish)(struct link *link);
    bool repeats;
    bool insists;  /* it repeats if it was cancelled */
    bool is_quiet; /* its notices are not the program's */
    bool is_brief; /* it waits for no lock, and a failure does not end the call */
};

/* upkeep.c */
extern const struct step identity_step, readback_step, ping_step, visit_step, inquiry_step;

/* replay.c */
extern const struct step reopen_step, replay_step;

/* prepare.c */
extern const struct step prepare_step;

/* guard.c */
extern const struct step lookup_step, guard_step, lock_step, commit_probe_step, write_probe_step,
    close_step, split_commit_step;

/* statement.c */
extern const struct step cancel_step, statement_step, record_step;

/* conflict.c */
extern const struct step deallocate_step, rewind_step, recheck_step, retry_step;

enum {
    /* More than this may fill the peer's window, which the kernel's user timeout takes for death.
     */
    LARGE_REQUEST = 16 << 10,
    /* Putting off a request past this size would block the event loop when it is sent. */
    UNDEFERRABLE_REQUEST = 256 << 10,
};

/* Both return true, for the use of start. */
bool step_send(struct link *link, const struct request *request);
bool step_send_text(struct link *link, const char *sql);

/* Frees the text. Returns false, having stopped healing, if there was no memory for it. */
bool step_send_buffer(struct link *link, struct buffer *sql);

/* Ends the statement with the step's answer, if it is an error. Returns whether it was. */
bool step_pass_on_error(struct link *link);

/* A cancel that is meant for the program's statement may strike any step. */
bool step_was_cancelled(const struct link *link);

/* What the server said last. */
PGTransactionStatusType step_transaction_status(const struct link *link);

/* Whether the call is better sent at once than after steps that it can do without. */
static inline bool step_must_not_defer(const struct call *call)
{
    return !call->is_blocking && call->size > UNDEFERRABLE_REQUEST && !call->attempt.is_over;
}

/* The parts of prepare_step that a replay uses too. The first goes on with the statement in hand,
 * or starts on the absent one. The second returns whether that failed for good, with the error as
 * the attempt's answer. */
bool prepare_continue(struct link *link, struct prepared *absent, bool for_its_name);
bool prepare_finish(struct link *link);

/* What to prepare in the place of a statement that is only going to be deallocated. */
struct request prepare_placeholder(const struct prepared *prepared);

/* Makes a conflict's victim start over, if the policy allows one more try. */
bool conflict_retry(struct link *link, const PGresult *error);
void conflict_concede(struct link *link);

/* statement.c, for the call's loop. */
void statement_watch(struct link *link);
void statement_take(struct link *link, PGresult *result);
bool statement_hides_next_result(const struct link *link);
void statement_pass_gap(struct link *link);
int statement_set_row_mode(struct link *link, int row_mode);
void statement_record(struct link *link, PGTransactionStatusType status);

static inline bool step_take_probe(struct link *link, const PGresult *result)
{
    enum probe_answer answer =
        probe_take(&link->call.attempt.probe, &link->identity, link->pq, result);
    return answer == PROBE_TAKEN || answer == PROBE_ON_STANDBY;
}

#include "query/replay_script.h"

#include "base/digest.h"
#include "base/writes.h"
#include "query/kept_time.h"
#include "query/kept_values.h"
#include "query/leading_reads.h"
#include "query/patience.h"
#include "query/reopening.h"
#include "session/result.h"

#include <stdlib.h>
#include <string.h>

enum phase {
    PHASE_HELD_CURSORS,
    PHASE_LEADING_READS,
    PHASE_OPENER,
    PHASE_ENTRIES,
    PHASE_ENDING,
    PHASE_OVER,
};

/* What the request in hand is for. */
enum errand {
    ERRAND_NONE,
    ERRAND_CONTROL, /* it only has to succeed */
    ERRAND_PROOF,
    ERRAND_CURSOR,
    ERRAND_PATIENCE,
    ERRAND_QUESTION,
    ERRAND_ENTRY,
};

struct replay {
    struct session *session;
    PGconn *conn;
    struct replay_terms terms;
    enum phase phase;
    enum reason outcome;
    size_t index;      /* of the entry in hand */
    enum reason doubt; /* its results differed, perhaps only by the time */
    struct patience patience;
    struct reopening reopening;
    struct leading_reads leading;
    struct kept_values kept;

    enum errand errand;
    struct replay_request next;
    struct buffer sql;
    struct request own; /* of that text */
    struct request *substitute;
    uint64_t digest;
    uint64_t notices; /* the sum of their digests */
    bool failed;
    enum reason blame; /* what the error tells, if anything */
};

static void send_request(struct replay *replay, enum errand errand, struct replay_request next)
{
    static const struct copied nothing;
    replay->errand = errand;
    replay->next = next;
    if (!next.copied)
        replay->next.copied = &nothing;
}

static void send_sql(struct replay *replay, enum errand errand)
{
    replay->own = (struct request){REQUEST_QUERY, .sql = buffer_text(&replay->sql)};
    send_request(replay, errand, (struct replay_request){.request = &replay->own});
}

static void reopen_held_cursors(struct replay *replay)
{
    struct reopening *reopening = &replay->reopening;
    const struct cursor_command *command = reopening_next(reopening, replay->conn, &replay->sql);
    if (reopening->reason)
        replay->outcome = reopening->reason;
    else if (command)
        send_request(replay, ERRAND_CURSOR,
                     (struct replay_request){command->request, .row_mode = command->row_mode});
    else if (replay->sql.length)
        send_sql(replay, reopening->stage == REOPENING_PROOF ? ERRAND_PROOF : ERRAND_CONTROL);
    else
        replay->phase = replay->session->transaction.in_block ? PHASE_LEADING_READS : PHASE_OVER;
}

static void prove_leading_reads(struct replay *replay)
{
    if (leading_reads_ask(&replay->leading, replay->conn, &replay->sql))
        send_sql(replay, ERRAND_PROOF);
    else
        replay->phase = PHASE_OPENER;
}

static void open_transaction(struct replay *replay)
{
    const struct buffer *opener = &replay->session->transaction.opener;
    replay->phase = PHASE_ENTRIES;
    if (replay->session->journal.opens)
        return;
    buffer_add(&replay->sql, opener->length ? opener->data : "BEGIN");
    send_sql(replay, ERRAND_CONTROL);
}

/* Returns whether it sent anything. */
static bool switch_patience(struct replay *replay, bool is_bounded)
{
    if (replay->terms.is_on_same_backend ||
        !patience_switch(&replay->patience, is_bounded, replay->terms.patience, &replay->sql))
        return false;
    send_sql(replay, ERRAND_PATIENCE);
    return true;
}

static void pass_entry(struct replay *replay)
{
    kept_values_pass(&replay->kept, replay->index++);
}

static void start_over(struct replay *replay)
{
    struct kept_values *kept = &replay->kept;
    questions_forget(&kept->questions, ANSWER_FOR_STATEMENT);
    questions_forget(&kept->questions, ANSWER_FOR_SCHEMA);
    *kept = (struct kept_values){kept->questions, .numbers = kept->numbers,
                                 .is_on_same_backend = kept->is_on_same_backend};
    replay->patience = (struct patience){0};
    replay->index = 0;
    replay->doubt = REASON_NONE;
    replay->phase = PHASE_OPENER;
    buffer_add(&replay->sql, "ROLLBACK");
    send_sql(replay, ERRAND_CONTROL);
}

/* Returns whether the way is clear to run the entry. */
static bool follow(struct replay *replay, enum kept_step step)
{
    const struct questions *questions = &replay->kept.questions;
    if (questions->is_out_of_memory)
        replay->outcome = REASON_OUT_OF_MEMORY;
    else if (step == KEPT_ASK)
        send_request(replay, ERRAND_QUESTION,
                     (struct replay_request){.request = questions->pending});
    else if (step == KEPT_SKIP)
        pass_entry(replay);
    else if (step == KEPT_START_OVER)
        start_over(replay);
    else if (step == KEPT_REFUSE)
        replay->outcome = REASON_GENERATED_VALUE;
    return step == KEPT_RUN && !replay->outcome;
}

/* False while it waits for an answer. */
static bool find_isolation(struct replay *replay, bool *has_one_snapshot)
{
    const struct answer *answer = questions_ask_text(&replay->kept.questions, ANSWER_FOR_SCHEMA,
                                                     "SHOW transaction_isolation");
    /* READ UNCOMMITTED is the same as READ COMMITTED. */
    *has_one_snapshot = answer && strncmp(answer_text(answer, 0, 0), "read ", 5) != 0;
    return answer != NULL;
}

static enum kept_step judge_leading_read(struct replay *replay)
{
    bool has_one_snapshot;
    if (!leading_reads_include(&replay->leading, replay->index))
        return KEPT_RUN;
    if (!find_isolation(replay, &has_one_snapshot))
        return KEPT_ASK;
    if (has_one_snapshot)
        return KEPT_RUN;
    /* Beside the clock that the program has read, a later time would be seen to be wrong. */
    enum kept_step step = replay->leading.shows_clock
                              ? kept_time_hold(&replay->kept.questions, replay->index, "")
                              : KEPT_RUN;
    return step == KEPT_RUN ? KEPT_SKIP : step;
}

/* The last steps, while the transaction can still run them: before a last request that fails, of
 * which these are the kinds. Returns whether it has passed. */
static bool confirm(struct replay *replay, unsigned kinds_to_come)
{
    uint64_t since = replay->session->journal.snapshot_writes;
    bool has_one_snapshot = false;
    /* The program knows that its snapshot lacks what it wrote later, on another connection. */
    if (!replay->kept.is_confirmed && !replay->terms.is_on_same_backend && since &&
        thread_latest_write_besides(replay->session) >= since) {
        has_one_snapshot = kinds_to_come & (KIND(SQL_BEGIN) | KIND(SQL_SET_TRANSACTION));
        if (!has_one_snapshot && !find_isolation(replay, &has_one_snapshot))
            return follow(replay, KEPT_ASK);
    }
    if (has_one_snapshot)
        replay->outcome = REASON_REPLAY_DIFFERS;
    return !replay->outcome && follow(replay, kept_values_confirm(&replay->kept));
}

/* The program may have read the transaction's time, so all is run again with the first one. */
static void settle_doubt(struct replay *replay)
{
    enum kept_step step = kept_time_hold(&replay->kept.questions, replay->index + 1, "");
    if (step == KEPT_ASK || step == KEPT_START_OVER)
        follow(replay, step);
    else
        replay->outcome = replay->doubt;
}

static void run_entry(struct replay *replay)
{
    const struct journal *journal = &replay->session->journal;
    if (replay->doubt) {
        settle_doubt(replay);
        return;
    }
    if (replay->index == journal_length(journal)) {
        replay->phase = PHASE_ENDING;
        return;
    }
    const struct journal_entry *entry = journal_at(journal, replay->index);
    bool is_work = entry->kinds && !(entry->kinds & ~(KINDS_WORKING | KIND(SQL_COPY)));
    bool ends_in_failure = entry->failed && replay->index + 1 == journal_length(journal);
    if (!follow(replay, judge_leading_read(replay)) || switch_patience(replay, is_work) ||
        (ends_in_failure && !confirm(replay, entry->kinds)) ||
        !follow(replay, kept_values_step(&replay->kept, replay->index, &replay->substitute)))
        return;
    bool is_replaced = replay->substitute && entry->request->kind == REQUEST_EXECUTE;
    send_request(replay, ERRAND_ENTRY,
                 (struct replay_request){replay->substitute ? replay->substitute : entry->request,
                                         entry->row_mode, is_replaced ? NULL : entry->uses,
                                         entry->details ? &entry->details->copied : NULL});
}

static void end(struct replay *replay)
{
    if (!confirm(replay, 0) || switch_patience(replay, false))
        return;
    /* With nothing kept, the new time is the transaction's. */
    if (!replay->session->journal.first_time.is_held)
        replay->session->journal.began_at = 0;
    replay->outcome = reopening_judge_transaction(replay->session, replay->conn);
    replay->phase = PHASE_OVER;
}

bool replay_is_due(const struct session *session)
{
    return session->transaction.in_block || held_cursors_count(&session->cursors);
}

struct replay *replay_start(struct session *session, PGconn *conn, const struct replay_terms *terms)
{
    struct replay *replay = calloc(1, sizeof *replay);
    if (!replay)
        return NULL;
    journal_forget_first_time(&session->journal);
    session->journal.is_retried = terms->is_on_same_backend;
    replay->session = replay->kept.questions.session = session;
    replay->conn = replay->kept.questions.conn = conn;
    replay->terms = *terms;
    replay->kept.is_on_same_backend = terms->is_on_same_backend;
    if (!terms->is_on_same_backend)
        reopening_start(&replay->reopening, session, conn);
    leading_reads_start(&replay->leading, session, conn);
    return replay;
}

const struct replay_request *replay_next(struct replay *replay)
{
    static void (*const phases[])(struct replay *) = {
        [PHASE_HELD_CURSORS] = reopen_held_cursors,
        [PHASE_LEADING_READS] = prove_leading_reads,
        [PHASE_OPENER] = open_transaction,
        [PHASE_ENTRIES] = run_entry,
        [PHASE_ENDING] = end,
    };
    while (!replay->outcome && !replay->errand && replay->phase != PHASE_OVER) {
        phases[replay->phase](replay);
        if (replay->sql.failed)
            replay->outcome = REASON_OUT_OF_MEMORY;
    }
    return replay->errand && !replay->outcome ? &replay->next : NULL;
}

static enum reason blame_for(const struct libpq *pq, const PGresult *error)
{
    if (result_has_sqlstate(pq, error, "55P03"))
        return REASON_REPLAY_BLOCKED;
    if (result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "currval_oid") ||
        result_field_is(pq, error, PG_DIAG_SOURCE_FUNCTION, "lastval"))
        return REASON_SEQUENCE_STATE;
    return result_is_cancellation(pq, error) ? REASON_CANCELLED : REASON_NONE;
}

void replay_take(struct replay *replay, PGresult *result)
{
    const struct libpq *pq = replay->session->pq;
    bool is_error = result_is_error(pq, result);
    bool has_rows = pq->PQresultStatus(result) == PGRES_TUPLES_OK;
    if (is_error && !replay->failed)
        replay->blame = blame_for(pq, result);
    replay->failed |= is_error;
    if (replay->errand == ERRAND_ENTRY || replay->errand == ERRAND_CURSOR)
        replay->digest = result_digest(pq, result, replay->digest);
    else if (replay->errand == ERRAND_QUESTION && has_rows)
        questions_take(&replay->kept.questions, result);
    else if (replay->errand == ERRAND_PATIENCE)
        patience_take(&replay->patience, result_has_row(pq, result));
    else if (replay->errand == ERRAND_PROOF && (has_rows || is_error))
        read_proof_take(replay->phase == PHASE_HELD_CURSORS ? &replay->reopening.proof
                                                            : &replay->leading.proof,
                        replay->conn, result);
}

void replay_take_copy_row(struct replay *replay, const char *row, size_t size)
{
    replay->digest = digest_bytes(replay->digest, row, size);
}

void replay_take_notice(struct replay *replay, const PGresult *notice)
{
    replay->notices += result_notice_digest(replay->session->pq, notice);
}

static enum reason blame_or(const struct replay *replay, enum reason reason)
{
    return replay->blame ? replay->blame : reason;
}

static enum reason finish_entry(struct replay *replay)
{
    const struct journal *journal = &replay->session->journal;
    const struct journal_entry *entry = journal_at(journal, replay->index);
    for (struct prepared *const *use = replay->next.uses; use && *use; use++) {
        const char *name = (*use)->entry.key;
        if (!*name || (entry->forgets && !replay->failed &&
                       prepared_find(&replay->session->prepared, name) != *use))
            prepared_mark_absent(*use);
    }
    if (entry->is_own ? replay->failed : replay->digest + replay->notices != entry->digest) {
        bool had_values = entry->details && entry->details->returned.rows.length;
        replay->doubt = blame_or(replay, had_values && !replay->failed ? REASON_GENERATED_VALUE
                                                                       : REASON_REPLAY_DIFFERS);
        bool may_be_time = journal->began_at && !journal->first_time.is_held && !replay->failed &&
                           !entry->failed && !replay->terms.is_on_same_backend;
        return may_be_time ? REASON_NONE : replay->doubt;
    }
    if (replay->failed) /* which undid the limit too */
        replay->patience = (struct patience){0};
    pass_entry(replay);
    return REASON_NONE;
}

static enum reason finish_errand(struct replay *replay)
{
    switch (replay->errand) {
    case ERRAND_ENTRY:
        return finish_entry(replay);
    case ERRAND_CURSOR:
        reopening_take_digest(&replay->reopening, replay->digest);
        return replay->failed ? blame_or(replay, REASON_STREAM_DIFFERS) : replay->reopening.reason;
    case ERRAND_PROOF:
        return replay->blame;
    case ERRAND_QUESTION:
        questions_finish(&replay->kept.questions);
        return replay->failed ? blame_or(replay, REASON_GENERATED_VALUE) : REASON_NONE;
    default:
        if (!replay->failed)
            return REASON_NONE;
        return blame_or(replay, replay->phase == PHASE_HELD_CURSORS ? REASON_HELD_CURSOR
                                                                    : REASON_REPLAY_DIFFERS);
    }
}

enum reason replay_finish(struct replay *replay)
{
    replay->outcome = finish_errand(replay);
    replay->errand = ERRAND_NONE;
    replay->digest = replay->notices = 0;
    replay->failed = false;
    replay->blame = REASON_NONE;
    free(replay->substitute);
    replay->substitute = NULL;
    buffer_clear(&replay->sql);
    return replay->outcome;
}

enum reason replay_outcome(const struct replay *replay)
{
    return replay->outcome;
}

struct replay_position replay_position(const struct replay *replay)
{
    const struct journal *journal = &replay->session->journal;
    struct replay_position position = {0, replay->phase == PHASE_HELD_CURSORS ? "cursor" : "other"};
    if (replay->phase != PHASE_ENTRIES || replay->index >= journal_length(journal))
        return position;
    for (size_t i = 0; i <= replay->index; i++)
        position.number += !journal_at(journal, i)->is_own;
    unsigned kinds = journal_at(journal, replay->index)->kinds;
    if (kinds & (KIND(SQL_WRITE) | KIND(SQL_CALL)))
        position.kind = "write";
    else if (kinds & KIND(SQL_COPY))
        position.kind = "copy";
    else if (kinds & KINDS_READING)
        position.kind = "read";
    return position;
}

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    reopening_free(&replay->reopening);
    leading_reads_free(&replay->leading);
    kept_values_free(&replay->kept);
    buffer_free(&replay->sql);
    free(replay->substitute);
    free(replay);
}

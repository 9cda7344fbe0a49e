#include "query/recording.h"

#include "base/writes.h"
#include "query/volatility.h"
#include "session/source.h"
#include "sql/built_in.h"
#include "sql/portal.h"

#include <stdio.h>
#include <string.h>

enum {
    /* Any other statement may move a cursor unseen, or change what its query would mean. */
    KINDS_SPARING_CURSORS =
        KINDS_READING | KINDS_CONTROL | KINDS_PREPARING | KIND(SQL_SET_TRANSACTION),
};

bool recording_observes(const struct session *session, const struct plan *plan)
{
    return plan->outline.traits & (SQL_DECLARES | SQL_USES_CURSOR) ||
           (!session->journal.obstacle &&
            (session->transaction.in_block || plan->outline.block == BLOCK_OPENED));
}

/* A name such as count is not looked up on a healthy connection. */
static bool calls_only_built_in_reads(const struct plan *plan)
{
    const struct outline *outline = &plan->outline;
    if ((outline->kinds & ~(KINDS_READING | KINDS_SESSION | KINDS_CONTROL) &&
         !outline_is_single(outline, SQL_DECLARES_READ) &&
         !outline_is_single(outline, SQL_COPIES_OUT)) ||
        outline->traits & (SQL_LARGE_OBJECT | SQL_UNREADABLE))
        return false;
    PLAN_EACH(effect, plan)
    {
        const struct routine *routine = effect->kind == EFFECT_ROUTINE ? effect->routine : NULL;
        if (routine && (routine->looked_up ? routine->is_volatile
                                           : !sql_is_built_in(routine->entry.key) ||
                                                 !strcmp(routine->entry.key, "nextval") ||
                                                 !strcmp(routine->entry.key, "setval")))
            return false;
    }
    return true;
}

/* Even a STABLE function may fetch from a cursor, or close it. */
static bool calls_user_function(const struct plan *plan)
{
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_ROUTINE && !sql_is_built_in(effect->routine->entry.key))
            return true;
    }
    return false;
}

static bool writes(const struct plan *plan)
{
    return plan_may_write(plan) && !calls_only_built_in_reads(plan);
}

bool recording_counts_as_write(const struct session *session, const struct plan *plan)
{
    const struct journal *journal = &session->journal;
    return writes(plan) ||
           (plan->outline.kinds & KINDS_ENDING && (journal->has_written || journal->obstacle));
}

void recording_start(const struct session *session, struct observation *observation)
{
    observation_clear(observation);
    observation->process_writes = process_writes();
    observation->own_writes = session->journal.own_writes;
}

static enum sql_portal_verb read_verb(const struct session *session, PGconn *conn,
                                      const struct request *request, const struct plan *plan,
                                      struct source *source, char name[SQL_NAME_SIZE])
{
    if (request && request->kind == REQUEST_CLOSE_PORTAL) {
        (void)snprintf(name, SQL_NAME_SIZE, "%s", request->name);
        return SQL_PORTAL_CLOSE;
    }
    if (plan->outline.statements != 1 ||
        !(plan->outline.traits & (SQL_DECLARES | SQL_USES_CURSOR)) ||
        !source_find(source, session->pq, conn, request, plan_prepared(plan, EFFECT_USE)))
        return SQL_PORTAL_NONE;
    return sql_read_portal_statement(source->text, name);
}

bool recording_covers(const struct session *session, PGconn *conn, const struct request *request,
                      const struct plan *plan)
{
    struct source source;
    char name[SQL_NAME_SIZE];
    if (!session->cursors.by_name.count)
        return false;
    enum sql_portal_verb verb = read_verb(session, conn, request, plan, &source, name);
    const struct held_cursor *cursor = verb == SQL_PORTAL_FETCH || verb == SQL_PORTAL_CLOSE
                                           ? table_find(&session->cursors.by_name, name)
                                           : NULL;
    return cursor && cursor->is_committed;
}

static bool extend(struct session *session, PGconn *conn, struct held_cursor *cursor,
                   const struct source *source, const struct finished_request *finished)
{
    return source_can_be_sent(source, session, conn) &&
           held_cursor_extend(cursor, source_with_text(source, source->text.at), finished->row_mode,
                              finished->observation->digest);
}

static void declare(struct session *session, PGconn *conn, const char *name,
                    const struct source *source, const struct finished_request *finished)
{
    const struct journal *journal = &session->journal;
    bool in_block = finished->before.in_block;
    /* Its query is run again without the settings that the transaction may have made. */
    if (in_block ? journal->obstacle || journal->kinds & ~KINDS_SPARING_CURSORS
                 : finished->before.worked)
        return;
    struct held_cursor *cursor = held_cursors_add(&session->cursors, name);
    if (!cursor)
        return;
    cursor->process_writes = finished->observation->process_writes;
    cursor->is_committed = !in_block;
    if (!extend(session, conn, cursor, source, finished))
        held_cursors_remove(&session->cursors, cursor);
    else if (!in_block)
        session_account_for_cursor(session);
}

/* A cursor that is dropped here is still among what the transaction has acquired. */
static void follow_transaction(struct session *session, const struct finished_request *finished)
{
    const struct outline *outline = &finished->plan->outline;
    bool goes_on = finished->before.in_block && !finished->before.lost &&
                   !finished->before.aborted && !finished->failed &&
                   !(outline->kinds & (KIND(SQL_ROLLBACK) | KIND(SQL_ROLLBACK_TO)));
    struct entry *next;
    for (struct entry *entry = session->cursors.by_name.first; entry; entry = next) {
        struct held_cursor *cursor = (struct held_cursor *)entry;
        next = entry->next;
        if (!cursor->is_committed && !goes_on)
            held_cursors_remove(&session->cursors, cursor);
        else if (outline->kinds & KIND(SQL_COMMIT))
            cursor->is_committed = true;
    }
}

/* Returns whether the statement belongs to a cursor's record alone. No rollback moves a cursor
 * back, so the journal must not have it too. */
__attribute__((noinline)) static bool follow_cursors(struct session *session, PGconn *conn,
                                                     const struct finished_request *finished)
{
    const struct plan *plan = finished->plan;
    struct source source;
    char name[SQL_NAME_SIZE];
    enum sql_portal_verb verb = read_verb(session, conn, finished->request, plan, &source, name);
    follow_transaction(session, finished);
    struct held_cursor *cursor = verb ? table_find(&session->cursors.by_name, name) : NULL;
    bool is_clear = !finished->failed && !finished->is_pipelined;
    bool is_outside = cursor && cursor->is_committed && is_clear;
    bool keeps_track = true;
    switch (verb) {
    case SQL_PORTAL_DECLARE_HELD:
        if (is_clear && plan->outline.traits & SQL_DECLARES_READ)
            declare(session, conn, name, &source, finished);
        break;
    case SQL_PORTAL_FETCH:
        keeps_track = !cursor || (is_clear && extend(session, conn, cursor, &source, finished));
        break;
    case SQL_PORTAL_CLOSE:
        if (cursor && is_clear)
            held_cursors_remove(&session->cursors, cursor);
        keeps_track = !cursor || is_clear;
        break;
    case SQL_PORTAL_DECLARE:
        break;
    case SQL_PORTAL_CLOSE_ALL:
    case SQL_PORTAL_NONE:
        keeps_track = !(plan->outline.kinds & ~KINDS_SPARING_CURSORS) &&
                      !(plan->effect_kinds & 1U << EFFECT_SETTING) && !calls_user_function(plan);
        break;
    }
    if (!keeps_track)
        session_lose_track_of_cursors(session, plan->outline.releases & SQL_STATE_CURSOR);
    return is_outside && keeps_track;
}

/* Prepared statements come back at their first use, and not by replay. */
static bool leaves_no_trace(const struct finished_request *finished)
{
    unsigned kinds = finished->plan->outline.kinds;
    if (finished->failed)
        return finished->before.aborted && !finished->completed;
    return kinds == KIND(SQL_PREPARE) ||
           (!kinds && finished->kind != REQUEST_CLOSE && finished->kind != REQUEST_CLOSE_PORTAL);
}

static enum reason replay_obstacle(const struct finished_request *finished)
{
    const struct outline *outline = &finished->plan->outline;
    /* No rollback undoes a COPY to the server's files or programs. */
    if (outline->kinds & KIND(SQL_COPY) &&
        (outline->statements > 1 || !finished->observation->copied.direction))
        return REASON_REPLAY_COPY;
    if (outline->traits & SQL_LARGE_OBJECT)
        return REASON_REPLAY_LARGE_OBJECT;
    if (outline->traits & SQL_IRREVOCABLE)
        return REASON_REPLAY_IRREVOCABLE;
    if (outline->endings ||
        (outline->kinds & (KIND(SQL_PREPARE) | KIND(SQL_DEALLOCATE)) && outline->statements > 1) ||
        (!finished->before.in_block && finished->before.worked))
        return REASON_REPLAY_MIXED_STRING;
    return REASON_NONE;
}

static bool may_change_settings(const struct journal *journal, const struct plan *plan)
{
    return plan->effect_kinds & 1U << EFFECT_SETTING || plan->outline.kinds & KIND(SQL_RESET_ALL) ||
           (plan->outline.kinds & KIND(SQL_ROLLBACK_TO) && journal->kinds & KIND(SQL_SET));
}

static void add_to_journal(struct journal *journal, const struct finished_request *finished)
{
    const struct outline *outline = &finished->plan->outline;
    struct journal_entry entry = {
        .is_plain = (outline->traits & SQL_PLAIN_WRITE && outline->statements == 1) ||
                    !(outline->kinds &
                      ~(KINDS_READING | KINDS_PREPARING | KIND(SQL_SAVEPOINT) | KIND(SQL_RELEASE))),
        .may_set = may_change_settings(journal, finished->plan),
        .row_mode = finished->row_mode,
        .failed = finished->failed,
        .may_write = writes(finished->plan),
        .answered_at = finished->answered_at,
        .drawn = finished->drawn,
    };
    if (!journal_length(journal))
        journal->oldest_xid = finished->oldest_xid;
    journal->opens |= !finished->before.in_block;
    journal->may_write |= finished->lock || plan_may_write(finished->plan);
    journal->has_written |= entry.may_write;
    journal->may_have_set |= entry.may_set;
    journal->first_time.is_path_unsure |=
        entry.may_set && (journal->has_written || journal->first_time.is_held);

    /* Without replay the journal serves only to prove that a lost COMMIT had nothing to commit. */
    enum reason obstacle = !finished->replays && journal->may_write ? REASON_TRANSACTION_LOST
                                                                    : replay_obstacle(finished);
    if (obstacle)
        journal_obstruct(journal, obstacle);
    if (finished->lock)
        journal_append(journal, (struct journal_entry){0}, finished->lock, NULL, NULL);
    journal_append(journal, entry, finished->request, finished->plan, finished->observation);
}

void recording_add(struct session *session, PGconn *conn, const struct finished_request *finished)
{
    bool concerns_cursors =
        session->cursors.by_name.count || finished->plan->outline.acquires & SQL_STATE_CURSOR;
    bool is_recorded =
        finished->replays && concerns_cursors && follow_cursors(session, conn, finished);
    if (finished->drawn.is_known && !finished->failed)
        session->last_draw = finished->drawn;
    if (session->transaction.in_block && journal_lacks_time(&session->journal))
        session->journal.began_at = finished->observation->began_at;
    if (!is_recorded && session->transaction.in_block && session->transaction.worked &&
        !leaves_no_trace(finished))
        add_to_journal(&session->journal, finished);
    observation_clear(finished->observation);
}

#include "query/history.h"

#include "base/hot.h"
#include "query/volatility.h"
#include "session/result.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    DRIFT_ONE_IN = 5000 /* two clocks may differ by 12 ms in a minute */
};

HOT int64_t history_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int64_t drift_in(int64_t duration)
{
    return llabs(duration) / DRIFT_ONE_IN + 1;
}

int64_t history_clock_at_least(const struct history *history, int64_t time)
{
    int64_t elapsed = time - history->reading.answered_at;
    return history->reading.clock ? history->reading.clock + elapsed - drift_in(elapsed) : 0;
}

int64_t history_clock_at_most(const struct history *history, int64_t time)
{
    int64_t elapsed = time - history->reading.asked_at;
    return history->reading.clock ? history->reading.clock + elapsed + drift_in(elapsed) : 0;
}

int64_t history_time_at_least(const struct history *history, int64_t clock)
{
    int64_t elapsed = clock - history->reading.clock;
    return history->reading.clock ? history->reading.asked_at + elapsed - drift_in(elapsed) : 0;
}

static bool starts_with_any(const char *tag, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(tag, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

/* These leave nothing in the WAL that the program could miss. */
static bool is_housekeeping(const char *tag)
{
    static const char *const tags[] = {"ANALYZE",  "CHECKPOINT", "DISCARD", "LISTEN",
                                       "LOAD",     "LOCK",       "NOTIFY",  "SET",
                                       "UNLISTEN", "VACUUM",     NULL};
    return starts_with_any(tag, tags);
}

/* For the tag of a plain write. */
static bool met_no_row(const char *tag)
{
    const char *count = strrchr(tag, ' ');
    return count && count[1] == '0';
}

static bool calls_what_may_write(const struct plan *plan)
{
    struct plan as_a_read = *plan;
    as_a_read.outline.kinds = KIND(SQL_READ);
    return plan_may_change_data(&as_a_read);
}

WARM static enum change change_by(const struct plan *plan, const char *tag)
{
    const struct outline *outline = &plan->outline;
    if (!plan_may_change_data(plan))
        return CHANGE_NONE;
    if (outline->statements != 1 || outline->traits & SQL_STARTS_WITH_WITH)
        return CHANGE_DATA;
    if (outline->traits & SQL_PLAIN_WRITE)
        return met_no_row(tag) && !calls_what_may_write(plan) ? CHANGE_NO_ROWS : CHANGE_DATA;
    return is_housekeeping(tag) && !calls_what_may_write(plan) ? CHANGE_NONE : CHANGE_DATA;
}

/* Until the server is asked, it may be off. */
static void doubt_durability(struct history *history)
{
    history->durability = DURABILITY_NONE;
    history->sets_durability = true;
    history->wants_reading = true;
}

static void note_settings(struct history *history, const struct plan *plan)
{
    if (history->sets_durability && plan->outline.kinds & KIND(SQL_RESET_ALL))
        doubt_durability(history);
    if (plan->outline.kinds == KIND(SQL_DISCARD_ALL) && !history->is_rolled_back) {
        history->sets_durability = false;
        history->durability = history->default_durability;
    }
    if (!(plan->effect_kinds & 1U << EFFECT_SETTING))
        return;
    PLAN_EACH(effect, plan)
    {
        if (effect->kind != EFFECT_SETTING ||
            strcmp(plan_string(plan, effect->name), "synchronous_commit") != 0)
            continue;
        if (effect->form == SETTING_NAMED)
            history->may_skip_flush = true;
        else
            doubt_durability(history);
    }
}

static void raise_to(enum change *change, enum change least)
{
    if (*change < least)
        *change = least;
}

static bool reports_promotion(struct standby_link link)
{
    const char *standby =
        link.conn ? link.pq->PQparameterStatus(link.conn, "in_hot_standby") : NULL;
    return standby && strcmp(standby, "off") == 0;
}

/* The standby has been promoted under the session. */
static void leave_standby(struct history *history)
{
    history->primary = (struct server_state){0};
    history->reading = (struct clock_reading){0};
    history->is_on_standby = false;
    history->has_primary = history->wants_reading = true;
}

WARM void history_note_request(struct history *history, const struct plan *plan,
                               const struct libpq *pq, PGresult *last)
{
    bool failed = result_is_error(pq, last);
    history->is_rolled_back = failed;
    if (!plan)
        return;
    const struct outline *outline = &plan->outline;
    const char *tag = last && !failed ? pq->PQcmdStatus(last) : "";
    note_settings(history, plan);
    bool is_plain_write = !failed && outline->traits & SQL_PLAIN_WRITE;
    if (is_plain_write && !history->has_written)
        history->has_written = change_by(plan, tag) != CHANGE_NONE;
    /* A standby also runs a DO block or an EXPLAIN, so those count only where it reports nothing.
     */
    if (history->is_on_standby && !failed && outline->kinds & KIND(SQL_WRITE) &&
        (is_plain_write || !history->standby.conn) && change_by(plan, tag))
        leave_standby(history);
    if (history->uncommitted != CHANGE_DATA)
        raise_to(&history->uncommitted, change_by(plan, tag));
    history->creates |= (outline->traits & SQL_CREATES) != 0;
    history->may_commit_midway |= failed && !history->in_block_at && plan_may_commit_midway(plan);
    if (!outline->endings)
        return;

    bool is_alone = outline->statements == 1;
    bool commits = outline->kinds & (KIND(SQL_COMMIT) | KIND(SQL_PREPARE_TRANSACTION)) &&
                   !(is_alone && (failed || strcmp(tag, "ROLLBACK") == 0));
    if (commits)
        raise_to(&history->committed, history->uncommitted);
    if (KIND(outline->last_kind) & KINDS_ENDING && !failed)
        history->uncommitted = CHANGE_NONE;
}

void history_note_write(struct history *history)
{
    history->uncommitted = CHANGE_DATA;
    history->is_rolled_back = false;
}

/* Two readings that disagree show that the server's clock was set, before the commit or after. */
WARM static void date_commit(const struct history *history, struct commit *commit)
{
    int64_t earliest = history_clock_at_least(history, commit->sent_at);
    int64_t latest = history_clock_at_most(history, commit->answered_at);
    if (!latest)
        return;
    bool agrees = earliest <= commit->latest && latest >= commit->earliest;
    if (!commit->latest || (earliest > commit->earliest) == agrees)
        commit->earliest = earliest;
    if (!commit->latest || (latest < commit->latest) == agrees)
        commit->latest = latest;
}

static void note_commit(struct history *history, int64_t sent_at, int64_t now)
{
    struct commit commit = {sent_at, now,
                            .durability =
                                history->may_skip_flush ? DURABILITY_NONE : history->durability};
    date_commit(history, &commit);
    bool has_rows = history->committed == CHANGE_DATA;
    if (has_rows)
        history->commits[LAST_COMMIT] = commit;
    history->commits[LAST_WITHOUT_ROWS] = has_rows ? (struct commit){0} : commit;
    if (commit.durability == DURABILITY_NONE)
        history->commits[LAST_UNFLUSHED] = commit;
    history->wants_reading |= history->creates && history->reads_after_ddl;
}

void history_forget_transaction(struct history *history)
{
    history->uncommitted = history->committed = CHANGE_NONE;
    history->is_rolled_back = history->may_commit_midway = false;
    history->may_skip_flush = history->creates = false;
    history->in_block_at = 0;
}

HOT void history_note_ready(struct history *history, PGTransactionStatusType status,
                            int64_t sent_at, int64_t now)
{
    bool is_over = status == PQTRANS_IDLE;
    if (is_over && (!history->is_rolled_back || history->may_commit_midway))
        raise_to(&history->committed, history->uncommitted);
    if (history->committed && history->is_on_standby && reports_promotion(history->standby))
        leave_standby(history);
    if (history->committed && !history->is_on_standby)
        note_commit(history, sent_at, now);
    if (is_over) {
        history->idle_at = now;
        history_forget_transaction(history);
    } else {
        history->committed = CHANGE_NONE;
        history->in_block_at = now;
    }
}

void history_note_shutdown(struct history *history)
{
    history->saw_shutdown |= !history->is_on_standby;
}

void history_note_positions(struct history *history, const struct server_state *state)
{
    for (struct commit *commit = history->commits; commit < history->commits + COMMITS_KEPT;
         commit++) {
        if (!commit->sent_at || commit->position)
            continue;
        commit->position = state->inserted;
        if (commit->earliest < state->clock && state->clock < commit->latest)
            commit->latest = state->clock;
    }
    struct commit *unflushed = &history->commits[LAST_UNFLUSHED];
    if (unflushed->position && unflushed->position <= state->flushed)
        *unflushed = (struct commit){0};
    history->seen_position = server_replayable(state);
}

void history_note_state(struct history *history, const struct server_state *state,
                        struct clock_reading reading)
{
    history->is_on_standby = state->in_recovery;
    if (history->seen_timeline < state->timeline)
        history->seen_timeline = state->timeline;
    if (state->in_recovery) {
        history->seen_position = state->replayed;
        return;
    }
    /* A position means nothing after a recovery, and another server has another clock. */
    bool is_same = server_comeback(&history->primary, state) == COMEBACK_SAME_SERVER;
    history->primary = *state;
    history->reading = reading;
    history->has_primary = true;
    history->saw_shutdown = false;
    for (struct commit *commit = history->commits; commit < history->commits + COMMITS_KEPT;
         commit++) {
        if (commit->sent_at && !commit->position && (is_same || !commit->latest))
            date_commit(history, commit);
        if (!is_same)
            commit->position = 0;
    }
    history_note_positions(history, state);
}

void history_note_durability(struct history *history, enum durability durability)
{
    history->durability = durability;
    if (!history->sets_durability)
        history->default_durability = durability;
}

void history_note_new_backend(struct history *history, enum durability durability)
{
    history->in_block_at = 0;
    history->default_durability = durability;
    if (!history->sets_durability)
        history->durability = durability;
    else if (history->durability == DURABILITY_REPLICATED)
        history->durability = DURABILITY_FLUSHED; /* this server may name no standby */
}

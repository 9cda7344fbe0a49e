#include "session/journal.h"

#include <stdlib.h>

enum {
    ENTRY_OVERHEAD = sizeof(struct journal_entry) + sizeof(struct request),
    KINDS_WITH_SNAPSHOT =
        ~(KINDS_SESSION | KINDS_CONTROL | KIND(SQL_SHOW) | KIND(SQL_SET_TRANSACTION)),
};

static void free_entry(const struct journal_entry *entry)
{
    for (struct prepared **use = entry->uses; use && *use; use++)
        prepared_release(*use);
    if (entry->details)
        observation_clear(entry->details);
    free(entry->details);
    free(entry->uses);
    free(entry->request);
}

static void free_entries(struct journal *journal)
{
    for (size_t i = 0; i < journal_length(journal); i++)
        free_entry(journal_at(journal, i));
    buffer_free(&journal->entries);
}

/* The unnamed statement comes last, since preparing another by SQL would destroy it. */
static bool keep_uses(struct journal_entry *entry, const struct plan *plan)
{
    size_t count = 0;
    struct prepared *unnamed = NULL;
    if (!plan || !plan_prepared(plan, EFFECT_USE))
        return true;
    entry->uses =
        calloc(BUFFER_COUNT(&plan->effects, struct effect) + 1, sizeof(struct prepared *));
    if (!entry->uses)
        return false;
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_USE && *effect->prepared->entry.key)
            entry->uses[count++] = prepared_retain(effect->prepared);
        else if (effect->kind == EFFECT_USE)
            unnamed = effect->prepared;
    }
    entry->uses[count] = unnamed ? prepared_retain(unnamed) : NULL;
    return true;
}

static bool keep_details(struct journal *journal, struct journal_entry *entry,
                         struct observation *observation)
{
    if (!observation)
        return true;
    size_t returned_bytes = journal->returned_bytes + observation->returned.cells.length;
    if (returned_bytes > RETURNED_LIMIT)
        observation_cut(observation);
    else
        journal->returned_bytes = returned_bytes;
    const struct copied *copied = &observation->copied;
    if (!observation->returned.rows.length && copied->direction != COPY_FROM_PROGRAM)
        return true;
    if (copied->data.failed || copied->failure.failed ||
        !(entry->details = malloc(sizeof *observation)))
        return false;
    *entry->details = *observation;
    *observation = (struct observation){0};
    return true;
}

static bool has_room(struct journal *journal, const struct request *request,
                     const struct observation *observation)
{
    if (!request || (observation && observation->copied.is_too_large))
        return false;
    journal->bytes += request_size(request) + ENTRY_OVERHEAD +
                      (observation ? observation->copied.data.length : 0);
    return journal->bytes <= REQUEST_COPY_LIMIT;
}

void journal_append(struct journal *journal, struct journal_entry entry,
                    const struct request *request, const struct plan *plan,
                    struct observation *observation)
{
    if (journal->obstacle)
        return;
    if (!has_room(journal, request, observation)) {
        journal_obstruct(journal, REASON_REPLAY_TOO_LARGE);
        return;
    }
    entry.request = request_copy(request);
    entry.is_own = !plan;
    entry.kinds = plan ? plan->outline.kinds : KIND(SQL_CALL);
    entry.forgets = request->kind == REQUEST_CLOSE || entry.kinds & KIND(SQL_DEALLOCATE);
    if (observation) {
        entry.digest = observation->digest + observation->notices;
        entry.others_writes = observation->process_writes - observation->own_writes;
        if (!journal->snapshot_writes && entry.kinds & KINDS_WITH_SNAPSHOT)
            journal->snapshot_writes = observation->process_writes + 1;
    }
    journal->kinds |= entry.kinds;
    journal->forgets_unseen |= plan && (entry.kinds & KIND(SQL_DEALLOCATE_ALL) ||
                                        (entry.forgets && !plan_prepared(plan, EFFECT_USE)));
    if (!entry.request || !keep_uses(&entry, plan) || !keep_details(journal, &entry, observation) ||
        !buffer_append(&journal->entries, &entry, sizeof entry)) {
        free_entry(&entry);
        journal_obstruct(journal, REASON_OUT_OF_MEMORY);
    }
}

void journal_obstruct(struct journal *journal, enum reason reason)
{
    if (!journal->obstacle)
        journal->obstacle = reason;
    journal->may_write = true;
    free_entries(journal);
}

void journal_note_recovery(struct journal *journal, int64_t intact_until)
{
    struct journal_entry *entries = BUFFER_ITEMS(&journal->entries, struct journal_entry);
    for (size_t i = 0; i < journal_length(journal); i++) {
        if (entries[i].answered_at > intact_until)
            entries[i].survival = JOURNAL_WAL_IN_DOUBT;
        else if (entries[i].survival == JOURNAL_NO_RECOVERY)
            entries[i].survival = JOURNAL_WAL_SURVIVED;
    }
}

void journal_forget_first_time(struct journal *journal)
{
    table_clear(&journal->first_time.readers, free);
    buffer_free(&journal->first_time.defaults);
    journal->first_time = (struct first_time){.is_path_unsure = journal->first_time.is_path_unsure};
}

void journal_clear(struct journal *journal)
{
    free_entries(journal);
    journal_forget_first_time(journal);
    *journal =
        (struct journal){.own_writes = journal->own_writes, .owes_discard = journal->owes_discard};
}

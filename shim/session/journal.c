#include "session/journal.h"

#include <stdlib.h>

enum {
    ENTRY_OVERHEAD = sizeof(struct journal_entry) + sizeof(struct request)
};

static void free_entry(const struct journal_entry *entry)
{
    for (struct prepared **use = entry->uses; use && *use; use++)
        prepared_release(*use);
    free(entry->uses);
    free(entry->request);
}

static void free_entries(struct journal *journal)
{
    for (size_t i = 0; i < journal_length(journal); i++)
        free_entry(journal_at(journal, i));
    buffer_free(&journal->entries);
}

static bool keep_uses(struct journal_entry *entry, const struct plan *plan)
{
    size_t count = 0;
    if (!plan || !plan_prepared(plan, EFFECT_USE))
        return true;
    entry->uses =
        calloc(BUFFER_COUNT(&plan->effects, struct effect) + 1, sizeof(struct prepared *));
    PLAN_EACH(effect, plan)
    {
        if (entry->uses && effect->kind == EFFECT_USE)
            entry->uses[count++] = prepared_retain(effect->prepared);
    }
    return entry->uses != NULL;
}

void journal_add(struct journal *journal, const struct request *request, const struct plan *plan,
                 uint64_t digest, int row_mode)
{
    if (journal->obstacle)
        return;
    journal->bytes += request ? request_size(request) + ENTRY_OVERHEAD : 0;
    if (!request || journal->bytes > REQUEST_COPY_LIMIT) {
        journal_obstruct(journal, REASON_REPLAY_TOO_LARGE);
        return;
    }
    struct journal_entry entry = {
        .request = request_copy(request),
        .digest = digest,
        .row_mode = row_mode,
        .is_own = !plan,
        .is_work = !plan || (plan->outline.kinds && !(plan->outline.kinds & ~KINDS_WORKING)),
        .forgets =
            request->kind == REQUEST_CLOSE || (plan && plan->outline.kinds & KIND(SQL_DEALLOCATE)),
    };
    journal->forgets_unseen |= plan && (plan->outline.kinds & KIND(SQL_DEALLOCATE_ALL) ||
                                        (entry.forgets && !plan_prepared(plan, EFFECT_USE)));
    if (!entry.request || !keep_uses(&entry, plan) ||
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

void journal_clear(struct journal *journal)
{
    free_entries(journal);
    *journal = (struct journal){0};
}

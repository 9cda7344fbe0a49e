/* What the open transaction has done, so that it can be done again. */
#pragma once

#include "base/reason.h"
#include "session/plan.h"

struct journal_entry {
    struct request *request;
    struct prepared **uses; /* ends with NULL; may be NULL */
    uint64_t digest;        /* of every result */
    int row_mode;
    bool is_own;  /* a statement of pgheal's, which only has to succeed */
    bool is_work; /* nothing but reads, writes and calls */
    bool forgets; /* it removes the prepared statements that it uses */
};

struct journal {
    struct buffer entries;
    size_t bytes;
    enum reason obstacle; /* why it cannot be replayed */
    bool opens;           /* its first entry holds the BEGIN */
    bool may_write;
    bool forgets_unseen; /* it removes prepared statements that are not among its uses */
};

/* plan is NULL for a statement of pgheal's own. request is NULL if it was too large to keep. */
void journal_add(struct journal *journal, const struct request *request, const struct plan *plan,
                 uint64_t digest, int row_mode);

/* Keeps the first reason, and frees the entries. */
void journal_obstruct(struct journal *journal, enum reason reason);

static inline size_t journal_length(const struct journal *journal)
{
    return BUFFER_COUNT(&journal->entries, struct journal_entry);
}

static inline const struct journal_entry *journal_at(const struct journal *journal, size_t index)
{
    return BUFFER_ITEMS(&journal->entries, struct journal_entry) + index;
}

void journal_clear(struct journal *journal);

/* What the open transaction has done, so that it can be done again. */
#pragma once

#include "base/reason.h"
#include "session/observation.h"

/* What a server has been through since a statement ran. Later ones are worse. */
enum journal_survival {
    JOURNAL_NO_RECOVERY,
    JOURNAL_WAL_SURVIVED,
    JOURNAL_WAL_IN_DOUBT,
};

/* What lastval gave behind an INSERT. See query/last_draw.h. */
struct last_draw {
    int64_t value;
    Oid sequence; /* one whose currval it was too, or 0 */
    bool is_known;
    bool is_orphaned; /* its backend is gone */
};

struct journal_entry {
    struct request *request;
    struct prepared **uses;      /* the unnamed one last; ends with NULL; may be NULL */
    uint64_t digest;             /* of every result, plus those of the notices */
    struct observation *details; /* NULL unless it has returned rows or copied data */
    uint64_t others_writes;      /* by the process's other connections, as it was sent */
    int64_t answered_at;         /* by history_now */
    struct last_draw drawn;
    int row_mode;
    unsigned kinds; /* as in its outline */
    enum journal_survival survival;
    bool is_own; /* a statement of pgheal's, which only has to succeed */
    bool failed;
    bool may_write;
    bool may_set;  /* it may change a setting or the role */
    bool is_plain; /* one that does not change the schema */
    bool forgets;  /* it removes the prepared statements that it uses */
};

/* The transaction's first time, and what could read it. query/first_time.h fills it in. */
struct first_time {
    bool is_held;  /* a replay has kept a value, so the new time is neither stored nor shown */
    char text[48]; /* empty if it is not known */
    bool is_path_unsure; /* a setting has changed since the first write, or since this was learnt */
    struct table readers; /* of blocks for free() */
    struct buffer defaults;
};

struct journal {
    struct buffer entries;
    size_t bytes;
    size_t returned_bytes;
    unsigned kinds;       /* of all its entries */
    enum reason obstacle; /* why it cannot be replayed */
    bool opens;           /* its first entry holds the BEGIN */
    bool may_write;
    bool has_written;         /* the same, but trusting the names of built-in functions */
    bool may_have_set;        /* it may have changed a setting or the role */
    bool forgets_unseen;      /* it removes prepared statements that are not among its uses */
    uint32_t oldest_xid;      /* older ones had ended before its first entry; 0 if unknown */
    uint64_t snapshot_writes; /* process_writes + 1 as its first work was sent; else 0 */
    uint64_t own_writes;      /* this connection's share of process_writes, never cleared */
    bool owes_discard; /* a failed statement of a replay may have drawn anew; never cleared */
    bool is_retried;   /* its last replay followed a conflict, and no loss */
    int64_t began_at;  /* its now(), as the server told it; 0 if it was not asked */
    struct first_time first_time;
};

/* Completes the entry and adds it. request is NULL if it was too large to keep. For a statement of
 * pgheal's own, plan and observation are NULL. It may take the observation's memory. */
void journal_append(struct journal *journal, struct journal_entry entry,
                    const struct request *request, const struct plan *plan,
                    struct observation *observation);

/* Keeps the first reason, and frees the entries. */
void journal_obstruct(struct journal *journal, enum reason reason);

/* The new server has the WAL of the entries that were answered by that time, and perhaps no more.
 */
void journal_note_recovery(struct journal *journal, int64_t intact_until);

static inline size_t journal_length(const struct journal *journal)
{
    return BUFFER_COUNT(&journal->entries, struct journal_entry);
}

static inline const struct journal_entry *journal_at(const struct journal *journal, size_t index)
{
    return BUFFER_ITEMS(&journal->entries, struct journal_entry) + index;
}

/* After a replay that holds the time, the server could only tell the new one. */
static inline bool journal_lacks_time(const struct journal *journal)
{
    return !journal->began_at && !journal->first_time.is_held && !journal->obstacle;
}

void journal_forget_first_time(struct journal *journal);
void journal_clear(struct journal *journal);

/* The names that the session has called. What they left behind is read from the catalog, and only
 * when a heal needs to know. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "sql/classify.h"

enum {
    ROUTINES_LIMIT = 50000,
    /* What a rollback does not undo. */
    STATE_BEYOND_ROLLBACK = SQL_STATE_LOCK | SQL_STATE_LIBRARY | SQL_STATE_PREPARED,
    STATE_OF_SESSION = SQL_STATE_ANY & ~SQL_STATE_TRANSACTION_LOCK,
};

struct routine {
    struct entry entry;
    const char *encoding;  /* of the name */
    unsigned suspected;    /* enum sql_state that calls in finished transactions may have left */
    unsigned last_stretch; /* the newest that names it */
    bool in_transaction;   /* called in the open one */
    bool looked_up;        /* the next two are known */
    bool is_volatile;
    bool may_commit;
};

struct routines {
    struct table names;
    struct buffer called; /* struct routine *, in the open transaction */
};

/* These two fail only for lack of memory. */
struct routine *routines_name(struct routines *routines, const char *name, const char *encoding);
bool routines_call(struct routines *routines, struct routine *routine);

void routines_end_transaction(struct routines *routines, bool committed);

/* The server has told what it holds of these kinds. */
void routines_clear(struct routines *routines, unsigned states);

void routines_free(struct routines *routines);

#include "session/routines.h"

#include "sql/built_in.h"

#include <stdlib.h>

struct routine *routines_name(struct routines *routines, const char *name, const char *encoding,
                              uint64_t database)
{
    struct routine *routine = table_obtain(&routines->names, name, sizeof *routine);
    if (routine && !routine->encoding) {
        routine->encoding = encoding;
        routine->database = database;
        routine->is_built_in = sql_is_built_in(name);
        routine->lookup = routine->is_built_in ? ROUTINE_UNASKED : ROUTINE_WANTED;
    }
    return routine;
}

bool routines_call(struct routines *routines, struct routine *routine)
{
    if (!routine->in_transaction)
        routine->in_transaction =
            buffer_append(&routines->called, &routine, sizeof(struct routine *));
    return routine->in_transaction;
}

bool routines_owe(struct routines *routines, struct routine *routine, unsigned states)
{
    routine->suspected |= states | STATE_USED;
    routine->owed |= states;
    if (routine->lookup != ROUTINE_WANTED || routine->is_queued)
        return true;
    routine->is_queued = buffer_append(&routines->queue, &routine, sizeof(struct routine *));
    return routine->is_queued;
}

bool routines_end_transaction(struct routines *routines, bool committed)
{
    struct routine **called = BUFFER_ITEMS(&routines->called, struct routine *);
    bool had_memory = true;
    for (size_t i = 0; i < BUFFER_COUNT(&routines->called, struct routine *); i++) {
        called[i]->in_transaction = false;
        had_memory &=
            routines_owe(routines, called[i], committed ? STATE_OF_SESSION : STATE_BEYOND_ROLLBACK);
    }
    buffer_clear(&routines->called);
    return had_memory;
}

void routines_redefine(struct routines *routines, const char *name, uint64_t database)
{
    profile_expire(profile_find(database, name));
    struct routine *routine = table_find(&routines->names, name);
    if (!routine || routine->is_built_in)
        return;
    profile_expire(routine->profile);
    /* What such a call ran can no longer be looked up. */
    if (routine->in_transaction || routine->is_queued)
        routine->left |= STATE_OF_SESSION & ~SQL_STATE_LIBRARY;
    if (routine->lookup == ROUTINE_MISSING)
        routine->lookup = ROUTINE_WANTED;
}

void routines_clear(struct routines *routines, unsigned states)
{
    TABLE_EACH(struct routine, routine, &routines->names)
    {
        routine->suspected &= ~states;
        routine->owed &= ~states;
        routine->left &= ~states;
        routine->merged &= ~states;
    }
}

const struct profile *routine_profile(const struct routine *routine)
{
    if (routine->profile && !profile_is_expired(routine->profile))
        return routine->profile;
    return profile_find(routine->database, routine->entry.key);
}

void routines_free(struct routines *routines)
{
    table_clear(&routines->names, free);
    buffer_free(&routines->called);
    buffer_free(&routines->queue);
}

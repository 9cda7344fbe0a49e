#include "session/routines.h"

#include <stdlib.h>

struct routine *routines_name(struct routines *routines, const char *name, const char *encoding)
{
    struct routine *routine = table_obtain(&routines->names, name, sizeof *routine);
    if (routine)
        routine->encoding = encoding;
    return routine;
}

bool routines_call(struct routines *routines, struct routine *routine)
{
    if (!routine->in_transaction)
        routine->in_transaction =
            buffer_append(&routines->called, &routine, sizeof(struct routine *));
    return routine->in_transaction;
}

void routines_end_transaction(struct routines *routines, bool committed)
{
    struct routine **called = BUFFER_ITEMS(&routines->called, struct routine *);
    for (size_t i = 0; i < BUFFER_COUNT(&routines->called, struct routine *); i++) {
        called[i]->suspected |= committed ? STATE_OF_SESSION : STATE_BEYOND_ROLLBACK;
        called[i]->in_transaction = false;
    }
    buffer_clear(&routines->called);
}

void routines_clear(struct routines *routines, unsigned states)
{
    TABLE_EACH(struct routine, routine, &routines->names)
    {
        routine->suspected &= ~states;
    }
}

void routines_free(struct routines *routines)
{
    table_clear(&routines->names, free);
    buffer_free(&routines->called);
}

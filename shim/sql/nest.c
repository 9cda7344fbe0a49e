/* Bodies and dynamic SQL hold further ones. Each waits its turn in a queue on the heap, so that
 * the depth of nesting costs the caller no stack. */
#include "sql/reader.h"

#include <stdlib.h>
#include <string.h>

struct waiting {
    struct waiting *next;
    unsigned nesting;
    struct sql_lexer text;
    char copy[];
};

struct sql_nest {
    struct waiting *last;
    char scratch[SQL_MAX_DECODED];
};

/* Has room for length bytes and a terminator. NULL without memory, or too deep. */
static struct waiting *create_waiting(const struct sql_scope *scope, size_t length,
                                      struct sql_dialect dialect)
{
    struct waiting *waiting =
        scope->nesting < SQL_MAX_NESTING ? malloc(sizeof *waiting + length + 1) : NULL;
    if (waiting)
        *waiting = (struct waiting){.nesting = scope->nesting + 1,
                                    .text = {waiting->copy, waiting->copy + length, dialect}};
    return waiting;
}

/* Reads the outermost text and all that it queues. Returns false without memory. */
static bool read_nest(const struct sql_visitor *visitor, struct waiting *waiting,
                      struct sql_statement *summary)
{
    struct sql_nest *nest = malloc(sizeof *nest);
    if (!nest)
        return false;
    nest->last = waiting;
    while (waiting) {
        struct sql_scope scope = {visitor, waiting->nesting, .nest = nest,
                                  .scratch = {nest->scratch, nest->scratch + SQL_MAX_DECODED}};
        sql_read_parts(scope, waiting->text, summary);
        struct waiting *next = waiting->next;
        free(waiting);
        waiting = next;
    }
    free(nest);
    return true;
}

/* Takes ownership of the text, which may be NULL. */
static void submit(const struct sql_scope *scope, struct waiting *waiting,
                   struct sql_statement *summary)
{
    if (waiting && scope->nest) {
        scope->nest->last->next = waiting;
        scope->nest->last = waiting;
    } else if (!waiting || !read_nest(scope->visitor, waiting, summary)) {
        free(waiting);
        summary->traits |= SQL_UNREADABLE;
    }
}

void sql_read_nested(struct sql_scope scope, struct sql_lexer text, struct sql_statement *summary)
{
    size_t length = (size_t)(text.end - text.at);
    struct waiting *waiting = create_waiting(&scope, length, text.dialect);
    if (waiting)
        memcpy(waiting->copy, text.at, length);
    submit(&scope, waiting, summary);
}

void sql_read_quoted(struct sql_scope scope, struct sql_token string, struct sql_dialect dialect,
                     struct sql_statement *summary)
{
    struct waiting *waiting = create_waiting(&scope, string.length, dialect);
    if (waiting && sql_string_of(string, dialect, waiting->copy, string.length + 1)) {
        waiting->text.end = waiting->copy + strlen(waiting->copy);
    } else {
        free(waiting);
        waiting = NULL;
    }
    submit(&scope, waiting, summary);
}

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
    struct waiting *first;
    struct waiting **last_next;
    char scratch[SQL_MAX_DECODED];
};

static bool enqueue(struct sql_nest *nest, unsigned nesting, struct sql_lexer text)
{
    size_t length = (size_t)(text.end - text.at);
    struct waiting *waiting = nesting <= SQL_MAX_NESTING ? malloc(sizeof *waiting + length) : NULL;
    if (!waiting)
        return false;
    *waiting = (struct waiting){.nesting = nesting,
                                .text = {waiting->copy, waiting->copy + length, text.dialect}};
    memcpy(waiting->copy, text.at, length);
    *nest->last_next = waiting;
    nest->last_next = &waiting->next;
    return true;
}

/* Returns false without memory. */
static bool open_nest(struct sql_scope *scope)
{
    struct sql_nest *nest = malloc(sizeof *nest);
    if (!nest)
        return false;
    nest->first = NULL;
    nest->last_next = &nest->first;
    scope->nest = nest;
    scope->scratch = (struct sql_scratch){nest->scratch, nest->scratch + sizeof nest->scratch};
    return true;
}

/* Reads the outermost text and all that it queues, and frees the nest. */
static void read_nest(struct sql_scope scope, struct sql_lexer text, struct sql_statement *summary)
{
    struct sql_nest *nest = scope.nest;
    scope.nesting = 1;
    sql_read_parts(scope, text, summary);
    scope.scratch.at = nest->scratch;
    for (struct waiting *waiting = nest->first, *next; waiting; waiting = next) {
        scope.nesting = waiting->nesting;
        sql_read_parts(scope, waiting->text, summary);
        next = waiting->next;
        free(waiting);
    }
    free(nest);
}

void sql_read_nested(struct sql_scope scope, struct sql_lexer text, struct sql_statement *summary)
{
    if (!scope.nest && open_nest(&scope))
        read_nest(scope, text, summary);
    else if (!scope.nest || !enqueue(scope.nest, scope.nesting + 1, text))
        summary->traits |= SQL_UNREADABLE;
}

void sql_read_quoted(struct sql_scope scope, const struct sql_cursor *string,
                     struct sql_statement *summary)
{
    bool is_outermost = !scope.nest;
    struct sql_lexer text;
    if ((is_outermost && !open_nest(&scope)) ||
        !sql_open_string(string->token, string->lexer.dialect, &scope.scratch, &text)) {
        summary->traits |= SQL_UNREADABLE;
        if (is_outermost)
            free(scope.nest);
    } else if (is_outermost) {
        read_nest(scope, text, summary);
    } else {
        sql_read_nested(scope, text, summary);
    }
}

#include "session/source.h"

#include <stdlib.h>
#include <string.h>

bool source_find(struct source *source, const struct libpq *pq, PGconn *conn,
                 const struct request *request, const struct prepared *prepared)
{
    *source = (struct source){.request = request};
    if (request && request->kind <= REQUEST_PARAMS) {
        source->text = dialect_lexer(pq, conn, request->sql);
        return true;
    }
    if (!request || request->kind != REQUEST_EXECUTE || !prepared || !prepared->body)
        return false;
    source->prepared = prepared;
    source->text = dialect_lexer(pq, conn, prepared->body);
    if (prepared->dialect)
        source->text.dialect = prepared->dialect->lexing;
    return true;
}

bool source_can_be_sent(const struct source *source, struct session *session, PGconn *conn)
{
    const struct prepared *prepared = source->prepared;
    if (!prepared)
        return true;
    /* After SQL's PREPARE the parameters' types are only in the text that came before the body. */
    return (prepared->definition->kind == REQUEST_PREPARE || !source->request->count) &&
           (!prepared->dialect ||
            prepared->dialect == dialect_of(&session->dialects, session->pq, conn));
}

struct request *source_with_text(const struct source *source, const char *sql)
{
    struct request request = *source->request;
    request.sql = sql;
    if (!source->prepared)
        return request_copy(&request);

    const struct request *definition = source->prepared->definition;
    Oid *types = calloc((size_t)request.count + 1, sizeof *types);
    for (int i = 0; types && definition->types && i < definition->count && i < request.count; i++)
        types[i] = definition->types[i];
    request.kind = REQUEST_PARAMS;
    request.name = NULL;
    request.types = types;
    struct request *copy = types ? request_copy(&request) : NULL;
    free(types);
    return copy;
}

#include "query/routine_lookup.h"

#include "query/definition.h"
#include "session/literal.h"

#include <stdlib.h>

#define IS " OPERATOR(pg_catalog.=) "

static struct routine **queue_of(const struct session *session)
{
    return BUFFER_ITEMS(&session->routines.queue, struct routine *);
}

/* A type or a keyword can stand before a parenthesis too. It gets a blank row. */
void routine_lookup_ask(struct session *session, struct buffer *sql)
{
    struct routines *routines = &session->routines;
    routines->asked = BUFFER_COUNT(&routines->queue, struct routine *);
    buffer_add(sql, "WITH l (name, place) AS (VALUES ");
    for (size_t i = 0; i < routines->asked; i++) {
        buffer_add(sql, i ? ", (" : "(");
        literal_add(sql, queue_of(session)[i]->entry.key, queue_of(session)[i]->encoding);
        buffer_format(sql, "::pg_catalog.name, %zu)", i);
    }
    buffer_add(sql, ") ");
    definition_add_query(sql, "place", routines->server_version, 0);
    buffer_add(sql, " JOIN l ON p.proname" IS "name UNION ALL ");
    definition_add_blank(sql, "place");
    buffer_add(sql, " FROM l WHERE EXISTS (SELECT FROM pg_catalog.pg_type WHERE typname" IS "name)"
                    " OR name" IS "ANY (SELECT word FROM pg_catalog.pg_get_keywords())"
                    " ORDER BY 1, 2");
}

/* Bodies repeat their names, and a profile is kept for good. */
static void add_once(struct profile *draft, struct table *seen, char kind, const char *text)
{
    struct buffer *facts = kind >= 'a' ? &draft->mentions : &draft->facts;
    size_t start = facts->length;
    profile_add_fact(facts, kind, text);
    if (facts->failed)
        return;
    if (table_find(seen, facts->data + start))
        facts->length = start;
    else
        facts->failed = !table_obtain(seen, facts->data + start, sizeof(struct entry));
}

struct drafting {
    struct profile draft;
    struct table seen;
};

static void on_mention(void *context, enum sql_mention kind, const char *name)
{
    struct drafting *drafting = context;
    if (kind == SQL_MENTION_REDEFINED)
        return;
    drafting->draft.changes_data |=
        (kind >= SQL_MENTION_INSERTED && kind <= SQL_MENTION_DEFINED) || kind == SQL_MENTION_EVENT;
    add_once(&drafting->draft, &drafting->seen, (char)('a' + kind), name);
}

static void on_routine(void *context, const char *name)
{
    struct drafting *drafting = context;
    add_once(&drafting->draft, &drafting->seen, PROFILE_CALLEE, name);
}

static void on_setting(void *context, const struct sql_setting *setting)
{
    struct drafting *drafting = context;
    add_once(&drafting->draft, &drafting->seen,
             setting->local ? PROFILE_LOCAL_SETTING : PROFILE_SETTING, setting->name);
}

static void read_sql(struct drafting *drafting, const char *sql, const char *parameters)
{
    struct profile *draft = &drafting->draft;
    struct sql_lexer lexer = {.at = sql, .end = strchr(sql, '\0')};
    struct sql_statement summary;
    struct sql_visitor visitor = {drafting, on_routine, on_setting, on_mention, parameters};
    sql_read_body(&lexer, &visitor, &summary);
    draft->acquires |= summary.acquires;
    draft->releases |= summary.releases;
    draft->creates |= summary.traits & SQL_CREATES;
    draft->is_unreadable |= summary.traits & (SQL_UNREADABLE | SQL_COMPUTED);
    draft->changes_data |=
        draft->is_unreadable || summary.traits & (SQL_LARGE_OBJECT | SQL_IRREVOCABLE);
}

static void read_definition(struct drafting *drafting, const struct definition *definition)
{
    struct profile *draft = &drafting->draft;
    draft->encoding = definition->encoding;
    profile_add_fact(&draft->facts, PROFILE_FINGERPRINT, definition->fingerprint);
    bool is_vouched_for = definition_is_vouched_for(definition);
    draft->changes_data |=
        definition->is_volatile && (is_vouched_for || !definition_has_readable_body(definition));
    if (is_vouched_for)
        return;
    draft->is_opaque |= definition_is_opaque(definition);
    read_sql(drafting, definition->sql, definition->parameters);
    read_sql(drafting, definition->clauses, NULL);
}

static bool is_row_of(const struct libpq *pq, const PGresult *answer, int row, size_t place)
{
    return row < pq->PQntuples(answer) &&
           strtoul(pq->PQgetvalue(answer, row, 0), NULL, 10) == place;
}

/* Returns the row after the routine's own. */
static int make_profile(const struct libpq *pq, const PGresult *answer, int row, size_t place,
                        struct routine *routine)
{
    struct drafting drafting = {0};
    for (; is_row_of(pq, answer, row, place); row++) {
        struct definition definition;
        if (!definition_read(&definition, pq, answer, row))
            drafting.draft.facts.failed = true;
        else if (*definition.fingerprint)
            read_definition(&drafting, &definition);
        definition_free(&definition);
    }
    if (!profile_publish(routine->database, routine->entry.key, &drafting.draft))
        routine->lookup = ROUTINE_UNASKED;
    routine->is_just_read = true;
    profile_free_draft(&drafting.draft);
    table_clear(&drafting.seen, free);
    return row;
}

/* If it ran, it has been renamed or dropped since, and nobody can say what it did. */
static void note_missing(struct routine *routine)
{
    if (routine->must_exist)
        routine->left |= routine->owed & ~SQL_STATE_LIBRARY;
    routine->must_exist = false;
    routine->lookup = ROUTINE_MISSING;
}

void routine_lookup_take(struct session *session, const PGresult *answer)
{
    const struct libpq *pq = session->pq;
    struct routines *routines = &session->routines;
    size_t asked = routines->asked;
    /* A body is read as the standard has it. Under the other string style, a heal reads it. */
    bool is_told =
        pq->PQresultStatus(answer) == PGRES_TUPLES_OK && !session_had_backslash_escapes(session);
    int row = 0;
    for (size_t place = 0; place < asked; place++) {
        struct routine *routine = queue_of(session)[place];
        if (!is_told)
            routine->lookup = ROUTINE_UNASKED;
        else if (is_row_of(pq, answer, row, place))
            row = make_profile(pq, answer, row, place, routine);
        else
            note_missing(routine);
    }
    routines->asked = 0;
    session_settle_calls(session);
}

#include "query/catalog_lookup.h"

#include "query/volatility.h"
#include "session/literal.h"
#include "session/result.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROUNDS = 100,
    SQL_BODIES_SINCE = 140000,
};

/* The first byte of a lead's key. */
enum role {
    ROLE_CALLED = 'c',
    ROLE_NAMED = 'n',
    ROLE_OPERATOR = 'o',
};

struct lead {
    struct entry entry;
    const char *encoding;
    unsigned states;
    unsigned asked_states;
};

enum column {
    STATES,
    IS_VOLATILE,
    IS_OPAQUE,
    DEFINITION,
};

/* clang-format off */
#define CALL_OF(oid) "(SELECT quote_ident(proname) || '()' FROM pg_proc WHERE oid = " oid ")"

#define ROUTINE_DEFINITIONS \
    "SELECT l.states, p.provolatile = 'v' AND NOT (p.pronamespace = 11 AND p.proname = " \
    "ANY ('{" HARMLESS_VOLATILE_FUNCTIONS "}')), " \
    "p.provolatile = 'v' AND g.lanname NOT IN ('sql', 'plpgsql', 'c', 'internal'), " \
    "concat_ws(';' || chr(10), CASE WHEN p.pronamespace <> 11 AND g.lanname IN ('sql', " \
    "'plpgsql') THEN concat(%s, p.prosrc, chr(10)) END, pg_get_expr(p.proargdefaults, 0), " \
    "(SELECT string_agg(quote_ident(f.proname) || '()', ',') FROM pg_aggregate a, pg_proc f " \
    "WHERE p.prokind = 'a' AND p.pronamespace <> 11 AND a.aggfnoid = p.oid AND f.oid IN " \
    "(a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggmtransfn, a.aggminvtransfn, " \
    "a.aggmfinalfn))) " \
    "FROM l JOIN pg_proc p ON p.proname = l.name JOIN pg_language g ON g.oid = p.prolang " \
    "WHERE l.role = 'c' OR (l.role = 'n' AND p.pronargs > 0 AND p.pronamespace <> 11)"

/* All else through which a read can reach a function. A foreign table can reach anything. */
#define OTHER_DEFINITIONS \
    " UNION ALL SELECT l.states, c.relkind = 'f', false, concat_ws(';', " \
    "CASE c.relkind WHEN 'v' THEN pg_get_viewdef(c.oid) END, " \
    "(SELECT string_agg(pg_get_expr(polqual, polrelid), ';') FROM pg_policy " \
    "WHERE polrelid = c.oid), " \
    "(SELECT string_agg(quote_ident(k.relname), ';') FROM pg_inherits JOIN pg_class k ON " \
    "k.oid = inhrelid WHERE inhparent = c.oid AND (k.relkind = 'f' OR k.relhassubclass))) " \
    "FROM l JOIN pg_class c ON c.relname = l.name " \
    "WHERE l.role = 'n' AND (c.relkind IN ('v', 'f') OR c.relrowsecurity OR c.relhassubclass)" \
    " UNION ALL SELECT l.states, false, false, " CALL_OF("o.oprcode") \
    " FROM l JOIN pg_operator o ON o.oprname = l.name " \
    "WHERE l.role = 'o' AND o.oprnamespace <> 11" \
    " UNION ALL SELECT l.states, false, false, concat_ws(';', " \
    "(SELECT string_agg(pg_get_constraintdef(oid), ';') FROM pg_constraint " \
    "WHERE contypid = t.oid), CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, NULL) END, " \
    "(SELECT string_agg(" CALL_OF("castfunc") ", ';') FROM pg_cast " \
    "WHERE t.oid IN (castsource, casttarget))) " \
    "FROM l JOIN pg_type t ON t.typname = l.name WHERE l.role = 'n' AND t.typnamespace <> 11"
/* clang-format on */

void catalog_lookup_start(struct catalog_lookup *lookup, enum catalog_lookup_aim aim,
                          struct session *session)
{
    catalog_lookup_free(lookup);
    *lookup = (struct catalog_lookup){.aim = aim, .session = session, .states = SQL_STATE_ANY};
}

static void follow(struct catalog_lookup *lookup, enum role role, const char *name)
{
    char key[SQL_NAME_SIZE + 1];
    (void)snprintf(key, sizeof key, "%c%s", role, name);
    struct lead *lead = table_obtain(&lookup->leads, key, sizeof *lead);
    if (!lead) {
        lookup->is_stopped = true;
        return;
    }
    lead->encoding = lookup->encoding;
    lead->states |= lookup->states;
}

static void find(struct catalog_lookup *lookup, unsigned states)
{
    lookup->found |= states & lookup->states;
    lookup->is_stopped |= lookup->found != 0;
}

static void on_routine(void *context, const char *name)
{
    struct catalog_lookup *lookup = context;
    /* These would tell of numbers that the first run drew. */
    if (lookup->is_rerun && (strcmp(name, "currval") == 0 || strcmp(name, "lastval") == 0))
        find(lookup, SQL_STATE_ANY);
    follow(lookup, ROLE_CALLED, name);
}

static void on_mention(void *context, enum sql_mention kind, const char *name)
{
    struct catalog_lookup *lookup = context;
    /* In the program's own text it is a SET, and tracked as one. */
    if (lookup->is_stored && strcmp(name, "set_config") == 0)
        find(lookup, SQL_STATE_SETTING);
    follow(lookup, kind == SQL_MENTION_OPERATOR ? ROLE_OPERATOR : ROLE_NAMED, name);
}

static void on_setting(void *context, const struct sql_setting *setting)
{
    struct catalog_lookup *lookup = context;
    if (!lookup->is_stored)
        return;
    if (!setting->local || lookup->aim == LOOKUP_PROOF)
        find(lookup, SQL_STATE_SETTING);
    /* The name stays when its value is gone. */
    if (!lookup->is_stopped && setting->name && strchr(setting->name, '.') &&
        !settings_name(&lookup->session->settings, setting->name, lookup->encoding))
        lookup->is_stopped = true;
}

static void read_text(struct catalog_lookup *lookup, struct sql_lexer lexer)
{
    bool proving = lookup->aim == LOOKUP_PROOF;
    struct sql_visitor visitor = {lookup, on_routine, on_setting, proving ? on_mention : NULL};
    struct sql_statement statement = {0};
    unsigned traits = 0, acquires = 0;
    if (lookup->on_text)
        lookup->on_text(lookup->context, lexer);
    if (lookup->is_stored) {
        sql_read_body(&lexer, &visitor, &statement);
        traits = statement.traits;
        acquires = statement.acquires | (proving || lookup->is_rerun ? statement.releases : 0);
    }
    while (!lookup->is_stored && sql_next_statement(&lexer, &visitor, &statement)) {
        traits |= statement.traits;
        acquires |= statement.acquires | statement.releases;
    }
    if (traits & SQL_CREATES && lookup->session->may_search_temp)
        acquires |= SQL_STATE_TEMP;
    unsigned stops =
        SQL_UNREADABLE | (proving ? SQL_DYNAMIC : 0) | (lookup->is_rerun ? SQL_IRREVOCABLE : 0);
    find(lookup, traits & stops ? SQL_STATE_ANY : acquires);
}

void catalog_lookup_add_text(struct catalog_lookup *lookup, PGconn *conn, const char *sql,
                             const struct dialect *dialect)
{
    const struct libpq *pq = lookup->session->pq;
    struct sql_lexer lexer = dialect_lexer(pq, conn, sql);
    if (dialect)
        lexer.dialect = dialect->lexing;
    lookup->encoding = dialect ? dialect->encoding : dialect_encoding(pq, conn);
    read_text(lookup, lexer);
}

void catalog_lookup_add_prepared(struct catalog_lookup *lookup, PGconn *conn,
                                 const struct prepared *prepared)
{
    if (prepared->body)
        catalog_lookup_add_text(lookup, conn, prepared->body, prepared->dialect);
    else
        lookup->is_stopped = true;
}

void catalog_lookup_add_request(struct catalog_lookup *lookup, PGconn *conn,
                                const struct request *request, const struct plan *plan)
{
    if (!(plan->outline.kinds & KIND(SQL_READ)) &&
        !(plan->outline.traits & (SQL_DECLARES | SQL_COPIES_OUT)))
        return;
    if (request->sql)
        catalog_lookup_add_text(lookup, conn, request->sql, NULL);
    PLAN_EACH(effect, plan)
    {
        if (effect->kind == EFFECT_USE ||
            (effect->kind == EFFECT_DEFINE && *effect->prepared->entry.key))
            catalog_lookup_add_prepared(lookup, conn, effect->prepared);
    }
}

void catalog_lookup_add_journal(struct catalog_lookup *lookup, PGconn *conn)
{
    const struct journal *journal = &lookup->session->journal;
    for (size_t i = 0; i < journal_length(journal); i++) {
        const struct journal_entry *entry = journal_at(journal, i);
        if (entry->request->sql)
            catalog_lookup_add_text(lookup, conn, entry->request->sql, NULL);
        for (struct prepared **use = entry->uses; use && *use; use++)
            catalog_lookup_add_prepared(lookup, conn, *use);
    }
}

static void add_routines(struct catalog_lookup *lookup, unsigned of_earlier_calls,
                         unsigned of_transaction)
{
    TABLE_EACH(const struct routine, routine, &lookup->session->routines.names)
    {
        lookup->states = (routine->suspected & of_earlier_calls) |
                         (routine->in_transaction ? of_transaction : 0);
        lookup->encoding = routine->encoding;
        if (lookup->states)
            on_routine(lookup, routine->entry.key);
    }
}

void catalog_lookup_add_routines(struct catalog_lookup *lookup, bool replaying)
{
    add_routines(lookup, SQL_STATE_ANY,
                 STATE_BEYOND_ROLLBACK | (replaying ? SQL_STATE_TRANSACTION_LOCK : 0));
}

void catalog_lookup_add_rerun(struct catalog_lookup *lookup, const struct plan *failed)
{
    lookup->is_rerun = true;
    add_routines(lookup, 0, STATE_BEYOND_ROLLBACK | SQL_STATE_TRANSACTION_LOCK);
    lookup->states = STATE_BEYOND_ROLLBACK;
    PLAN_EACH(effect, failed)
    {
        if (effect->kind != EFFECT_ROUTINE)
            continue;
        lookup->encoding = effect->routine->encoding;
        on_routine(lookup, effect->routine->entry.key);
    }
}

static unsigned add_leads(struct catalog_lookup *lookup, struct buffer *sql)
{
    unsigned count = 0;
    TABLE_EACH(struct lead, lead, &lookup->leads)
    {
        if (lead->states == lead->asked_states)
            continue;
        lead->asked_states = lead->states;
        buffer_format(sql, "%s('%c', %u, name(", count++ ? ", " : "", lead->entry.key[0],
                      lead->states);
        literal_add(sql, lead->entry.key + 1, lead->encoding);
        buffer_add(sql, "::text))");
    }
    return count;
}

/* Most sessions call only built-ins, and a new backend answers this several times sooner. */
static bool ask_for_any_of_the_users(struct catalog_lookup *lookup, struct buffer *sql)
{
    const char *before =
        "SELECT FROM pg_catalog.pg_proc WHERE pg_catalog.oidne(pronamespace, '11') "
        "AND proname OPERATOR(pg_catalog.=) ANY (ARRAY[";
    TABLE_EACH(const struct lead, lead, &lookup->leads)
    {
        buffer_add(sql, before);
        literal_add(sql, lead->entry.key + 1, lead->encoding);
        before = ", ";
    }
    buffer_add(sql, "]::pg_catalog.name[])");
    lookup->rounds++;
    lookup->is_stopped = sql->failed;
    return !lookup->is_stopped;
}

bool catalog_lookup_ask(struct catalog_lookup *lookup, PGconn *conn, struct buffer *sql)
{
    bool has_sql_bodies = lookup->session->pq->PQserverVersion(conn) >= SQL_BODIES_SINCE;
    if (lookup->is_stopped || !lookup->leads.count)
        return false;
    if (lookup->aim == LOOKUP_STATE && !lookup->rounds)
        return ask_for_any_of_the_users(lookup, sql);
    /* The path is pinned, so none of the names below can be the user's. */
    buffer_add(sql, "SET LOCAL search_path = pg_catalog; SET LOCAL jit = off; "
                    "WITH l (role, states, name) AS (VALUES ");
    if (!add_leads(lookup, sql)) {
        buffer_clear(sql);
        return false;
    }
    buffer_add(sql, ") SELECT a, b, c, " HEX_OF_TEXT_OPEN "d" HEX_OF_TEXT_CLOSE " FROM (");
    buffer_format(sql, ROUTINE_DEFINITIONS,
                  has_sql_bodies ? "pg_get_function_sqlbody(p.oid)" : "''");
    buffer_add(sql, lookup->aim == LOOKUP_PROOF ? OTHER_DEFINITIONS : "");
    buffer_add(sql, ") definitions (a, b, c, d)");
    lookup->is_stopped = sql->failed || ++lookup->rounds > MOST_ROUNDS;
    return !lookup->is_stopped;
}

/* The session may have called it under another string style than this backend has. */
static void read_definition(struct catalog_lookup *lookup, PGconn *conn, const char *definition)
{
    struct sql_lexer lexer = dialect_lexer(lookup->session->pq, conn, definition);
    lexer.dialect.encoding = SQL_ENCODING_ASCII_SAFE; /* as every server encoding is */
    read_text(lookup, lexer);
    TABLE_EACH(const struct dialect, dialect, &lookup->session->dialects)
    {
        if (dialect->lexing.backslash_escapes != lexer.dialect.backslash_escapes) {
            lexer.dialect.backslash_escapes = dialect->lexing.backslash_escapes;
            read_text(lookup, lexer);
            return;
        }
    }
}

void catalog_lookup_take(struct catalog_lookup *lookup, PGconn *conn, const PGresult *answer)
{
    const struct libpq *pq = lookup->session->pq;
    const char *encoding = pq->PQparameterStatus(conn, "server_encoding");
    enum column telling = lookup->aim == LOOKUP_PROOF ? IS_VOLATILE : IS_OPAQUE;
    lookup->is_stopped |= pq->PQresultStatus(answer) != PGRES_TUPLES_OK || !encoding;
    lookup->is_stored = true;
    if (lookup->aim == LOOKUP_STATE && lookup->rounds == 1) {
        if (!lookup->is_stopped && !pq->PQntuples(answer))
            catalog_lookup_free(lookup);
        return;
    }
    for (int row = 0; !lookup->is_stopped && row < pq->PQntuples(answer); row++) {
        char *definition = literal_decode_hex(pq->PQgetvalue(answer, row, DEFINITION));
        lookup->states = (unsigned)strtoul(pq->PQgetvalue(answer, row, STATES), NULL, 10);
        lookup->encoding = pq->pg_encoding_to_char(pq->pg_char_to_encoding(encoding));
        if (!definition || result_is_true(pq, answer, row, telling))
            find(lookup, SQL_STATE_ANY);
        else
            read_definition(lookup, conn, definition);
        free(definition);
    }
}

void catalog_lookup_free(struct catalog_lookup *lookup)
{
    table_clear(&lookup->leads, free);
}

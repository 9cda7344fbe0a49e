#include "query/catalog_lookup.h"

#include "query/catalog_answers.h"
#include "query/catalog_past.h"
#include "query/catalog_query.h"
#include "query/catalog_shortcut.h"
#include "query/catalog_traces.h"
#include "query/definition.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROUNDS = 1000
};

void catalog_lookup_start(struct catalog_lookup *lookup, enum catalog_lookup_aim aim,
                          struct session *session)
{
    catalog_lookup_free(lookup);
    *lookup = (struct catalog_lookup){.aim = aim, .session = session};
}

static unsigned wanted_in_work(const struct catalog_lookup *lookup)
{
    if (lookup->aim == LOOKUP_PROOF)
        return SQL_STATE_ANY | FINDING_VOLATILE;
    return FINDING_IRREVOCABLE | (lookup->is_rerun ? STATE_BEYOND_ROLLBACK : 0);
}

static void read_work(struct catalog_lookup *lookup, PGconn *conn, const char *sql,
                      const struct dialect *dialect, unsigned wanted)
{
    const struct libpq *pq = lookup->session->pq;
    if (!sql) {
        lookup->is_stopped = true; /* it was too large to keep */
        return;
    }
    struct sql_lexer lexer = dialect_lexer(pq, conn, sql);
    if (dialect)
        lexer.dialect = dialect->lexing;
    lookup->encoding = dialect ? dialect->encoding : dialect_encoding(pq, conn);
    lookup->origin = lookup->source = NULL;
    lookup->wanted = wanted;
    walk_read_text(lookup, lexer);
}

void catalog_lookup_add_text(struct catalog_lookup *lookup, PGconn *conn, const char *sql,
                             const struct dialect *dialect)
{
    read_work(lookup, conn, sql, dialect, wanted_in_work(lookup));
}

void catalog_lookup_add_prepared(struct catalog_lookup *lookup, PGconn *conn,
                                 const struct prepared *prepared)
{
    catalog_lookup_add_text(lookup, conn, prepared->body, prepared->dialect);
}

static bool has_work(const struct catalog_lookup *lookup, const struct outline *outline)
{
    if (lookup->aim == LOOKUP_PROOF)
        return outline->kinds & KIND(SQL_READ) || outline->traits & (SQL_DECLARES | SQL_COPIES_OUT);
    return outline->kinds & ~(KINDS_SESSION | KINDS_CONTROL);
}

void catalog_lookup_add_request(struct catalog_lookup *lookup, PGconn *conn,
                                const struct request *request, const struct plan *plan)
{
    if (!has_work(lookup, &plan->outline))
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
        bool may_keep_number = entry->details && entry->kinds & KIND(SQL_WRITE);
        unsigned wanted = wanted_in_work(lookup) | SQL_STATE_TRANSACTION_LOCK |
                          (may_keep_number ? FINDING_LASTVAL : 0);
        if (entry->request->sql)
            read_work(lookup, conn, entry->request->sql, NULL, wanted);
        for (struct prepared **use = entry->uses; use && *use; use++)
            read_work(lookup, conn, (*use)->body, (*use)->dialect, wanted);
    }
}

/* Its variables may have them. */
static void add_row_types(struct catalog_lookup *lookup, const struct profile *profile)
{
    PROFILE_EACH(mention, &profile->mentions)
    {
        if (*mention == 'a' + SQL_MENTION_NAME)
            walk_follow_row_type(lookup, mention + 1);
    }
}

static void add_routine(struct catalog_lookup *lookup, const struct routine *routine,
                        unsigned of_use)
{
    const char *name = routine->entry.key;
    const struct profile *profile = routine->profile ? routine->profile : routine_profile(routine);
    unsigned open = routine->in_transaction ? STATE_BEYOND_ROLLBACK : 0;
    unsigned used = routine->in_transaction || routine->suspected & STATE_USED ? of_use : 0;
    unsigned finished = routine->suspected & STATE_OF_SESSION;
    unsigned accounted = routine->profile && !session_had_backslash_escapes(lookup->session)
                             ? finished & ~routine->owed
                             : 0;
    lookup->encoding = routine->encoding;
    lookup->source = name;
    lookup->wanted = STATE_OF_SESSION;
    walk_find(lookup, routine->left, routine->is_opaque ? REASON_OPAQUE_FUNCTION : REASON_NONE);
    lookup->wanted = accounted;
    walk_follow(lookup, LEAD_KNOWN_CALL, name, VERB_READ);
    walk_follow(lookup, LEAD_IMPLIED, "", VERB_READ);
    if (profile)
        add_row_types(lookup, profile);
    /* The catalog may no longer show what it was. */
    lookup->wanted = open | routine->owed;
    if (!profile && routine->must_exist)
        walk_follow(lookup, LEAD_SURE_CALL, name, VERB_READ);
    lookup->wanted |= used;
    if (profile)
        walk_find(lookup, profile->acquires, REASON_NONE);
    if (profile && (profile_has_fact(profile, PROFILE_SETTING, "synchronous_commit") ||
                    profile_has_fact(profile, PROFILE_LOCAL_SETTING, "synchronous_commit")))
        walk_find(lookup, FINDING_COMMIT_SETTING, REASON_NONE);
    lookup->wanted = open | used | (finished & ~accounted);
    walk_follow_call(lookup, name);
}

static void add_name(struct catalog_lookup *lookup, const struct name *name, unsigned of_use)
{
    /* The history has the commits of writes, and of routines that were called by name. */
    if (name_kind(name) != SQL_MENTION_NAME && name_kind(name) != SQL_MENTION_OPERATOR &&
        name_kind(name) != SQL_MENTION_FIELD)
        of_use &= ~(unsigned)FINDING_WRITE;
    lookup->encoding = name->encoding;
    lookup->wanted =
        (name->suspected & STATE_OF_SESSION) | (name->suspected & STATE_USED ? of_use : 0);
    if (name_must_exist(name))
        catalog_expect(lookup, name);
    else
        walk_follow_recorded(lookup, name_kind(name), name_text(name));
}

void catalog_lookup_add_session(struct catalog_lookup *lookup, unsigned of_use)
{
    lookup->origin = NULL;
    TABLE_EACH(const struct routine, routine, &lookup->session->routines.names)
    {
        add_routine(lookup, routine, of_use & ~(unsigned)FINDING_WRITE);
    }
    lookup->source = NULL;
    TABLE_EACH(const struct name, name, &lookup->session->names.table)
    {
        add_name(lookup, name, of_use);
    }
    lookup->source = "pg_catalog";
    lookup->wanted = STATE_OF_SESSION;
    if (lookup->first_xid && lookup->leads.count && !lookup->past.survey)
        walk_find(lookup, STATE_OF_SESSION, REASON_HIDDEN_STATE);
    lookup->source = NULL;
    lookup->wanted = lookup->first_xid && lookup->session->used ? SQL_STATE_SETTING : 0;
    walk_follow(lookup, LEAD_DEFAULTS, "", VERB_READ);
}

static void add_siblings_name(void *context, enum sql_mention kind, const char *name,
                              const char *encoding)
{
    struct catalog_lookup *lookup = context;
    lookup->encoding = encoding;
    walk_follow_recorded(lookup, kind, name);
}

void catalog_lookup_add_siblings(struct catalog_lookup *lookup, const struct footprint *footprint)
{
    lookup->origin = lookup->source = NULL;
    lookup->wanted = FINDING_SIBLING_LOCK;
    footprint_visit(footprint, add_siblings_name, lookup);
}

void catalog_lookup_add_handlers(struct catalog_lookup *lookup)
{
    lookup->origin = lookup->source = NULL;
    lookup->wanted = FINDING_HANDLER;
    walk_follow(lookup, LEAD_HANDLERS, "", VERB_READ);
}

/* No description shows that DDL had the server read its date anew, under later settings. */
static bool may_have_other_date(const struct prepared_set *set, const struct prepared *prepared)
{
    return *prepared->entry.key && prepared_has_outlived_date_settings(set, prepared);
}

static void visit_undescribed(struct catalog_lookup *lookup, PGconn *conn,
                              struct prepared *prepared)
{
    if (!prepared || !prepared->body ||
        (prepared->types && !may_have_other_date(&lookup->session->prepared, prepared)))
        return;
    if (lookup->has_retyped)
        prepared->is_unrepeatable = true;
    else
        read_work(lookup, conn, prepared->body, prepared->dialect, FINDING_RETYPED);
}

/* It runs again at the end, if there is anything to mark. */
void catalog_lookup_add_undescribed(struct catalog_lookup *lookup, PGconn *conn)
{
    const struct prepared_set *set = &lookup->session->prepared;
    if (!lookup->first_xid)
        return;
    visit_undescribed(lookup, conn, set->unnamed);
    TABLE_EACH(struct prepared, prepared, &set->named)
    {
        visit_undescribed(lookup, conn, prepared);
    }
}

static void add_call(struct catalog_lookup *lookup, const struct routine *routine)
{
    lookup->encoding = routine->encoding;
    walk_follow_call(lookup, routine->entry.key);
}

void catalog_lookup_add_rerun(struct catalog_lookup *lookup, const struct plan *failed)
{
    lookup->is_rerun = true;
    lookup->origin = lookup->source = NULL;
    lookup->wanted = wanted_in_work(lookup) | SQL_STATE_TRANSACTION_LOCK;
    TABLE_EACH(const struct routine, routine, &lookup->session->routines.names)
    {
        if (routine->in_transaction)
            add_call(lookup, routine);
    }
    lookup->wanted = wanted_in_work(lookup);
    PLAN_EACH(effect, failed)
    {
        if (effect->kind == EFFECT_ROUTINE)
            add_call(lookup, effect->routine);
    }
}

static bool has_news(const struct lead *lead)
{
    return memcmp(lead->wanted, lead->asked, sizeof lead->wanted) != 0;
}

static bool is_covered_by(const struct lead *lead, const struct lead *wider)
{
    for (int place = 0; wider && place < VERB_COUNT; place++)
        if (lead->wanted[place] & ~wider->wanted[place])
            return false;
    return wider;
}

/* Functions have a query of their own, which waits until the others have found them all. Returns
 * whether any lead is due. */
static bool choose_leads(struct catalog_lookup *lookup, bool functions)
{
    const struct lead *every_name = walk_lead(lookup, LEAD_EVERY_NAME, "");
    bool has_any = false;
    lookup->due_pattern = NULL;
    TABLE_EACH(struct lead, lead, &lookup->leads)
    {
        char kind = lead->entry.key[0];
        lead->is_due = has_news(lead) && (kind == LEAD_FUNCTION) == functions &&
                       !(kind == LEAD_PATTERN && lookup->due_pattern) &&
                       !(kind == LEAD_NAME && is_covered_by(lead, every_name)) &&
                       !catalog_lead_is_empty(lookup, lead);
        if (!lead->is_due)
            continue;
        memcpy(lead->asked, lead->wanted, sizeof lead->asked);
        if (kind == LEAD_PATTERN)
            lookup->due_pattern = lead;
        has_any = true;
    }
    lookup->asks_for_functions = functions;
    return has_any;
}

static void ask_for_functions(const struct catalog_lookup *lookup, int version, struct buffer *sql)
{
    const char *before = " WHERE p.oid = ANY ((SELECT '{";
    definition_add_query(sql, "p.oid", version, lookup->first_xid);
    TABLE_EACH(const struct lead, lead, &lookup->leads)
    {
        if (!lead->is_due)
            continue;
        buffer_add(sql, before);
        buffer_add(sql, lead->entry.key + 1);
        before = ",";
    }
    buffer_add(sql, "}'::oid[])::oid[])");
}

static bool converts_text(const struct libpq *pq, PGconn *conn)
{
    const char *server = pq->PQparameterStatus(conn, "server_encoding");
    return server && strcmp(server, dialect_encoding(pq, conn)) != 0;
}

bool catalog_lookup_ask(struct catalog_lookup *lookup, PGconn *conn, struct buffer *sql)
{
    catalog_follow_past(lookup, conn);
    if (lookup->is_stopped || !(choose_leads(lookup, false) || choose_leads(lookup, true))) {
        lookup->is_stopped |= lookup->found != 0;
        if (lookup->has_retyped)
            catalog_lookup_add_undescribed(lookup, conn);
        return false;
    }
    const struct libpq *pq = lookup->session->pq;
    /* The path is pinned, so none of the names in the query can be the user's. */
    buffer_add(sql, "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off; ");
    /* The client's encoding may lack a character of some name. */
    if (converts_text(pq, conn))
        buffer_add(sql, "SET LOCAL client_encoding = SQL_ASCII; ");
    if (lookup->asks_for_functions)
        ask_for_functions(lookup, pq->PQserverVersion(conn), sql);
    else
        catalog_query_add(sql, &lookup->leads, lookup->aim == LOOKUP_PROOF,
                          pq->PQserverVersion(conn), lookup->first_xid, lookup->xids);
    lookup->is_stopped = sql->failed || ++lookup->rounds > MOST_ROUNDS;
    return !lookup->is_stopped;
}

void catalog_lookup_take(struct catalog_lookup *lookup, PGconn *conn, const PGresult *answer)
{
    if (lookup->session->pq->PQresultStatus(answer) != PGRES_TUPLES_OK) {
        lookup->is_stopped = true;
        lookup->culprit = lookup->culprit ? lookup->culprit : strdup("pg_catalog");
    } else if (lookup->asks_for_functions) {
        catalog_take_functions(lookup, conn, answer);
    } else {
        catalog_take_objects(lookup, answer);
    }
}

void catalog_lookup_free(struct catalog_lookup *lookup)
{
    table_clear(&lookup->leads, free);
    table_clear(&lookup->origins, free);
    buffer_free(&lookup->suspects);
    free(lookup->culprit);
    lookup->culprit = NULL;
}

#include "query/catalog_answers.h"

#include "base/list.h"
#include "query/catalog_traces.h"
#include "query/definition.h"
#include "query/volatility.h"
#include "session/literal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct found_row {
    struct lead *lead;
    enum object_form form;
    unsigned fires;
    unsigned does;
    const char *text;
};

static void follow_part(struct catalog_lookup *lookup, bool has_part, enum lead_kind kind,
                        unsigned long relation, unsigned verbs)
{
    if (has_part)
        walk_follow_oid(lookup, kind, relation, verbs);
}

static void take_relation(struct catalog_lookup *lookup, const struct found_row *object,
                          unsigned verb)
{
    const char *flags = object->text;
    char *rest;
    unsigned long oid = strtoul(flags + RELATION_FLAG_COUNT, &rest, 10);
    unsigned long row_type = strtoul(rest, &rest, 10);
    bool has_checks = strtoul(rest, &rest, 10);
    char kind = flags[RELATION_KIND];
    if (kind == 'i' || kind == 'I')
        return;
    walk_through(lookup, rest + 1);
    follow_part(lookup, lookup->wanted & FINDING_RETYPED, LEAD_RETYPED, oid, VERB_READ);
    lookup->wanted &= ~(unsigned)FINDING_RETYPED;
    if (kind == 'f')
        walk_find(lookup, FINDING_IRREVOCABLE | FINDING_VOLATILE, REASON_NONE);
    if (flags[RELATION_PERSISTENCE] == 'u')
        walk_find(lookup, FINDING_UNLOGGED, REASON_NONE);
    follow_part(lookup, flags[RELATION_HAS_TRIGGERS] == 't', LEAD_TRIGGERS, oid,
                verb & VERBS_WRITING);
    catalog_trace_relation(lookup, object->lead, flags, (uint32_t)oid, verb);
    /* A materialized view runs its query only when it is refreshed. */
    follow_part(lookup, flags[RELATION_HAS_RULES] == 't', LEAD_RULES, oid,
                verb & (kind == 'm'   ? VERB_DEFINE
                        : kind == 'v' ? VERBS_ANY
                                      : VERBS_WRITING));
    follow_part(lookup, flags[RELATION_HAS_POLICIES] == 't', LEAD_POLICIES, oid, verb);
    follow_part(lookup, flags[RELATION_HAS_CHILDREN] == 't', LEAD_CHILDREN, oid, verb);
    follow_part(lookup, has_checks, LEAD_CHECKS, oid, verb & VERBS_STORING);
    follow_part(lookup, flags[RELATION_HAS_INDEXES] == 't', LEAD_INDEXES, oid,
                verb & VERBS_STORING);
    walk_follow_oid(lookup, LEAD_COLUMNS, oid, lookup->has_casts ? verb : verb & VERBS_STORING);
    follow_part(lookup, lookup->wanted & FINDING_UNLOGGED, LEAD_SEQUENCES, oid,
                verb & VERBS_STORING);
    follow_part(lookup, lookup->has_casts || kind == 'c', LEAD_TYPE, row_type, VERB_READ);
}

/* A call that relied on an older profile may have run any version in between. */
static bool is_accounted_for(struct catalog_lookup *lookup, const struct lead *lead,
                             const char *fingerprint, bool is_recent)
{
    if (lead->entry.key[0] != LEAD_KNOWN_CALL)
        return false;
    const struct routine *routine =
        table_find(&lookup->session->routines.names, lead->entry.key + 1);
    if (profile_has_fact(routine->profile, PROFILE_FINGERPRINT, fingerprint))
        return true;
    PROFILE_EACH(fact, &routine->profile->facts)
    {
        if (!is_recent && *fact == PROFILE_FINGERPRINT &&
            fingerprints_share_code(fact + 1, fingerprint))
            return true;
    }
    profile_expire(routine->profile);
    lookup->source = routine->entry.key;
    if (is_recent && routine->ran_unchecked &&
        !names_have(&lookup->session->names, SQL_MENTION_REDEFINED, routine->entry.key))
        walk_find_lost_code(lookup);
    return false;
}

static void take_routine(struct catalog_lookup *lookup, const struct found_row *object)
{
    char fingerprint[FINGERPRINT_SIZE] = "";
    const char *start = object->text + 1;
    size_t length = strcspn(start, " ");
    memcpy(fingerprint, start, length < sizeof fingerprint ? length : 0);
    lookup->has_retyped |= lookup->wanted & FINDING_RETYPED && *object->text == 't';
    lookup->wanted &= ~(unsigned)FINDING_RETYPED;
    lookup->code_xid = object->lead->first_caller;
    if (!is_accounted_for(lookup, object->lead, fingerprint, *object->text == 't'))
        walk_follow_oid(lookup, LEAD_FUNCTION, strtoul(start, NULL, 10), VERB_READ);
    lookup->code_xid = 0;
    walk_through(lookup, object->lead->entry.key + 1);
    walk_read_tree(lookup, start + length, VERB_READ);
}

static void take_built_in(struct catalog_lookup *lookup, const struct found_row *object)
{
    const char *name = object->text + 1;
    bool is_in_tree = object->lead->entry.key[0] == LEAD_BUILT_IN;
    if (!lookup->source)
        lookup->source = name;
    if (*object->text == 'v' && !list_has(HARMLESS_VOLATILE_FUNCTIONS, name))
        walk_find(lookup, FINDING_VOLATILE, REASON_NONE);
    if (is_in_tree)
        walk_read_built_in(lookup, name);
}

static void take_tree(struct catalog_lookup *lookup, const struct found_row *object, unsigned verb)
{
    const char *key = object->lead->entry.key;
    if (key[0] == LEAD_EVENTS || key[0] == LEAD_IMPLIED || key[0] == LEAD_IMPLIED_OPERATORS)
        walk_through(lookup, key[0] == LEAD_EVENTS ? "an event trigger" : "a cast or operator");
    else if (key[0] == LEAD_EVERY_NAME)
        walk_through(lookup, "a computed name");
    else if (key[0] == LEAD_NAME || key[0] == LEAD_OPERATOR || key[0] == LEAD_PATTERN ||
             key[0] == LEAD_ROW_TYPE)
        walk_through(lookup, key + 1);
    lookup->wanted &= ~(unsigned)FINDING_RETYPED;
    /* It is a call, which the history has, and no column. */
    if (key[0] == LEAD_NAME && table_find(&lookup->session->routines.names, key + 1))
        lookup->wanted &= ~(unsigned)FINDING_WRITE;
    walk_read_tree(lookup, object->text, object->does ? object->does : verb);
}

/* A policy that the session made may be the first. */
static void take_redefinition(struct catalog_lookup *lookup, const struct lead *lead, uint32_t xid)
{
    if (lead->entry.key[0] != LEAD_POLICIES)
        catalog_trace_replacement(lookup, TALLIED_RULE, xid);
    else if (!lead->origin ||
             !names_have(&lookup->session->names, SQL_MENTION_DEFINED, lead->origin))
        catalog_trace_replacement(lookup, TALLIED_POLICY, xid);
}

void catalog_take_default(struct catalog_lookup *lookup, const char *name)
{
    const struct setting *own = table_find(&lookup->session->settings.committed, name);
    lookup->source = name;
    if (!own || !own->text)
        walk_find(lookup, SQL_STATE_SETTING, REASON_RESTORE_FAILED);
}

static bool takes_row(const char *argument_types)
{
    char first[16];
    unsigned long type = strtoul(argument_types, NULL, 10);
    (void)snprintf(first, sizeof first, "%" PRIu32, (uint32_t)type);
    return type >= FIRST_USER_OID || list_has(ANY_ROW_TYPES, first);
}

static void take_object(struct catalog_lookup *lookup, const struct found_row *object)
{
    object->lead->is_answered = true;
    lookup->has_retyped |= object->form == FORM_RETYPED;
    if (object->form == FORM_VERSION)
        object->lead->version = (uint32_t)strtoul(object->text, NULL, 10);
    for (int place = 0; place < VERB_COUNT; place++) {
        unsigned verb = 1U << place;
        lookup->wanted = object->lead->asked[place];
        lookup->origin = lookup->source = object->lead->origin;
        if (!lookup->wanted || (object->fires && !(object->fires & verb)))
            continue;
        if (object->form == FORM_RELATION)
            take_relation(lookup, object, verb);
        else if (object->form == FORM_ROUTINE)
            take_routine(lookup, object);
        else if (object->form == FORM_BUILT_IN)
            take_built_in(lookup, object);
        else if (object->form == FORM_TREE ||
                 (object->form == FORM_FUNCTION && takes_row(object->text)))
            take_tree(lookup, object, verb);
        else if (object->form == FORM_SOME)
            walk_follow(lookup, (enum lead_kind)(*object->text), "", verb);
        else if (object->form == FORM_REDEFINED)
            take_redefinition(lookup, object->lead, (uint32_t)strtoul(object->text, NULL, 10));
        else if (object->form == FORM_LOST_TRIGGER)
            walk_follow_for(lookup, STATE_OF_SESSION, LEAD_SPARE_TRIGGERS, "", VERB_READ);
        else if (object->form == FORM_LOST_CODE)
            catalog_find_unseen(lookup);
        else if (object->form == FORM_ALTERED)
            catalog_trace_alteration(lookup, (uint32_t)strtoul(object->text, NULL, 10));
        else if (object->form == FORM_DEFAULT)
            catalog_take_default(lookup, object->text);
    }
}

/* A name comes back in other bytes if it was sent in another encoding than the server's, or was cut
 * short. It then counts for each that it may be. */
static void take_for_names_beyond_ascii(struct catalog_lookup *lookup, struct found_row *object,
                                        char kind)
{
    TABLE_EACH(struct lead, lead, &lookup->leads)
    {
        const char *key = lead->entry.key;
        object->lead = lead;
        if (lead->is_due && key[0] == kind && !literal_is_portable(key, strlen(key)))
            take_object(lookup, object);
    }
}

static bool must_be_answered(char kind)
{
    return kind == LEAD_SURE_CALL || kind == LEAD_SURE_RELATION || kind == LEAD_SURE_TYPE ||
           kind == LEAD_SURE_TABLE || kind == LEAD_OWN_PART;
}

/* It has been renamed or dropped since it ran, and nobody can say what it did. */
static void find_vanished(struct catalog_lookup *lookup)
{
    TABLE_EACH(const struct lead, lead, &lookup->leads)
    {
        char kind = lead->entry.key[0];
        if (!lead->is_due || lead->is_answered || !must_be_answered(kind))
            continue;
        lookup->wanted = lead->asked[0];
        lookup->source = kind == LEAD_SURE_TABLE ? lead->origin : lead->entry.key + 1;
        if (kind == LEAD_SURE_CALL)
            walk_find(lookup, STATE_OF_SESSION, REASON_ROUTINE_STATE);
        else
            catalog_find_unseen(lookup);
    }
}

void catalog_take_objects(struct catalog_lookup *lookup, const PGresult *answer)
{
    const struct libpq *pq = lookup->session->pq;
    int rows = pq->PQntuples(answer);
    for (int row = 0; row < rows; row++)
        lookup->has_casts |= *pq->PQgetvalue(answer, row, OBJECT_FORM) == FORM_CAST &&
                             strcmp(pq->PQgetvalue(answer, row, OBJECT_TEXT), ":funcid 0") != 0;
    for (int row = 0; row < rows && !lookup->is_stopped; row++) {
        char kind = *pq->PQgetvalue(answer, row, OBJECT_LEAD_KIND);
        struct found_row object = {
            .lead =
                walk_lead(lookup, (enum lead_kind)kind, pq->PQgetvalue(answer, row, OBJECT_LEAD)),
            .form = (enum object_form)(*pq->PQgetvalue(answer, row, OBJECT_FORM)),
            .fires = (unsigned)strtoul(pq->PQgetvalue(answer, row, OBJECT_FIRES), NULL, 10),
            .does = (unsigned)strtoul(pq->PQgetvalue(answer, row, OBJECT_DOES), NULL, 10),
            .text = pq->PQgetvalue(answer, row, OBJECT_TEXT),
        };
        if (kind == LEAD_PATTERN)
            object.lead = lookup->due_pattern;
        if (object.lead && object.lead->is_due)
            take_object(lookup, &object);
        else
            take_for_names_beyond_ascii(lookup, &object, kind);
    }
    find_vanished(lookup);
}

/* The session may have called it under another string style than this backend has. */
void catalog_read_body(struct catalog_lookup *lookup, PGconn *conn, const char *body)
{
    struct sql_lexer lexer = dialect_lexer(lookup->session->pq, conn, body);
    lexer.dialect.encoding = SQL_ENCODING_ASCII_SAFE; /* as every server encoding is */
    walk_read_text(lookup, lexer);
    TABLE_EACH(const struct dialect, dialect, &lookup->session->dialects)
    {
        if (dialect->lexing.backslash_escapes != lexer.dialect.backslash_escapes &&
            strchr(body, '\\')) {
            lexer.dialect.backslash_escapes = dialect->lexing.backslash_escapes;
            walk_read_text(lookup, lexer);
            return;
        }
    }
}

/* Whether the session may have run an earlier definition, of which no profile tells. */
static bool was_replaced(const struct definition *definition, const struct lead *lead)
{
    return lead->origin && !*definition->extension &&
           (xid_precedes(definition->first_dependent, definition->defined_by) ||
            xid_precedes(lead->first_caller, definition->defined_by));
}

static void take_function(struct catalog_lookup *lookup, PGconn *conn,
                          const struct definition *definition)
{
    struct lead *lead = walk_lead(lookup, LEAD_FUNCTION, definition->key);
    lead->is_answered = true;
    lead->version = definition->defined_by ? fingerprint_version(definition->fingerprint) : 0;
    lookup->wanted = lead->asked[0];
    lookup->origin = lead->origin;
    lookup->source = definition->name;
    lookup->encoding = definition->encoding;
    lookup->is_vouched_for = definition_is_vouched_for(definition);
    if (lookup->is_vouched_for && lookup->aim == LOOKUP_STATE)
        lookup->wanted &= ~(unsigned)(SQL_STATE_ANY | FINDING_HANDLER | FINDING_CAUGHT_DRAW);
    if (definition->is_volatile)
        walk_find(lookup, FINDING_VOLATILE, REASON_NONE);
    if (definition_is_irrevocable(definition))
        walk_find(lookup, FINDING_IRREVOCABLE, REASON_NONE);
    /* Counted as a library's state, it outlasts DISCARD ALL and does not fail a PQreset. */
    if (definition_is_opaque(definition))
        walk_find(lookup,
                  FINDING_VOLATILE |
                      (lookup->is_vouched_for ? 0 : SQL_STATE_LIBRARY | FINDING_IRREVOCABLE),
                  REASON_OPAQUE_FUNCTION);
    if (was_replaced(definition, lead) && lookup->aim == LOOKUP_STATE)
        catalog_trace_replacement(lookup, TALLIED_ROUTINE_VERSION, definition->defined_by);
    lookup->code_xid =
        definition->defined_by ? definition->defined_by : walk_before_session(lookup);
    lookup->parameters = definition->parameters;
    catalog_read_body(lookup, conn, definition->sql);
    lookup->parameters = NULL;
    if (lookup->aim == LOOKUP_STATE && *definition->clauses)
        catalog_read_body(lookup, conn, definition->clauses);
    lookup->is_vouched_for = false;
    lookup->code_xid = 0;
}

void catalog_take_functions(struct catalog_lookup *lookup, PGconn *conn, const PGresult *answer)
{
    const struct libpq *pq = lookup->session->pq;
    for (int row = 0; !lookup->is_stopped && row < pq->PQntuples(answer); row++) {
        struct definition definition;
        if (definition_read(&definition, pq, answer, row))
            take_function(lookup, conn, &definition);
        else
            lookup->is_stopped = true;
        definition_free(&definition);
    }
}

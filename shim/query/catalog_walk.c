#include "query/catalog_walk.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEY_SIZE = 1 + SQL_NAME_SIZE,
    OID_SIZE = 24,
};

static enum reason reason_for(const struct catalog_lookup *lookup, unsigned found,
                              enum reason of_state)
{
    if (found & STATE_OF_SESSION)
        return of_state ? of_state : lookup->origin ? REASON_HIDDEN_STATE : REASON_ROUTINE_STATE;
    /* A write behind a read was not counted, and a cursor that is opened again would see it. */
    if (found & (FINDING_CURSOR_USE | FINDING_WRITE) && lookup->wanted & FINDING_CURSOR_USE)
        return REASON_HELD_CURSOR;
    if (found & FINDING_CAUGHT_DRAW)
        return REASON_SEQUENCE_STATE;
    if (found & FINDING_SIBLING_LOCK)
        return REASON_SIBLING_LOCK;
    if (found & FINDING_UNLOGGED)
        return REASON_UNLOGGED_TABLE;
    if (found & (FINDING_COMMIT_SETTING | FINDING_WRITE))
        return REASON_LOST_COMMIT;
    if (found & FINDING_IRREVOCABLE)
        return of_state ? of_state : REASON_IRREVOCABLE;
    if (found == FINDING_LASTVAL)
        return REASON_GENERATED_VALUE;
    return found & SQL_STATE_TRANSACTION_LOCK ? REASON_REPLAY_LOCK : REASON_UNPROVEN_READ;
}

/* A cause that a variable would lift is kept, but the walk goes on for one that none would. */
void walk_find(struct catalog_lookup *lookup, unsigned findings, enum reason reason)
{
    findings &= lookup->wanted;
    if (lookup->is_stopped || !findings)
        return;
    reason = reason_for(lookup, findings, reason);
    lookup->is_stopped = lookup->aim == LOOKUP_PROOF || !reason_variable(reason);
    if (lookup->found && !lookup->is_stopped)
        return;
    lookup->found = findings;
    lookup->reason = reason;
    free(lookup->culprit);
    lookup->culprit = lookup->source ? strdup(lookup->source) : NULL;
}

void walk_need_memory(struct catalog_lookup *lookup, bool had_memory)
{
    if (!had_memory && !lookup->is_stopped) {
        lookup->is_stopped = true;
        lookup->reason = REASON_OUT_OF_MEMORY;
    }
}

void walk_find_unknown(struct catalog_lookup *lookup, enum reason reason)
{
    unsigned doubts = SQL_STATE_ANY | FINDING_IRREVOCABLE | FINDING_COMMIT_SETTING;
    walk_find(lookup, FINDING_VOLATILE | (lookup->is_vouched_for ? 0 : doubts), reason);
    walk_follow(lookup, LEAD_EVERY_NAME, "", VERBS_ANY);
}

void walk_find_lost_code(struct catalog_lookup *lookup)
{
    walk_find(lookup, STATE_OF_SESSION & ~SQL_STATE_LIBRARY, REASON_NONE);
}

void walk_through(struct catalog_lookup *lookup, const char *object)
{
    struct entry *kept = table_obtain(&lookup->origins, object, sizeof *kept);
    walk_need_memory(lookup, kept);
    lookup->origin = lookup->source = kept ? kept->key : NULL;
}

static const char *write_key(char key[KEY_SIZE], enum lead_kind kind, const char *text)
{
    key[0] = (char)kind;
    *(char *)mempcpy(key + 1, text, strnlen(text, SQL_NAME_SIZE - 1)) = '\0';
    return key;
}

struct lead *walk_lead(const struct catalog_lookup *lookup, enum lead_kind kind, const char *text)
{
    char key[KEY_SIZE];
    return table_find(&lookup->leads, write_key(key, kind, text));
}

void walk_follow(struct catalog_lookup *lookup, enum lead_kind kind, const char *text,
                 unsigned verbs)
{
    char key[KEY_SIZE];
    if (!lookup->wanted || !verbs)
        return;
    struct lead *lead = table_obtain(&lookup->leads, write_key(key, kind, text), sizeof *lead);
    walk_need_memory(lookup, lead);
    if (!lead)
        return;
    lead->encoding = lookup->encoding;
    if (!lead->first_caller || xid_precedes(lookup->code_xid, lead->first_caller))
        lead->first_caller = lookup->code_xid;
    lead->has_grown |= !lead->origin && lookup->origin;
    if (!lead->origin)
        lead->origin = lookup->origin;
    for (int verb = 0; verb < VERB_COUNT; verb++) {
        unsigned wanted = verbs & 1U << verb ? lookup->wanted : 0;
        lead->has_grown |= (wanted & ~lead->wanted[verb]) != 0;
        lead->wanted[verb] |= wanted;
    }
    if (kind == LEAD_EVERY_NAME)
        walk_follow_for(lookup, FINDING_UNLOGGED, LEAD_ANY_UNLOGGED, "", VERB_READ);
}

static const char *write_oid(char digits[OID_SIZE], unsigned long oid)
{
    char *first = digits + OID_SIZE - 1;
    for (*first = '\0'; oid; oid /= 10)
        *--first = (char)('0' + oid % 10);
    return first;
}

struct lead *walk_lead_of_oid(const struct catalog_lookup *lookup, enum lead_kind kind,
                              unsigned long oid)
{
    char digits[OID_SIZE];
    return walk_lead(lookup, kind, write_oid(digits, oid));
}

void walk_follow_oid(struct catalog_lookup *lookup, enum lead_kind kind, unsigned long oid,
                     unsigned verbs)
{
    char digits[OID_SIZE];
    if (kind == LEAD_FUNCTION && oid < FIRST_USER_OID)
        kind = LEAD_BUILT_IN;
    if (oid && (kind != LEAD_TYPE || oid >= FIRST_USER_OID))
        walk_follow(lookup, kind, write_oid(digits, oid), verbs);
}

void walk_follow_for(struct catalog_lookup *lookup, unsigned findings, enum lead_kind kind,
                     const char *text, unsigned verbs)
{
    unsigned wanted = lookup->wanted;
    lookup->wanted &= findings;
    walk_follow(lookup, kind, text, verbs);
    lookup->wanted = wanted;
}

void walk_follow_row_type(struct catalog_lookup *lookup, const char *name)
{
    if (lookup->past.survey && lookup->past.survey->has_code_in_types)
        walk_follow_for(lookup, STATE_OF_SESSION, LEAD_ROW_TYPE, name, VERB_READ);
}

static void note_call(struct catalog_lookup *lookup, const char *name)
{
    /* In a rerun these would tell of numbers that the first run drew. */
    if (strcmp(name, "currval") == 0 || strcmp(name, "lastval") == 0)
        walk_find(lookup, FINDING_CAUGHT_DRAW | (lookup->is_rerun ? SQL_STATE_ANY : 0),
                  REASON_SEQUENCE_STATE);
    if (strcmp(name, "lastval") == 0)
        walk_find(lookup, FINDING_LASTVAL, REASON_NONE);
    if (strcmp(name, "cursor_to_xml") == 0)
        walk_find(lookup, FINDING_CURSOR_USE, REASON_NONE);
    if (lookup->source && (strcmp(name, "nextval") == 0 || strcmp(name, "setval") == 0)) {
        /* Only a library's state is still looked for after DISCARD ALL, which ends currval too. */
        if (lookup->wanted & STATE_OF_SESSION & ~SQL_STATE_LIBRARY)
            lookup->session->may_have_currval = true;
        walk_find(lookup, FINDING_WRITE, REASON_NONE);
    }
}

void walk_follow_call(struct catalog_lookup *lookup, const char *name)
{
    note_call(lookup, name);
    walk_follow(lookup, LEAD_IMPLIED, "", VERB_READ);
    walk_follow(lookup, LEAD_CALL, name, VERB_READ);
}

/* A name that is nothing now matters only if something of its kind came and went. */
static void follow_likely(struct catalog_lookup *lookup, enum sql_mention kind, const char *name)
{
    bool is_type = kind == SQL_MENTION_LIKELY_TYPE;
    if (is_type)
        walk_follow_row_type(lookup, name);
    if (lookup->gaps.unseen & TALLIED(is_type ? TALLIED_CONSTRAINT : TALLIED_RULE) &&
        !strstr(name, SQL_HOLE) && !catalog_past_has_relation(&lookup->past, name))
        walk_follow_for(lookup, STATE_OF_SESSION, is_type ? LEAD_SURE_TYPE : LEAD_SURE_RELATION,
                        name, VERB_READ);
}

/* The session's own definition may have been rolled back, which no tally would show in time. */
static void follow_stored_call(struct catalog_lookup *lookup, const char *name)
{
    unsigned wanted = lookup->wanted;
    const char *source = lookup->source;
    lookup->wanted &= STATE_OF_SESSION;
    lookup->source = name;
    walk_read_built_in(lookup, name);
    walk_follow(lookup, LEAD_CALL, name, VERB_READ);
    if (names_have(&lookup->session->names, SQL_MENTION_REDEFINED, name))
        walk_follow(lookup, LEAD_SURE_CALL, name, VERB_READ);
    lookup->wanted = wanted;
    lookup->source = source;
}

void walk_follow_mention(struct catalog_lookup *lookup, enum sql_mention kind, const char *name)
{
    static const unsigned char verbs[] = {
        [SQL_MENTION_NAME] = VERB_READ,
        [SQL_MENTION_INSERTED] = VERB_INSERT,
        [SQL_MENTION_UPDATED] = VERB_UPDATE,
        [SQL_MENTION_DELETED] = VERB_DELETE,
        [SQL_MENTION_MERGED] = VERB_INSERT | VERB_UPDATE | VERB_DELETE,
        [SQL_MENTION_TRUNCATED] = VERB_TRUNCATE,
        [SQL_MENTION_DEFINED] = VERB_DEFINE,
    };
    bool has_hole = strstr(name, SQL_HOLE);
    if (kind == SQL_MENTION_SEQUENCE)
        walk_follow_for(lookup, FINDING_UNLOGGED, has_hole ? LEAD_ANY_SEQUENCE : LEAD_NAME,
                        has_hole ? "" : name, VERB_READ);
    walk_follow(lookup, LEAD_IMPLIED, "", VERB_READ);
    if (kind < sizeof verbs && lookup->first_xid && !lookup->source)
        walk_follow_for(lookup, STATE_OF_SESSION | FINDING_UNLOGGED, LEAD_RENAMED, "", verbs[kind]);
    if (kind < sizeof verbs && verbs[kind] &&
        (strcmp(name, SQL_HOLE) == 0 || strcmp(name, SQL_RAW_HOLE) == 0))
        walk_follow(lookup, LEAD_EVERY_NAME, "", verbs[kind]);
    else if (kind < sizeof verbs && verbs[kind])
        walk_follow(lookup, has_hole ? LEAD_PATTERN : LEAD_NAME, name, verbs[kind]);
    else if (kind == SQL_MENTION_LIKELY_RELATION || kind == SQL_MENTION_LIKELY_TYPE)
        follow_likely(lookup, kind, name);
    else if (kind == SQL_MENTION_STORED_CALL && !has_hole && lookup->aim == LOOKUP_STATE)
        follow_stored_call(lookup, name);
    else if (kind == SQL_MENTION_EVENT)
        walk_follow(lookup, LEAD_EVENTS, "", VERB_READ);
    else if (kind == SQL_MENTION_FIELD && !has_hole)
        walk_follow(lookup, LEAD_CALL, name, VERB_READ);
    else if (kind == SQL_MENTION_OPERATOR && !has_hole)
        walk_follow(lookup, LEAD_OPERATOR, name, VERB_READ);
    else if (kind == SQL_MENTION_OPERATOR)
        walk_find_unknown(lookup, REASON_LIMIT_REACHED);
}

void walk_follow_recorded(struct catalog_lookup *lookup, enum sql_mention kind, const char *name)
{
    if (kind != SQL_MENTION_CALLED && kind != SQL_MENTION_TYPE)
        walk_follow_mention(lookup, kind, name);
    else if (strcmp(name, SQL_HOLE) == 0)
        walk_find_unknown(lookup, REASON_LIMIT_REACHED);
    else
        walk_follow_oid(lookup, kind == SQL_MENTION_TYPE ? LEAD_TYPE : LEAD_FUNCTION,
                        strtoul(name, NULL, 10), VERB_READ);
}

static void on_routine(void *context, const char *name)
{
    walk_follow_call(context, name);
}

static void on_mention(void *context, enum sql_mention kind, const char *name)
{
    walk_follow_mention(context, kind, name);
}

static void on_setting(void *context, const struct sql_setting *setting)
{
    struct catalog_lookup *lookup = context;
    /* In the program's own text it is tracked as a SET. */
    if (!lookup->source)
        return;
    if (!setting->local || lookup->aim == LOOKUP_PROOF)
        walk_find(lookup, SQL_STATE_SETTING, REASON_NONE);
    if (strcmp(setting->name, "synchronous_commit") == 0)
        walk_find(lookup, FINDING_COMMIT_SETTING, REASON_NONE);
    /* The name stays when its value is gone. */
    if (!lookup->is_stopped && lookup->wanted & STATE_OF_SESSION && strchr(setting->name, '.'))
        walk_need_memory(
            lookup, settings_name(&lookup->session->settings, setting->name, lookup->encoding));
}

static void judge(struct catalog_lookup *lookup, const struct sql_statement *summary)
{
    bool is_proof = lookup->aim == LOOKUP_PROOF;
    unsigned states = summary->acquires | (is_proof || lookup->is_rerun ? summary->releases : 0);
    if (summary->traits & SQL_CREATES && lookup->session->may_search_temp)
        states |= SQL_STATE_TEMP;
    if (summary->traits & (SQL_DECLARES_READ | SQL_USES_CURSOR))
        states &= ~(unsigned)SQL_STATE_CURSOR;
    /* What the program's own text does to the session is on record. */
    if (lookup->source || is_proof)
        walk_find(lookup, states, REASON_NONE);
    if (lookup->source && summary->acquires & SQL_STATE_LOCK)
        walk_find(lookup, FINDING_SIBLING_LOCK, REASON_NONE);
    if (summary->traits & SQL_IRREVOCABLE)
        walk_find(lookup, FINDING_IRREVOCABLE, REASON_NONE);
    if (summary->traits & SQL_BODY_USES_CURSOR)
        walk_find(lookup, FINDING_CURSOR_USE, REASON_NONE);
    if (summary->traits & SQL_DYNAMIC)
        walk_find(lookup, FINDING_VOLATILE, REASON_NONE);
    if (summary->traits & (SQL_UNREADABLE | SQL_COMPUTED))
        walk_find_unknown(lookup, REASON_NONE);
}

/* No proven read makes a setting, whatever its name. */
static void on_stored_mention(void *context, enum sql_mention kind, const char *name)
{
    if (strcmp(name, "set_config") == 0)
        walk_find(context, FINDING_VOLATILE, REASON_NONE);
    if (kind >= SQL_MENTION_INSERTED && kind <= SQL_MENTION_TRUNCATED)
        walk_find(context, FINDING_WRITE, REASON_NONE);
    if (kind == SQL_MENTION_NAME)
        walk_follow_row_type(context, name);
    walk_follow_mention(context, kind, name);
}

static void look_under_handlers(struct catalog_lookup *lookup, struct sql_lexer text)
{
    struct sql_statement summary;
    sql_read_body(&text, NULL, &summary);
    lookup->wanted &= ~(unsigned)FINDING_HANDLER;
    lookup->wanted |= summary.traits & SQL_CATCHES_NO_DRAW ? FINDING_CAUGHT_DRAW : 0;
}

void walk_read_text(struct catalog_lookup *lookup, struct sql_lexer text)
{
    struct sql_visitor visitor = {lookup, on_routine, on_setting,
                                  lookup->source ? on_stored_mention : on_mention,
                                  lookup->parameters};
    struct sql_statement statement;
    if (lookup->on_text)
        lookup->on_text(lookup->context, text);
    if (lookup->wanted & FINDING_HANDLER)
        look_under_handlers(lookup, text);
    if (lookup->source) {
        sql_read_body(&text, &visitor, &statement);
        judge(lookup, &statement);
    }
    while (sql_next_statement(&text, &visitor, &statement))
        judge(lookup, &statement);
}

static void on_built_in_mention(void *context, enum sql_mention kind, const char *name)
{
    if (strcmp(name, SQL_HOLE) == 0 && kind != SQL_MENTION_SEQUENCE)
        walk_follow_mention(context, kind, name);
}

static void show(struct catalog_lookup *lookup, const char *sql)
{
    if (lookup->on_text)
        lookup->on_text(lookup->context, (struct sql_lexer){.at = sql, .end = strchr(sql, '\0')});
}

void walk_read_built_in(struct catalog_lookup *lookup, const char *name)
{
    static const char arguments[] = "(a, b, c)";
    char call[SQL_NAME_SIZE + sizeof arguments];
    memcpy(mempcpy(call, name, strnlen(name, SQL_NAME_SIZE)), arguments, sizeof arguments);
    struct sql_lexer text = {.at = call, .end = strchr(call, '\0')};
    struct sql_statement statement;
    show(lookup, call);
    note_call(lookup, name);
    if (strcmp(name, "regclass") == 0) /* a name that is resolved when it runs */
        walk_follow_mention(lookup, SQL_MENTION_SEQUENCE, SQL_HOLE);
    if (sql_next_statement(&text, &(struct sql_visitor){lookup, .mention = on_built_in_mention},
                           &statement))
        judge(lookup, &statement);
}

/* nextval names its sequence by a constant of type regclass, in the server's own byte order. */
static void follow_constant_relations(struct catalog_lookup *lookup, const char *tree)
{
    static const char value[] = ":constvalue 4 [";
    unsigned wanted = lookup->wanted;
    lookup->wanted &= FINDING_UNLOGGED;
    for (const char *at = tree; lookup->wanted && (at = strstr(at, "{CONST :consttype 2205 ")) &&
                                (at = strstr(at, value));) {
        char *next = (char *)at + strlen(value);
        uint32_t oid = 0;
        for (int bytes = 0; bytes < 8 && strncmp(next, " ]", 2) != 0; bytes++) {
            oid = oid << 8 | (unsigned char)strtol(next, &next, 10);
            if (bytes % 4 != 3)
                continue;
            walk_follow_oid(lookup, LEAD_RELATION, oid, VERB_READ);
            walk_follow_oid(lookup, LEAD_RELATION, __builtin_bswap32(oid), VERB_READ);
        }
        at = next;
    }
    lookup->wanted = wanted;
}

void walk_read_tree(struct catalog_lookup *lookup, const char *tree, unsigned verbs)
{
    for (const char *at = tree; (at = strchr(at, ':')); at++) {
        const struct tree_field *field = tree_field_at(at);
        if (field)
            walk_follow_oid(lookup, field->kind, strtoul(at + strlen(field->name), NULL, 10),
                            field->kind == LEAD_RELATION ? verbs : VERB_READ);
    }
    follow_constant_relations(lookup, tree);
    if (lookup->on_text && strstr(tree, "{SQLVALUEFUNCTION :op "))
        show(lookup, "SELECT current_timestamp");
    if (lookup->on_text && strstr(tree, "{ROWMARKCLAUSE "))
        show(lookup, "SELECT FOR UPDATE");
}

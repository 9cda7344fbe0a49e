#include "query/catalog_objects.h"

#include "query/definition.h"
#include "session/literal.h"
#include "sql/classify.h"

#include <string.h>

/* In a question, $ stands for "= ANY (the leads)" or for "LIKE the pattern", # for the least OID of
 * an object that is found by name, ? for a routine's fingerprint, and @ for the session's first
 * transaction id. */
struct question {
    enum lead_kind kind;
    unsigned verbs; /* for which it is worth asking */
    const char *sql;
};

/* clang-format off */
#define ROW(key, form, fires, does, text) key "::text, '" form "', " fires ", " does ", " text \
    " FROM "
#define TREE(key, text) ROW(key, "t", "0", "0", "concat(" text ")")

#define RELATION(key) ROW(key, "r", "0", "0", "concat(relkind, relpersistence, relhastriggers, " \
    "relhasrules, relrowsecurity, relhassubclass, relchecks <> '0', relhasindex, oid, ' ', " \
    "reltype, " \
    "' ', relname)") "pg_class WHERE "
#define RELATIONS_NAMED RELATION("relname") "relname $ AND oid >= #"

/* A composite type is found as a relation. */
#define TYPES_NAMED TREE("typname", "':resulttype ', oid") \
    "pg_type WHERE typname $ AND oid >= '16384' AND typtype <> 'c'"
#define TYPES_LIKE TYPES_NAMED " AND (typtype <> 'b' OR typelem = '0')"

/* A function of one row, of record or of a polymorphic type can be written as if it were a
 * column. */
#define ROW_FUNCTIONS TREE("proname", "':funcid ', oid") \
    "pg_proc WHERE proname $ AND oid >= '16384' " \
    "AND (proargtypes[0] >= '16384' OR proargtypes[0] = ANY ('{2249,2276,2283,2776,5077,5079}'))"

#define ROUTINES_NAMED ROW("proname", "f", "0", "0", "concat(oid, ' ', ?, ' :resulttype ', " \
    "prorettype, ' :resulttype ', replace(proargtypes::text, ' ', ' :resulttype '))") \
    "pg_proc p WHERE proname $ AND oid >= '16384'"

#define BUILT_IN(key) ROW(key, "b", "0", "0", "concat(provolatile, proname)") "pg_proc WHERE "

#define RECENT(row) "age(" row ".xmin) BETWEEN 0 AND age('@'::xid)"

/* Unlike its row in pg_class, a relation's row type is written only when it is made, renamed, moved
 * or given away. */
#define PREDATES_SESSION(relation) "(SELECT NOT " RECENT("y") " FROM pg_type y WHERE y.oid = " \
    "(SELECT reltype FROM pg_class WHERE oid = " relation "))"

/* A new default for one of these, or for a custom setting, changes what statements do. Others, such
 * as timeouts, are left as the operator meant, or are restored. */
#define TELLING_SETTINGS "'^(.*[.]|lc_monetary|lc_numeric|lc_time|" \
    "array_nulls|bytea_output|default_text_search_config|default_transaction_isolation|" \
    "extra_float_digits|row_security|session_replication_role|timezone_abbreviations|" \
    "transform_null_equals|xml)'"

#define RI(name) "'\"RI_FKey_" name "\"'::regproc"

static const struct question questions[] = {
    {LEAD_IMPLIED, VERBS_ANY,
     "'', CASE WHEN castsource >= '16384' OR casttarget >= '16384' THEN 'c' ELSE 't' END, 0, 0, "
     "concat(':funcid ', castfunc) FROM pg_cast WHERE oid >= '16384' AND castfunc <> '0'"},
    /* Sorting, IN, BETWEEN, LIKE and joins use these. */
    {LEAD_IMPLIED, VERBS_ANY, TREE("''", "':funcid ', oprcode::oid") "pg_operator "
     "WHERE oid >= '16384' AND oprname = ANY ('{=,<>,<,<=,>,>=,~~,~~*,!~~,!~~*,~,!~}') AND "
     "(SELECT prolang <> '13' OR provolatile = 'v' FROM pg_proc WHERE oid = oprcode)"},
    {LEAD_OPERATOR, VERBS_ANY, TREE("oprname", "':funcid ', oprcode::oid, ' :resulttype ', "
     "oprleft, "
     "' :resulttype ', oprright") "pg_operator WHERE oprname $ AND oid >= '16384'"},
    {LEAD_EVENTS, VERBS_ANY, TREE("''", "':funcid ', evtfoid")
     "pg_event_trigger WHERE evtevent <> 'login'"},
    {LEAD_RENAMED, VERBS_ANY, TREE("''", "':relid ', typrelid") "pg_type y WHERE typrelid >= "
     "'16384' AND " RECENT("y") " AND (SELECT age(xmin) FROM pg_depend WHERE classid = y.tableoid "
     "AND objid = y.oid AND deptype = 'i') > age(y.xmin)"},
    {LEAD_SPARE_TRIGGERS, VERBS_ANY, TREE("''", "':funcid ', oid") "pg_proc p WHERE oid >= '16384' "
     "AND prorettype = 'trigger'::regtype AND oid NOT IN (SELECT tgfoid FROM pg_trigger) AND NOT "
     "EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND "
     "deptype = 'e')"},
    /* One that goes with an unlogged table is reached through that. */
    {LEAD_ANY_SEQUENCE, VERBS_ANY, RELATION("''") "relkind = 'S' AND relpersistence = 'u' AND NOT "
     "EXISTS (SELECT FROM pg_depend WHERE classid = pg_class.tableoid AND objid = pg_class.oid AND "
     "deptype IN ('a', 'i'))"},
    {LEAD_DEFAULTS, VERBS_ANY, ROW("''", "d", "0", "0", "lower(split_part(c, '=', 1))")
     "pg_db_role_setting s, unnest(setconfig) c WHERE " RECENT("s") " AND setdatabase IN ('0', "
     "(SELECT oid FROM pg_database WHERE datname = current_catalog)) AND setrole IN ('0', "
     "quote_ident(session_user)::regrole) AND split_part(c, '=', 1) ~* " TELLING_SETTINGS
     " AND c !~* '^(auto_explain|pgaudit|pg_stat_statements)[.]'"},

    {LEAD_NAME, VERBS_ANY, RELATIONS_NAMED},
    {LEAD_NAME, VERB_READ | VERB_DEFINE, TYPES_NAMED},
    {LEAD_NAME, VERB_READ | VERB_DEFINE, ROW_FUNCTIONS},
    {LEAD_PATTERN, VERBS_ANY, RELATIONS_NAMED},
    {LEAD_PATTERN, VERB_READ | VERB_DEFINE, TYPES_LIKE},
    {LEAD_PATTERN, VERB_READ | VERB_DEFINE, ROW_FUNCTIONS},
    {LEAD_CALL, VERBS_ANY, ROUTINES_NAMED},
    {LEAD_KNOWN_CALL, VERBS_ANY, ROUTINES_NAMED},
    {LEAD_SURE_CALL, VERBS_ANY, TREE("proname", "''") "pg_proc WHERE proname $"},
    {LEAD_SURE_CALL, VERBS_ANY, TREE("typname", "''") "pg_type WHERE typname $"},
    {LEAD_BUILT_IN, VERBS_ANY, BUILT_IN("oid") "oid $"},

    {LEAD_RELATION, VERBS_ANY, RELATION("oid") "oid $"},
    {LEAD_TRIGGERS, VERBS_ANY, ROW("tgrelid", "t", "tgtype & 60", "1", "concat(':funcid ', tgfoid, "
     "' ', tgqual)") "pg_trigger WHERE tgrelid $ AND (tgfoid >= '16384' OR tgqual IS NOT NULL)"},
    {LEAD_TRIGGERS, VERB_DELETE | VERB_UPDATE, ROW("tgrelid", "t", "tgtype & 60",
     "CASE tgfoid WHEN "
     RI("cascade_del") " THEN 8 ELSE 16 END", "concat(':relid ', tgconstrrelid)")
     "pg_trigger WHERE "
     "tgrelid $ AND tgfoid IN (" RI("cascade_del") ", " RI("cascade_upd") ", "
     RI("setnull_del") ", "
     RI("setnull_upd") ", " RI("setdefault_del") ", " RI("setdefault_upd") ")"},
    /* TRUNCATE cascades along every foreign key, each of which has a trigger on DELETE. */
    {LEAD_TRIGGERS, VERB_TRUNCATE, ROW("tgrelid", "t", "32", "32",
     "concat(':relid ', tgconstrrelid)")
     "pg_trigger WHERE tgrelid $ AND tgisinternal AND tgconstrrelid <> '0' AND tgtype & 8 <> 0"},
    /* relhastriggers outlasts the last trigger, until the table is next analyzed. */
    {LEAD_TRIGGERS, VERBS_ANY, ROW("oid", "g", "0", "0", "''") "pg_class c WHERE oid $ AND (SELECT "
     "bool_or(NOT tgisinternal AND " RECENT("g") ") FROM pg_trigger g WHERE tgrelid = c.oid) "
     "IS NOT FALSE"},
    {LEAD_RULES, VERBS_ANY, ROW("ev_class", "x", "61", "0", "''")
     "pg_rewrite r WHERE ev_class $ AND " RECENT("r") " AND " PREDATES_SESSION("ev_class")},
    {LEAD_POLICIES, VERBS_ANY, ROW("polrelid", "x", "61", "0", "''")
     "pg_policy p WHERE polrelid $ AND " RECENT("p") " AND " PREDATES_SESSION("polrelid")},
    /* A view passes on what is done to it. Another rule may write in any way. */
    {LEAD_RULES, VERBS_ANY, ROW("ev_class", "t", "CASE ev_type WHEN '2' THEN 16 WHEN '3' THEN 4 "
     "WHEN '4' THEN 8 ELSE 0 END", "CASE ev_type WHEN '1' THEN 0 ELSE 28 END",
     "concat(ev_qual, ev_action)") "pg_rewrite WHERE ev_class $"},
    {LEAD_POLICIES, VERBS_ANY, ROW("polrelid", "t", "0", "1", "concat(polqual)")
     "pg_policy WHERE polrelid $"},
    {LEAD_POLICIES, VERBS_STORING, ROW("polrelid", "t", "22", "1", "concat(polwithcheck)")
     "pg_policy WHERE polrelid $"},
    {LEAD_CHILDREN, VERBS_ANY, TREE("inhparent", "':relid ', inhrelid")
     "pg_inherits WHERE inhparent $"},
    /* An UPDATE moves a row between partitions by deleting and inserting it. */
    {LEAD_CHILDREN, VERB_UPDATE, ROW("inhparent", "t", "16", "12", "concat(':relid ', inhrelid)")
     "pg_inherits WHERE inhparent $"},
    {LEAD_CHILDREN, VERBS_STORING, TREE("partrelid", "partexprs")
     "pg_partitioned_table WHERE partrelid $ AND partexprs IS NOT NULL"},
    {LEAD_CHECKS, VERBS_ANY, TREE("conrelid", "conbin")
     "pg_constraint WHERE conrelid $ AND contype = 'c'"},
    {LEAD_INDEXES, VERBS_ANY, TREE("indrelid", "indexprs, indpred")
     "pg_index WHERE indrelid $ AND (indexprs IS NOT NULL OR indpred IS NOT NULL)"},
    {LEAD_COLUMNS, VERBS_ANY, TREE("attrelid", "':resulttype ', atttypid")
     "pg_attribute WHERE attrelid $ AND atttypid >= '16384'"},
    {LEAD_COLUMNS, VERBS_STORING, ROW("adrelid", "t", "22", "1", "concat(adbin)")
     "pg_attrdef WHERE adrelid $"},
    {LEAD_SEQUENCES, VERBS_ANY, TREE("adrelid", "':relid ', refobjid") "pg_attrdef a, pg_depend "
     "WHERE adrelid $ AND classid = a.tableoid AND objid = a.oid AND refobjsubid = 0 AND "
     "refclassid = 'pg_class'::regclass"},
    {LEAD_SEQUENCES, VERBS_ANY, TREE("refobjid", "':relid ', objid") "pg_depend WHERE refobjid $ "
     "AND refclassid = 'pg_class'::regclass AND classid = refclassid AND deptype = 'i' AND "
     "refobjsubid > 0"},

    {LEAD_TYPE, VERBS_ANY, TREE("oid", "':resulttype ', typbasetype, ' :resulttype ', typelem, "
     "' ', "
     "typdefaultbin, (SELECT string_agg(concat(' :resulttype ', atttypid), '') FROM pg_attribute "
     "WHERE attrelid = typrelid)") "pg_type WHERE oid $"},
    {LEAD_TYPE, VERBS_ANY, TREE("contypid", "conbin") "pg_constraint WHERE contypid $"},
    {LEAD_TYPE, VERBS_ANY, TREE("castsource", "':funcid ', castfunc") "pg_cast WHERE castsource $"},
    {LEAD_TYPE, VERBS_ANY, TREE("casttarget", "':funcid ', castfunc") "pg_cast WHERE casttarget $"},
};

static const struct question volatile_built_ins = {
    LEAD_CALL, VERBS_ANY, BUILT_IN("proname") "proname $ AND oid < '16384' AND provolatile = 'v'"};
/* clang-format on */

static bool is_asked_by(const struct lead *lead, const struct question *question)
{
    if (!lead->is_due || lead->entry.key[0] != (char)question->kind)
        return false;
    for (int verb = 0; verb < VERB_COUNT; verb++)
        if (question->verbs & 1U << verb && lead->asked[verb])
            return true;
    return false;
}

/* An underscore matches any character, which only widens the pattern. */
static void add_pattern(struct buffer *sql, const struct lead *lead)
{
    char pattern[SQL_NAME_SIZE], *end = pattern;
    for (const char *at = lead->entry.key + 1; *at;) {
        bool is_hole = strncmp(at, SQL_HOLE, strlen(SQL_HOLE)) == 0;
        *end++ = (char)(is_hole || *at == '\\' || *at & 0x80 ? '%' : *at);
        at += !is_hole                                               ? 1
              : strncmp(at, SQL_RAW_HOLE, strlen(SQL_RAW_HOLE)) == 0 ? strlen(SQL_RAW_HOLE)
                                                                     : strlen(SQL_HOLE);
    }
    *end = '\0';
    buffer_add(sql, "LIKE ");
    literal_add(sql, pattern, "UTF8");
}

/* The planner would weigh each element of a long list, so a subquery hides it. */
static void add_leads(struct buffer *sql, const struct table *leads,
                      const struct question *question)
{
    bool has_oids = question->kind < 'a';
    size_t count = 0;
    TABLE_EACH(const struct lead, lead, leads)
    {
        if (!is_asked_by(lead, question))
            continue;
        if (question->kind == LEAD_PATTERN) {
            add_pattern(sql, lead);
            return;
        }
        buffer_add(sql, count++ ? "," : has_oids ? "= ANY ((SELECT '{" : "= ANY ((SELECT ARRAY[");
        if (has_oids)
            buffer_add(sql, lead->entry.key + 1);
        else
            literal_add(sql, lead->entry.key + 1, lead->encoding);
    }
    buffer_add(sql, has_oids ? "}'::oid[])::oid[])" : "]::name[])::name[])");
}

struct asking {
    struct buffer *sql;
    const struct table *leads;
    bool with_built_ins;
    int server_version;
    uint32_t first_xid;
    const char *before;
};

static void add_question(struct asking *asking, const struct question *question)
{
    const struct lead *lead = (const struct lead *)asking->leads->first;
    while (lead && !is_asked_by(lead, question))
        lead = (const struct lead *)lead->entry.next;
    if (!lead || (!asking->first_xid && strchr(question->sql, '@')))
        return;
    struct buffer *sql = asking->sql;
    buffer_format(sql, "%sSELECT '%c', ", asking->before, question->kind);
    asking->before = " UNION ALL ";
    for (const char *at = question->sql; *at; at += *at != '\0') {
        size_t length = strcspn(at, "$#?@");
        buffer_append(sql, at, length);
        at += length;
        if (*at == '$')
            add_leads(sql, asking->leads, question);
        else if (*at == '#')
            buffer_add(sql, asking->with_built_ins ? "'0'" : "'16384'");
        else if (*at == '@')
            buffer_format(sql, "%u", asking->first_xid);
        else if (*at == '?')
            buffer_format(sql, FINGERPRINT_FORMAT,
                          definition_sql_body_column(asking->server_version));
    }
}

void catalog_objects_ask(struct buffer *sql, const struct table *leads, bool with_built_ins,
                         int server_version, uint32_t first_xid)
{
    struct asking asking = {sql, leads, with_built_ins, server_version, first_xid, ""};
    for (size_t i = 0; i < sizeof questions / sizeof *questions; i++)
        add_question(&asking, &questions[i]);
    if (with_built_ins)
        add_question(&asking, &volatile_built_ins);
}

#include "query/catalog_questions.h"

#include "query/catalog_sql.h"

/* clang-format off */
#define ROW(key, form, fires, does, text) key "::text, '" form "', " fires ", " does ", " text \
    " FROM "
#define TREE(key, text) ROW(key, "t", "0", "0", "concat(" text ")")

#define RELATION(key) ROW(key, "r", "0", "0", "concat(relkind, relpersistence, relhastriggers, " \
    "relhasrules, relrowsecurity, relhassubclass, relhasindex, oid, ' ', reltype, ' ', " \
    "relchecks, ' ', relname)") "pg_class WHERE "
#define RELATIONS_NAMED RELATION("relname") "relname $ AND oid >= #"

/* A composite type is found as a relation. */
#define TYPES_NAMED TREE("typname", "':resulttype ', oid") \
    "pg_type WHERE typname $ AND oid >= '16384' AND typrelid = '0'"
#define TYPES_LIKE TYPES_NAMED " AND (typtype <> 'b' OR typelem = '0')"

/* A function of one row, of record or of a polymorphic type can be written as if it were a
 * column. */
#define FUNCTIONS(key) ROW(key, "w", "0", "0", "concat(proargtypes, ' :funcid ', oid)") \
    "pg_proc WHERE oid >= '16384'"
#define ROW_FUNCTIONS_NAMED FUNCTIONS("proname") " AND proname $"
#define ROW_FUNCTIONS(key) FUNCTIONS(key) " AND (proargtypes[0] >= '16384' OR proargtypes[0] = " \
    "ANY ('{" ANY_ROW_TYPES "}'))"

#define ROUTINES_NAMED ROW("proname", "f", "0", "0", "concat(`, ?, ' :resulttype ', " \
    "prorettype, ' :resulttype ', array_to_string(COALESCE(proallargtypes, proargtypes::oid[]), " \
    "' :resulttype '))") \
    "pg_proc p WHERE proname $ AND oid >= '16384'"

#define BUILT_IN(key) ROW(key, "b", "0", "0", "concat(provolatile, proname)") "pg_proc WHERE "

#define RECENT(row) "(SELECT age('@'::xid)) >= age(" row ".xmin) AND age(" row ".xmin) >= 0"

/* Unlike its row in pg_class, a relation's row type is written only when it is made, renamed, moved
 * or given away. */
#define PREDATES_SESSION(relation) "(SELECT NOT (" RECENT("y") ") FROM pg_type y WHERE y.oid = " \
    "(SELECT reltype FROM pg_class WHERE oid = " relation "))"

/* A relation's system columns, or a view's first, date from when it was made. */
#define WAS_REWRITTEN(row, relation) "EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = " \
    relation " AND a.attnum < '2' AND NOT a.xmin = " row ".xmin)"
#define SINCE(xid) "age(x.xmin) BETWEEN 0 AND (SELECT age('" xid "'::xid))"

/* Each catalog, function and operator that a query names costs a new backend some 0.1 ms. So where
 * the answer is usually empty, a plain question comes first. */
#define SOME(kind) ROW("''", "s", "0", "0", "'" kind "'")
#define UNSEEN(key) ROW(key, "l", "0", "0", "''")
#define SAME_TRANSACTION(rows) "x.xmin = ANY (SELECT xmin FROM " rows ")"

#define REMAINING(key) ROW(key, "v", "0", "0", "concat(CASE WHEN " RECENT("x") " THEN xmin END)")

/* In a large catalog, asking about each relation in turn takes too long. */
#define SUSPECT(relation) TREE("''", "':relid ', " relation)
#define UNSURVEYED "age(xmin) <= (SELECT ^)"

#define RI(name) "'\"RI_FKey_" name "\"'::regproc"
#define TRIGGERS(key) ROW(key, "t", "tgtype & 60", "1", "concat(':funcid ', tgfoid, ' ', tgqual)") \
    "pg_trigger WHERE (tgfoid >= '16384' OR tgqual IS NOT NULL)"
#define CASCADES(key) ROW(key, "t", "tgtype & 60", "CASE tgfoid WHEN " RI("cascade_del") " THEN 8 " \
    "ELSE 16 END", "concat(':relid ', tgconstrrelid)") "pg_trigger WHERE tgfoid IN (" \
    RI("cascade_del") ", " RI("cascade_upd") ", " RI("setnull_del") ", " RI("setnull_upd") ", " \
    RI("setdefault_del") ", " RI("setdefault_upd") ")"

/* An UPDATE moves a row between partitions by deleting and inserting it. */
#define MOVES(key) ROW(key, "t", "16", "12", "concat(':relid ', inhrelid)") "pg_inherits"

#define IN_EXTENSION "EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid " \
    "AND deptype = 'e')"

const struct question catalog_questions[] = {
    {LEAD_IMPLIED, VERBS_ANY,
     "'', CASE WHEN castsource >= '16384' OR casttarget >= '16384' THEN 'c' ELSE 't' END, 0, 0, "
     "concat(':funcid ', castfunc) FROM pg_cast WHERE oid >= '16384'"},
    {LEAD_IMPLIED, VERBS_ANY, SOME("~") "pg_operator WHERE oid >= '16384'"},
    {LEAD_IMPLIED_OPERATORS, VERBS_ANY, TREE("''", "':funcid ', oprcode::oid") "pg_operator "
     "WHERE oid >= '16384' AND oprname = ANY ('{" IMPLIED_OPERATORS "}') AND "
     "(SELECT prolang <> '13' OR provolatile = 'v' FROM pg_proc WHERE oid = oprcode)"},
    {LEAD_OPERATOR, VERBS_ANY, TREE("oprname", "':funcid ', oprcode::oid, ' :resulttype ', "
     "oprleft, "
     "' :resulttype ', oprright") "pg_operator WHERE oprname $ AND oid >= '16384'"},
    {LEAD_EVENTS, VERBS_ANY, TREE("''", "':funcid ', evtfoid")
     "pg_event_trigger WHERE evtevent <> 'login'"},
    {LEAD_RENAMED, VERBS_ANY, SOME(",") "pg_type x WHERE oid >= '16384' AND " RECENT("x")},
    {LEAD_RENAMED_TYPES, VERBS_ANY, TREE("''", "':relid ', typrelid") "pg_type y WHERE " RECENT("y")
     " AND typrelid >= '16384' AND (SELECT age(xmin) FROM pg_depend WHERE classid = y.tableoid "
     "AND objid = y.oid AND deptype = 'i') > age(y.xmin)"},
    {LEAD_SPARE_TRIGGERS, VERBS_ANY, TREE("''", "':funcid ', oid") "pg_proc p WHERE oid >= '16384' "
     "AND prorettype = 'trigger'::regtype AND oid NOT IN (SELECT tgfoid FROM pg_trigger) AND NOT "
     IN_EXTENSION},
    /* The handlers of extensions are mostly around computed DDL, which seems to reach anything. */
    {LEAD_HANDLERS, VERBS_ANY, TREE("''", "':funcid ', oid") "pg_proc p WHERE oid >= '16384' AND "
     "prosrc ~* ANY ('{exception.*when.*others,exception.*when.*55000,"
     "exception.*when.*object_not_in_prerequisite_state}') AND (prosrc ~* ANY ('{currval,lastval}') "
     "OR NOT " IN_EXTENSION ")"},
    {LEAD_ANY_SEQUENCE, VERBS_ANY, RELATION("''") "relkind = 'S' AND relpersistence = 'u'"},
    {LEAD_ANY_UNLOGGED, VERBS_ANY, RELATION("''") "relpersistence = 'u' AND relkind IN ('r', 'S')"},
    {LEAD_DEFAULTS, VERBS_ANY, SOME(";") "pg_db_role_setting x WHERE " RECENT("x")},
    {LEAD_NEW_DEFAULTS, VERBS_ANY, ROW("''", "d", "0", "0", ROLE_DEFAULT_NAME) ROLE_DEFAULTS " AND "
     RECENT("s") " AND setrole IN ('0', quote_ident(session_user)::regrole)"},

    {LEAD_NAME, VERBS_ANY, RELATIONS_NAMED},
    {LEAD_NAME, VERB_READ | VERB_DEFINE, TYPES_NAMED},
    {LEAD_NAME, VERB_READ | VERB_DEFINE, ROW_FUNCTIONS_NAMED},
    {LEAD_PATTERN, VERBS_ANY, RELATIONS_NAMED},
    {LEAD_PATTERN, VERB_READ | VERB_DEFINE, TYPES_LIKE},
    {LEAD_PATTERN, VERB_READ | VERB_DEFINE, ROW_FUNCTIONS_NAMED},

    {LEAD_EVERY_NAME, VERBS_ANY, SUSPECT("ev_class") "pg_rewrite WHERE ev_class >= #"},
    {LEAD_EVERY_NAME, VERBS_ANY, SUSPECT("polrelid") "pg_policy"},
    {LEAD_EVERY_NAME, VERBS_ANY, SUSPECT("ftrelid") "pg_foreign_table"},
    {LEAD_EVERY_NAME, VERBS_STORING, SUSPECT("partrelid") "pg_partitioned_table WHERE partexprs IS "
     "NOT NULL"},
    {LEAD_EVERY_NAME, VERBS_WRITING, TRIGGERS("''")},
    {LEAD_EVERY_NAME, VERB_DELETE, CASCADES("''") " AND tgtype & 8 <> 0 AND tgfoid <> "
     RI("cascade_del")},
    {LEAD_EVERY_NAME, VERB_UPDATE, MOVES("''")},
    {LEAD_EVERY_NAME, VERBS_STORING, SUSPECT("adrelid") "pg_attrdef WHERE " UNSURVEYED " AND "
     MAY_MATTER("2604", "adbin")},
    {LEAD_EVERY_NAME, VERBS_STORING, SUSPECT("conrelid") "pg_constraint WHERE " UNSURVEYED
     " AND contype = 'c' AND " MAY_MATTER("2606", "conbin")},
    {LEAD_EVERY_NAME, VERBS_STORING, SUSPECT("indrelid") "pg_index WHERE indexprs IS NOT NULL OR "
     "indpred IS NOT NULL"},
    {LEAD_EVERY_NAME, VERBS_ANY, TREE("''", "':resulttype ', oid") "pg_type WHERE oid >= '16384' "
     "AND typtype = 'd'"},
    {LEAD_EVERY_NAME, VERBS_ANY, TREE("''", "':funcid ', castfunc") "pg_cast WHERE oid >= '16384'"},
    {LEAD_EVERY_NAME, VERB_READ | VERB_DEFINE, ROW_FUNCTIONS("''")},

    {LEAD_CALL, VERBS_ANY, ROUTINES_NAMED},
    {LEAD_KNOWN_CALL, VERBS_ANY, ROUTINES_NAMED},
    {LEAD_SURE_CALL, VERBS_ANY, TREE("proname", "''") "pg_proc WHERE proname $"},
    {LEAD_SURE_CALL, VERBS_ANY, TREE("typname", "''") "pg_type WHERE typname $"},
    {LEAD_SURE_RELATION, VERBS_ANY, TREE("relname", "''") "pg_class WHERE relname $"},
    {LEAD_SURE_RELATION, VERBS_ANY, TREE("word", "''") "pg_get_keywords() WHERE word::name $"},
    {LEAD_OWN_PART, VERBS_ANY, TREE("tgname", "''") "pg_trigger WHERE tgname $"},
    {LEAD_OWN_PART, VERBS_ANY, TREE("rulename", "''") "pg_rewrite WHERE rulename $"},
    {LEAD_OWN_PART, VERBS_ANY, TREE("polname", "''") "pg_policy WHERE polname $"},
    {LEAD_BUILT_IN, VERBS_ANY, BUILT_IN("oid") "oid $"},

    {LEAD_RELATION, VERBS_ANY, RELATION("oid") "oid $"},
    {LEAD_TRIGGERS, VERBS_ANY, TRIGGERS("tgrelid") " AND tgrelid $"},
    {LEAD_TRIGGERS, VERB_DELETE | VERB_UPDATE, CASCADES("tgrelid") " AND tgrelid $"},
    /* TRUNCATE cascades along every foreign key, each of which has a trigger on DELETE. */
    {LEAD_TRIGGERS, VERB_TRUNCATE, ROW("tgrelid", "t", "32", "32",
     "concat(':relid ', tgconstrrelid)")
     "pg_trigger WHERE tgrelid $ AND tgisinternal AND tgconstrrelid <> '0' AND tgtype & 8 <> 0"},
    {LEAD_TRIGGERS, VERBS_ANY, ROW("tgrelid", "g", "0", "0", "''")
     "pg_trigger g WHERE tgrelid $ AND NOT tgisinternal AND " RECENT("g")},
    {LEAD_RULES, VERBS_ANY, ROW("ev_class", "x", "61", "0", "concat(xmin)")
     "pg_rewrite r WHERE ev_class $ AND " RECENT("r") " AND (" PREDATES_SESSION("ev_class")
     " OR ev_type = '1' AND " WAS_REWRITTEN("r", "ev_class") ")"},
    {LEAD_POLICIES, VERBS_ANY, ROW("polrelid", "x", "61", "0", "concat(xmin)")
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
    {LEAD_CHILDREN, VERB_UPDATE, MOVES("inhparent") " WHERE inhparent $"},
    {LEAD_CHILDREN, VERBS_STORING, TREE("partrelid", "partexprs")
     "pg_partitioned_table WHERE partrelid $ AND partexprs IS NOT NULL"},
    {LEAD_CHECKS, VERBS_ANY, TREE("conrelid", "conbin")
     "pg_constraint WHERE conrelid $ AND contype = 'c'"},
    {LEAD_INDEXES, VERBS_ANY, TREE("indrelid", "indexprs, indpred")
     "pg_index WHERE indrelid $ AND (indexprs IS NOT NULL OR indpred IS NOT NULL)"},
    {LEAD_COLUMNS, VERBS_ANY, TREE("attrelid", "':resulttype ', atttypid")
     "pg_attribute WHERE attrelid $ AND attnum > '0' AND atttypid >= '16384'"},
    {LEAD_COLUMNS, VERBS_STORING, ROW("adrelid", "t", "22", "1", "concat(adbin)")
     "pg_attrdef WHERE adrelid $"},
    {LEAD_SEQUENCES, VERBS_ANY, TREE("refobjid", "':relid ', objid") "pg_depend WHERE refobjid $ "
     "AND refclassid = 'pg_class'::regclass AND classid = refclassid AND deptype = 'i' AND "
     "refobjsubid > 0"},

    {LEAD_TYPE, VERBS_ANY, TREE("oid", "':resulttype ', typbasetype, ' :resulttype ', typelem, "
     "' ', "
     "typdefaultbin, (SELECT string_agg(concat(' :resulttype ', atttypid), '') FROM pg_attribute "
     "WHERE attrelid = typrelid)") "pg_type WHERE oid $"},
    {LEAD_TYPE, VERBS_ANY, TREE("rngtypid", "':resulttype ', rngsubtype") "pg_range WHERE rngtypid $"},
    {LEAD_ROW_TYPE, VERBS_ANY, TREE("relname", "':resulttype ', reltype") "pg_class WHERE relname $ "
     "AND oid >= '16384'"},
    {LEAD_TYPE, VERBS_ANY, TREE("contypid", "conbin") "pg_constraint WHERE contypid $"},
    {LEAD_TYPE, VERBS_ANY, TREE("castsource", "':funcid ', castfunc") "pg_cast WHERE castsource $"},
    {LEAD_TYPE, VERBS_ANY, TREE("casttarget", "':funcid ', castfunc") "pg_cast WHERE casttarget $"},

    {LEAD_TYPE, VERBS_ANY, UNSEEN("oid") "pg_type x WHERE oid $ AND typtype = 'd' AND " RECENT("x")
     " AND NOT " SAME_TRANSACTION("pg_type WHERE oid = x.typarray")},

    {LEAD_DOMAIN, VERBS_ANY, UNSEEN("oid") "pg_type WHERE oid $ AND typtype = 'd'"},
    {LEAD_SURE_TYPE, VERBS_ANY, TREE("typname", "''") "pg_type WHERE typname $"},
    {LEAD_SURE_TYPE, VERBS_ANY, TREE("word", "''") "pg_get_keywords() WHERE word::name $"},
    {LEAD_SURE_TABLE, VERBS_ANY, TREE("oid", "''") "pg_class WHERE oid $"},
    {LEAD_NEW_RELATION, VERBS_ANY, UNSEEN("attrelid") "pg_attribute x WHERE attrelid $ AND attnum "
     "IN ('-1', '1') AND " RECENT("x")},
    {LEAD_ALTERED_RELATION, VERBS_ANY, UNSEEN("oid") "pg_class x WHERE oid $ AND " SINCE("|")
     " AND " WAS_REWRITTEN("x", "x.oid")},
    {LEAD_ALTERED_CHECKS, VERBS_ANY, UNSEEN("oid") "pg_class x WHERE oid $ AND " RECENT("x")
     " AND " WAS_REWRITTEN("x", "x.oid")},
    {LEAD_ALTERED_COLUMNS, VERBS_ANY, UNSEEN("attrelid") "pg_attribute x WHERE attrelid $ AND "
     RECENT("x") " AND " WAS_REWRITTEN("x", "x.attrelid")},
    {LEAD_LOST_TRIGGERS, VERBS_ANY, UNSEEN("oid") "pg_class x WHERE oid $ AND NOT EXISTS (SELECT "
     "FROM pg_trigger WHERE tgrelid = x.oid)"},
    {LEAD_LOST_RULES, VERBS_ANY, UNSEEN("oid") "pg_class x WHERE oid $ AND NOT EXISTS (SELECT "
     "FROM pg_rewrite WHERE ev_class = x.oid)"},
    /* Adding a column writes both rows. Truncating gives a new file, with no older rows in it.
     * Dropping a check or a default writes its row again, so the session met none that is gone
     * unless that row changed while it ran. */
    {LEAD_UNEXPLAINED, VERBS_ANY, ROW("oid", "a", "0", "0", "concat(xmin)") "pg_class x WHERE oid $ AND "
     SINCE("%") " AND NOT (relfilenode > oid AND age(relfrozenxid) <= age('|'::xid)) AND NOT "
     SAME_TRANSACTION("pg_attribute WHERE attrelid = x.oid UNION ALL SELECT xmin FROM pg_trigger "
     "WHERE tgrelid = x.oid UNION ALL SELECT xmin FROM pg_type WHERE oid = x.reltype") " AND ("
     RECENT("x") " OR relhassubclass OR relrowsecurity OR NOT " SAME_TRANSACTION("pg_shdepend "
     "WHERE objid = x.oid UNION ALL SELECT xmin FROM pg_constraint WHERE conrelid = x.oid") ")"},
    {LEAD_UNEXPLAINED, VERBS_ANY, ROW("attrelid", "a", "0", "0", "''") "pg_attribute x WHERE "
     "attrelid $ AND " SINCE("%") " AND " RECENT("x") " AND " WAS_REWRITTEN("x", "x.attrelid")
     " AND attnum > '0' AND NOT "
     SAME_TRANSACTION("pg_class WHERE oid = attrelid UNION ALL SELECT xmin FROM pg_attribute a "
     "WHERE a.attrelid = x.attrelid AND a.attnum = '-1'")},
    /* An idle backend reports within ten seconds. Those of other roles do not show their state. */
    {LEAD_UNREPORTED, VERBS_ANY, UNSEEN("''") "pg_stat_get_activity(NULL) WHERE pid <> "
     "pg_backend_pid() AND usesysid IS NOT NULL AND datid = (SELECT oid FROM pg_database WHERE "
     "datname = current_catalog) AND (state = 'idle' AND state_change < now() - '11 s'::interval) "
     "IS NOT TRUE"},
    /* One may have reported and left since the tally was read. */
    {LEAD_UNREPORTED, VERBS_ANY, UNSEEN("''") "(SELECT) s WHERE \\"},
    {LEAD_IMMUTABLE, VERBS_ANY, TREE("''", "':funcid ', oid") "pg_proc p WHERE oid >= '16384' AND "
     "provolatile = 'i' AND prolang > '13' AND NOT " IN_EXTENSION},

    {LEAD_RETYPED, VERBS_ANY, ROW("attrelid", "y", "0", "0", "''") "pg_attribute x WHERE attrelid $ "
     "AND " RECENT("x")},

    {LEAD_REMAINING_FUNCTION, VERBS_ANY, ROW("oid", "v", "0", "0", "concat(CASE WHEN ` THEN xmin END)")
     "pg_proc p WHERE oid $"},
    {LEAD_REMAINING_RULE, VERBS_ANY, REMAINING("oid") "pg_rewrite x WHERE oid $"},
    {LEAD_REMAINING_POLICY, VERBS_ANY, REMAINING("oid") "pg_policy x WHERE oid $ AND (SELECT "
     "relrowsecurity FROM pg_class WHERE oid = polrelid)"},
    {LEAD_REMAINING_DEFAULT, VERBS_ANY, REMAINING("oid") "pg_attrdef x WHERE oid $"},
    {LEAD_REMAINING_CONSTRAINT, VERBS_ANY, REMAINING("oid") "pg_constraint x WHERE oid $"},
    {LEAD_REMAINING_INDEX, VERBS_ANY, REMAINING("indexrelid") "pg_index x WHERE indexrelid $"},
    {LEAD_REMAINING_EVENT_TRIGGER, VERBS_ANY, REMAINING("oid") "pg_event_trigger x WHERE oid $"},
    {LEAD_REMAINING_CAST, VERBS_ANY, REMAINING("oid") "pg_cast x WHERE oid $"},
    {LEAD_REMAINING_OPERATOR, VERBS_ANY, REMAINING("oid") "pg_operator x WHERE oid $"},
    {LEAD_REMAINING_ROLE_DEFAULT, VERBS_ANY, ROW(ROLE_DEFAULT_ID, "v", "0", "0", "concat(CASE WHEN "
     RECENT("s") " THEN " ROLE_DEFAULT_VERSION " END)") ROLE_DEFAULTS " AND " ROLE_DEFAULT_ID " $"},
    {LEAD_REMAINING_SERVER_DEFAULT, VERBS_ANY, ROW(SERVER_DEFAULT_ID, "v", "0", "0", "concat(CASE "
     "WHEN " IS_SERVERS_DEFAULT " THEN " SERVER_DEFAULT_VERSION " END)") SERVER_DEFAULTS},
    {0},
};

const struct question catalog_volatile_built_ins = {
    LEAD_CALL, VERBS_ANY, BUILT_IN("proname") "proname $ AND oid < '16384' AND provolatile = 'v'"};
/* clang-format on */

#include "query/catalog_survey_query.h"

#include "query/catalog_sql.h"

#include <string.h>

/* In the text below, $ stands for "pg_catalog." and # for the first unread OID of the next kind
 * that has one. */
/* clang-format off */
#define OP(name) " OPERATOR($" name ") "
#define IS OP("=")
#define IS_USERS(oid) oid OP(">=") "'16384'"

#define LINES(fields) "(SELECT $string_agg($concat(" fields ", $chr(10)), '') FROM "
#define COUNTED(text) "$octet_length(" text "), ' ', " text

/* Definitions can be large, so a survey reads only the next few. */
#define IS_NEXT(catalog, test) "oid" IS "ANY (ARRAY(SELECT oid FROM $" catalog " WHERE oid" \
    OP(">=") "'#' AND " test " ORDER BY oid LIMIT 20))"
#define IF_SMALL(size, text) "CASE WHEN $pg_column_size(" size ")" OP(">") "8000 THEN '" \
    SURVEY_TOO_LARGE "' ELSE $concat(' ', " text ") END"

/* The OIDs of the languages internal, c and sql are 12 to 14. Code in C is harmless unless it is
 * volatile. */
#define IS_TRIGGERS "prorettype" IS "'2279' AND prolang" OP(">") "'14'"
#define BODY "CASE WHEN prolang" IS "(SELECT oid FROM $pg_language WHERE lanname" IS "'plpgsql') " \
    "THEN " IF_SMALL("prosrc", "prosrc") " ELSE '" SURVEY_TOO_LARGE "' END"
#define FUNCTIONS LINES("'0', oid, ' ', xmin, ' ', " IS_USERS("proargtypes[0]") " IS TRUE, " \
    IS_TRIGGERS ", provolatile" IS "'i', " COUNTED("proname") ", " \
    "CASE WHEN " IS_TRIGGERS " AND " \
    IS_NEXT("pg_proc", IS_TRIGGERS) " THEN $concat(" COUNTED(BODY) ") END") "$pg_proc WHERE " \
    IS_USERS("oid") " AND (prolang" OP(">") "'13' OR prokind" IS "'a' OR provolatile" IS "'v'))"

#define RELATIONS LINES("'R', oid, ' ', relkind" IS "'m', relhastriggers, relhasrules, " \
    "relrowsecurity, " COUNTED("relname")) "$pg_class WHERE " IS_USERS("reltype") " AND " \
    "relpersistence" OP("<>") "'t')"

#define CHECKED_DOMAINS "ANY (ARRAY(SELECT contypid FROM $pg_constraint WHERE " \
    IS_USERS("contypid") "))"
#define DOMAINS LINES("'T', oid, ' ', " COUNTED("typname")) "$pg_type WHERE oid" IS CHECKED_DOMAINS ")"

#define OBJECT(kind, id, version, rest, name, definition) "SELECT $concat('" kind "', " id ", ' ', " \
    version ", ' ', " rest ", " name "), $concat(" definition ") FROM $"
#define PART(kind, id, owner, verbs, definition) \
    OBJECT(kind, id, "xmin", owner ", ' ', " verbs, "' 0 '", definition)
#define OWNERLESS(kind, id, version, name, definition) \
    OBJECT(kind, id, version, "'0 0 0 '", COUNTED(name), definition)
#define AND " UNION ALL "

#define PARTS \
    PART("1", "oid", "ev_class", "CASE WHEN ev_type" IS "'1' THEN '0 0' ELSE '28 28' END", \
         "CASE WHEN " IS_NEXT("pg_rewrite", IS_USERS("oid")) " THEN " \
         IF_SMALL("ev_action", "ev_qual, ev_action") " END") "pg_rewrite WHERE " IS_USERS("oid") \
    AND PART("2", "oid", "polrelid", "'0 1'", "CASE WHEN " IS_NEXT("pg_policy", "true") " THEN " \
         IF_SMALL("polqual", "polqual, polwithcheck") " END") "pg_policy" \
    AND PART("3", "oid", "tgrelid", "$int2and(tgtype, '60'), ' 1'", "':funcid ', tgfoid, ' ', " \
         "tgqual") "pg_trigger WHERE " IS_USERS("tgfoid") " OR tgqual IS NOT NULL" \
    AND PART("4", "oid", "adrelid", "'22 1'", "adbin") "pg_attrdef WHERE " \
         MAY_MATTER("2604", "adbin") \
    AND PART("5", "oid", "CASE WHEN contype" IS "'f' THEN confrelid ELSE GREATEST(conrelid, " \
         "contypid) END", "CASE WHEN contype" IS "'f' THEN '56 56' WHEN conrelid" IS "'0' THEN " \
         "'0 1' ELSE '22 1' END", "CASE WHEN contype" IS "'f' THEN $concat(':relid ', conrelid) " \
         "END, conbin") "pg_constraint WHERE contype" IS "'f' OR contype" IS "'c' AND " \
         MAY_MATTER("2606", "conbin") \
    AND PART("6", "indexrelid", "indrelid", "'22 1'", "indexprs, indpred") "pg_index WHERE " \
         "indexprs IS NOT NULL OR indpred IS NOT NULL" \
    AND PART("@", "inhrelid", "inhparent", "'0 0'", "':relid ', inhrelid") "pg_inherits" \
    AND PART("@", "refobjid", "objid", "'22 1'", "':resulttype ', refobjid") "pg_depend WHERE " \
         "refclassid" IS "'1247' AND classid" IS "'1259' AND refobjid" IS CHECKED_DOMAINS

#define OTHERS \
    PART("7", "oid", "0", "'0 0'", "':funcid ', evtfoid") "pg_event_trigger WHERE evtevent" \
         OP("<>") "'login'" \
    AND PART("8", "oid", "0", "'0 0'", "':funcid ', castfunc") "pg_cast WHERE " IS_USERS("oid") \
    AND OWNERLESS("9", "oid", "xmin", "oprname", "':funcid ', oprcode::$oid") "pg_operator WHERE " \
         IS_USERS("oid") \
    AND OWNERLESS("[", ROLE_DEFAULT_ID, ROLE_DEFAULT_VERSION, "CASE WHEN setrole" IS "'0' THEN '' " \
         "ELSE $pg_get_userbyid(setrole) END", ROLE_DEFAULT_NAME) ROLE_DEFAULTS \
    AND OWNERLESS("]", SERVER_DEFAULT_ID, SERVER_DEFAULT_VERSION, "''", "name") SERVER_DEFAULTS \
         " AND " IS_SERVERS_DEFAULT

/* Roles are shared with databases of other encodings, so the text may be invalid in this one.
 * convert_to would fail on that. */
static const char *const pieces[] = {
    "$encode($byteain($textout($replace($concat(" FUNCTIONS ", " RELATIONS ", " DOMAINS ", ",
    LINES("head, " COUNTED("definition")) "(" PARTS AND,
    OTHERS " OFFSET 0) o (head, definition))), $chr(92), $repeat($chr(92), 2)))), 'escape')",
};
/* clang-format on */

void survey_query_add(struct buffer *sql, const struct survey *survey)
{
    int place = 0;
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
        for (const char *at = pieces[i]; *at; at += *at != '\0') {
            size_t length = strcspn(at, "$#");
            buffer_append(sql, at, length);
            at += length;
            if (*at == '$')
                buffer_add(sql, "pg_catalog.");
            else if (*at == '#')
                buffer_format(sql, "%u", survey ? survey->unread_from[place++] : 0);
        }
    }
}

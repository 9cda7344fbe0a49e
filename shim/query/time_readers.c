#include "query/time_readers.h"

#include "session/literal.h"
#include "sql/characters.h"
#include "sql/moment.h"
#include "sql/span.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum column {
    NAME,
    USES,
    /* of a default */
    COLUMN,
    ORDINAL,
    EXPRESSION,
    SCHEMA,
    IS_VISIBLE,
    HAS_COLUMN_GRANTS,
};

enum {
    SQL_BODIES_SINCE = 140000
};

struct time_reader {
    struct entry entry;
    unsigned uses;
};

/* Stands for the operators, casts and aggregates, whose functions no statement has to name. */
#define UNNAMED "pg_operator"

/* clang-format off */
#define WORD "'[a-z0-9_]+'"
#define READS_TIME " ~ '" SQL_TRANSACTION_TIME_PATTERN "'"
#define LOWER(text) "lower((" text ")::text COLLATE \"C\")"
#define FIRST_WORD(name) "coalesce(substring(" LOWER(name) " FROM " WORD "), '')"
#define IN_UTC(time) "to_char(" time " AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US') || '+00'"
#define SAYS(words) "(text ~ '[[:<:]](" words ")[[:>:]]')::int"

#define RELATIONS "r AS (SELECT oid, relname, relnamespace, relkind, " \
    "count(*) OVER (PARTITION BY relname) AS namesakes FROM pg_class WHERE oid >= 16384 AND " \
    "relkind IN ('r', 'p', 'v', 'f'))"

#define DEFAULTS \
    "defaults AS (SELECT * FROM (SELECT attrelid, relname, relnamespace, namesakes, attname, " \
    "rank() OVER (PARTITION BY attrelid ORDER BY attnum) - 1 AS ordinal, " \
    "CASE WHEN attgenerated = '' THEN " \
    "coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) END AS text, " \
    "bool_or(attacl IS NOT NULL) OVER (PARTITION BY relname) AS has_grants, " \
    "relkind <> 'v' AND has_column_privilege(attrelid, attnum, 'INSERT') = " \
    "has_any_column_privilege(attrelid, 'INSERT') AS is_open " \
    "FROM r JOIN pg_attribute ON attrelid = r.oid JOIN pg_type t ON t.oid = atttypid " \
    "LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum " \
    "WHERE attnum > 0 AND NOT attisdropped) a WHERE text IS NOT NULL)"

/* Using a name in one of these ways runs its text, which uses the names in it in these others. Where
 * those are NULL its words tell. A trigger in C may do anything, and so may SQL that is computed. */
#define DEFINITIONS \
    "d (name, uses, passed, text) AS (" \
    "SELECT proname, 1, NULL::int, CASE WHEN lanname NOT IN ('c', 'internal') THEN " \
    "concat_ws(' ', prosrc, %s, pg_get_expr(proargdefaults, 0), CASE WHEN prosrc ~* " \
    "'[[:<:]](execute[[:>:]]|spi_(exec|query)|query_to_xml)' THEN 'now(' END) " \
    "WHEN prorettype = 'trigger'::regtype THEN 'now(' END " \
    "FROM pg_proc p JOIN pg_language l ON l.oid = prolang WHERE p.oid >= 16384 " \
    "UNION ALL SELECT relname, u.uses, u.passed, pg_get_ruledef(w.oid) FROM r JOIN pg_rewrite w " \
    "ON ev_class = r.oid, (VALUES (1, 1), (28, 156)) u (uses, passed) " \
    "UNION ALL SELECT relname, 1, 1, concat_ws(' ', pg_get_expr(polqual, polrelid), " \
    "pg_get_expr(polwithcheck, polrelid)) FROM r JOIN pg_policy ON polrelid = r.oid " \
    "UNION ALL SELECT relname, tgtype & 60, 1, pg_get_triggerdef(g.oid) FROM r JOIN pg_trigger g " \
    "ON tgrelid = r.oid WHERE tgfoid >= 16384 " \
    "UNION ALL SELECT relname, 20, 1, pg_get_constraintdef(k.oid) FROM r JOIN pg_constraint k " \
    "ON conrelid = r.oid WHERE contype = 'c' " \
    "UNION ALL SELECT typname, 1, 1, pg_get_constraintdef(k.oid) FROM pg_constraint k " \
    "JOIN pg_type t ON t.oid = contypid WHERE t.oid >= 16384 " \
    "UNION ALL SELECT typname, 1, 1, format_type(typbasetype, -1) FROM pg_type " \
    "WHERE oid >= 16384 AND typbasetype >= 16384 " \
    "UNION ALL SELECT relname, 20, 1, format_type(atttypid, -1) FROM r JOIN pg_attribute " \
    "ON attrelid = r.oid WHERE atttypid >= 16384 " \
    "UNION ALL SELECT r.relname, (confdeltype NOT IN ('a', 'r'))::int * 8 + " \
    "(confupdtype NOT IN ('a', 'r'))::int * 16 + 32, 56, c.relname FROM r JOIN pg_constraint " \
    "ON confrelid = r.oid JOIN r c ON c.oid = conrelid " \
    "UNION ALL SELECT r.relname, 60, 60, c.relname FROM r JOIN pg_inherits ON inhparent = r.oid " \
    "JOIN r c ON c.oid = inhrelid " \
    "UNION ALL SELECT '" UNNAMED "', 1, 1, proname::text FROM pg_proc WHERE " \
    "oid >= 16384 AND oid IN (SELECT oprcode::oid FROM pg_operator UNION SELECT castfunc FROM " \
    "pg_cast UNION SELECT unnest(ARRAY[aggtransfn, aggfinalfn])::oid FROM pg_aggregate) " \
    "UNION ALL SELECT relname, 128, 1, text FROM defaults)"

/* A name with no ASCII letter or digit has the empty word. */
#define TEXTS \
    "texts AS (SELECT name, uses, text, coalesce(passed, 1 + 132 * " SAYS("insert|copy|merge|default") \
    " + 8 * " SAYS("delete|merge") " + 16 * " SAYS("update|merge") " + 32 * " SAYS("truncate") \
    ") AS passed FROM (SELECT " FIRST_WORD("name") " AS name, uses, passed, " LOWER("text") \
    " AS text FROM d) l), " \
    "words AS MATERIALIZED (SELECT DISTINCT name, uses, passed, m[1] AS word FROM texts, " \
    "regexp_matches(text, " WORD ", 'g') m " \
    "UNION SELECT name, uses, passed, '' FROM texts WHERE text ~ '[^[:ascii:]]')"

/* A default that calls a function cannot be written out, so it counts as a trigger would. */
#define READERS \
    "readers (name, uses) AS (SELECT name, uses FROM texts WHERE text" READS_TIME \
    " UNION SELECT w.name, CASE w.uses WHEN 128 THEN 4 ELSE w.uses END FROM readers x " \
    "JOIN words w ON w.word = x.name AND w.passed & x.uses <> 0)"

/* A default that all tables of that name share is given once, with no schema. One that the role may
 * not write out counts as a trigger would. */
#define ANSWER \
    "SELECT name, uses, NULL::name, NULL::int8, NULL, NULL::name, NULL::bool, NULL::bool " \
    "FROM readers " \
    "UNION SELECT relname::text COLLATE \"C\", CASE WHEN is_open THEN 128 ELSE 4 END, attname, " \
    "ordinal, text, CASE WHEN NOT is_shared THEN nspname END, " \
    "is_shared OR attrelid = (SELECT c.oid FROM pg_class c JOIN pg_namespace s ON " \
    "s.oid = c.relnamespace JOIN path ON path.name = s.nspname WHERE c.relname = f.relname " \
    "ORDER BY place LIMIT 1), has_grants FROM (SELECT *, namesakes = count(*) OVER " \
    "(PARTITION BY relname, attname, ordinal, text) AS is_shared FROM defaults WHERE " \
    LOWER("text") READS_TIME ") f JOIN pg_namespace n ON n.oid = relnamespace"
/* clang-format on */

/* A local time is no use near a change of the zone's offset, when it may stand for two. */
static const struct answer *ask_for_time(struct questions *questions, const char *time)
{
    struct buffer sql = {0};
    buffer_format(
        &sql,
        "SELECT " IN_UTC(
            "t") " FROM (SELECT nullif('%s', '')::timestamptz) v (t) WHERE "
                 "(t + interval '2h')::timestamp - (t - interval '2h')::timestamp = interval '4h'",
        time);
    return questions_ask_catalog(questions, ANSWER_FOR_STATEMENT, &sql);
}

/* Before version 15, an interval's text has no room for so many microseconds. */
static const struct answer *ask_for_beginning(struct questions *questions)
{
    struct buffer sql = {0};
    buffer_format(&sql,
                  "SELECT " IN_UTC("(timestamptz '2000-01-01 UTC' + "
                                   "%" PRId64 " * interval '1 microsecond')"),
                  questions->session->journal.began_at);
    return questions_ask_catalog(questions, ANSWER_FOR_STATEMENT, &sql);
}

static const struct answer *ask_for_readers(struct questions *questions)
{
    const struct libpq *pq = questions->session->pq;
    bool has_sql_bodies = pq->PQserverVersion(questions->conn) >= SQL_BODIES_SINCE;
    struct buffer sql = {0};
    const struct answer *path =
        questions_ask_text(questions, ANSWER_FOR_SCHEMA, "SELECT pg_catalog.current_schemas(true)");
    if (!path)
        return NULL;
    buffer_add(&sql, "WITH RECURSIVE path (name, place) AS (SELECT * FROM unnest((");
    literal_add(&sql, answer_text(path, 0, 0), dialect_encoding(pq, questions->conn));
    buffer_format(&sql,
                  ")::name[]) WITH ORDINALITY), " RELATIONS ", " DEFAULTS ", " DEFINITIONS ", ",
                  has_sql_bodies ? "pg_get_function_sqlbody(p.oid)" : "''");
    buffer_add(&sql, TEXTS ", " READERS " ");
    buffer_add(&sql, ANSWER);
    return questions_ask_catalog(questions, ANSWER_FOR_SCHEMA, &sql);
}

static void first_word(const char *name, char word[SQL_NAME_SIZE])
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    name += strcspn(name, letters);
    size_t length = strspn(name, letters), i = 0;
    for (; i < length && i < SQL_NAME_SIZE - 1; i++)
        word[i] = sql_lower(name[i]);
    word[i] = '\0';
}

static bool take_row(struct first_time *first, const struct answer *answer, int row)
{
    static const enum column parts[] = {NAME,   COLUMN,     ORDINAL,          EXPRESSION,
                                        SCHEMA, IS_VISIBLE, HAS_COLUMN_GRANTS};
    char word[SQL_NAME_SIZE];
    first_word(answer_text(answer, row, NAME), word);
    struct time_reader *reader = table_obtain(&first->readers, word, sizeof *reader);
    if (!reader)
        return false;
    reader->uses |= (unsigned)answer_number(answer, row, USES);
    for (size_t i = 0; *answer_text(answer, row, COLUMN) && i < sizeof parts / sizeof *parts; i++) {
        const char *text = answer_text(answer, row, parts[i]);
        buffer_append(&first->defaults, text, strlen(text) + 1);
    }
    return !first->defaults.failed;
}

bool time_readers_learn(struct questions *questions, const char *time)
{
    struct journal *journal = &questions->session->journal;
    struct first_time *first = &journal->first_time;
    const struct answer *exact =
        journal->began_at ? ask_for_beginning(questions) : ask_for_time(questions, time);
    const struct answer *readers = exact ? ask_for_readers(questions) : NULL;
    if (!readers)
        return false;
    journal_forget_first_time(journal);
    first->is_held = true;
    (void)snprintf(first->text, sizeof first->text, "%s", answer_text(exact, 0, 0));
    for (int row = 0; row < readers->rows; row++)
        questions->is_out_of_memory |= !take_row(first, readers, row);
    return true;
}

unsigned time_uses_in(struct sql_lexer text)
{
    static const struct {
        const char *words;
        unsigned uses;
    } verbs[] = {
        {"insert copy merge default", TIME_USE_INSERT | TIME_USE_DEFAULT},
        {"delete merge", TIME_USE_DELETE},
        {"update merge", TIME_USE_UPDATE},
        {"truncate", TIME_USE_TRUNCATE},
    };
    unsigned uses = TIME_USE_MENTION;
    for (struct sql_cursor at = sql_cursor_at(text); at.symbol != SYM_END_OF_TEXT; sql_move(&at)) {
        /* A row lock fires nothing. */
        if (sql_move_over_word(&at, "for key") && sql_at(&at, "update"))
            continue;
        for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
            if (sql_at(&at, verbs[i].words))
                uses |= verbs[i].uses;
    }
    return uses;
}

static unsigned uses_of(const struct first_time *first, const char *name)
{
    char word[SQL_NAME_SIZE];
    first_word(name, word);
    const struct time_reader *reader = table_find(&first->readers, word);
    return reader ? reader->uses : 0;
}

bool time_readers_are_named(const struct first_time *first, struct sql_lexer text, unsigned uses)
{
    char name[SQL_NAME_SIZE];
    if (uses_of(first, UNNAMED))
        return true;
    for (struct sql_cursor at = sql_cursor_at(text); at.symbol != SYM_END_OF_TEXT; sql_move(&at))
        if (at.symbol >= SYM_WORD &&
            (!sql_name_of(at.token, text.dialect, name) || uses_of(first, name) & uses))
            return true;
    return false;
}

bool time_readers_next_default(const struct first_time *first, size_t *offset,
                               struct time_default *found)
{
    const char *visible, *grants;
    const char **parts[] = {&found->table,  &found->column, &found->ordinal, &found->expression,
                            &found->schema, &visible,       &grants};
    if (*offset >= first->defaults.length)
        return false;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        *parts[i] = first->defaults.data + *offset;
        *offset += strlen(*parts[i]) + 1;
    }
    found->is_visible = *visible == 't';
    found->has_column_grants = *grants == 't';
    return true;
}

#include "query/table_columns.h"

#include "session/literal.h"
#include "sql/cursor.h"

enum column {
    NAME,
    NUMBER,
    TYPE,
    INITIAL,
    TAKES_NO_VALUE,
    HOLDS_WHOLE_TIME,
    LOOKALIKES,
    TRIGGER_MAY_DRAW,
};

/* clang-format off */
#define IDENTITY_DEFAULT \
    "(SELECT format('nextval(''%%s''::regclass)', objid) FROM pg_depend JOIN pg_sequence ON " \
    "seqrelid = objid WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND " \
    "refobjsubid = attnum AND classid = refclassid AND deptype = 'i')"

#define HAS_TRIGGER \
    "EXISTS (SELECT FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE " \
    "tgrelid = ANY (c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid))) AND "

/* 4 is INSERT. */
#define DRAWING_TRIGGER \
    HAS_TRIGGER "tgtype & 4 = 4 AND p.oid >= 16384 AND (prosrc ~* " \
    "'[[:<:]](nextval|execute|(insert|merge)[[:space:]]+into)[[:>:]]' OR EXISTS (SELECT FROM " \
    "regexp_matches(prosrc, '([[:alnum:]_]+)\"?[[:space:]]*[(]', 'g') m JOIN pg_proc f ON " \
    "f.proname IN (m[1]::name, lower(m[1])::name) WHERE f.oid >= 16384 AND provolatile = 'v')))"

/* 7 is BEFORE INSERT FOR EACH ROW. */
#define ASSIGNED_BY_TRIGGER \
    HAS_TRIGGER "tgtype & 7 = 7 AND " \
    "prosrc ~* format('new[.]\"?%%1$s\"?[[:space:]]*:?=|[[:<:]]new[[:space:]]*:?=|" \
    "(?<!insert )[[:<:]]into[[:space:]][^;]*[[:<:]]new([.]\"?%%1$s[[:>:]]|[[:space:];,])', " \
    "regexp_replace(attname, '[^a-zA-Z0-9_]', '.', 'g')))"

#define COLUMNS \
    "SELECT attname, attnum, format_type(atttypid, -1), CASE WHEN attidentity <> '' THEN " \
    IDENTITY_DEFAULT " WHEN attgenerated = '' THEN " \
    "coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) END, " \
    ASSIGNED_BY_TRIGGER " OR NOT has_column_privilege(c.oid, attnum, 'INSERT'), " \
    "atttypid IN ('timestamp'::regtype, 'timestamptz'::regtype) AND atttypmod IN (-1, 6), " \
    "(SELECT string_agg(proname, ' ') FROM pg_proc JOIN pg_language l ON l.oid = prolang WHERE " \
    "proname = ANY (string_to_array('" SQL_GENERATOR_FUNCTIONS "', ' ')::name[]) AND " \
    "lanname NOT IN ('c', 'internal')), " DRAWING_TRIGGER " " \
    "FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid " \
    "LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum " \
    "WHERE c.oid = '%u' AND relkind IN ('r', 'p') AND NOT relhasrules AND attnum > 0 AND " \
    "NOT attisdropped ORDER BY attnum"
/* clang-format on */

static const struct answer *ask_for_oid(struct questions *questions, struct sql_lexer name)
{
    struct buffer quoted = {0}, sql = {0};
    char part[SQL_NAME_SIZE];
    for (struct sql_cursor at = sql_cursor_at(name); at.symbol != SYM_END_OF_TEXT; sql_move(&at)) {
        if (at.symbol == SYM_DOT)
            buffer_add(&quoted, ".");
        else if (sql_name_of(at.token, name.dialect, part))
            literal_add_name(&quoted, part);
    }
    buffer_add(&sql, "SELECT pg_catalog.to_regclass(");
    literal_add(&sql, buffer_text(&quoted),
                dialect_encoding(questions->session->pq, questions->conn));
    buffer_add(&sql, ")::pg_catalog.oid");
    sql.failed |= quoted.failed;
    buffer_free(&quoted);
    return questions_ask(questions, ANSWER_FOR_SCHEMA, &sql, NULL);
}

bool table_columns_find(struct questions *questions, struct sql_lexer name,
                        struct table_columns *columns)
{
    const struct answer *answer = ask_for_oid(questions, name);
    struct buffer sql = {0};
    if (!answer)
        return false;
    columns->table = (Oid)answer_number(answer, 0, 0);
    buffer_format(&sql, COLUMNS, columns->table);
    columns->answer = questions_ask_catalog(questions, ANSWER_FOR_SCHEMA, &sql);
    columns->count = columns->answer ? columns->answer->rows : 0;
    return columns->answer != NULL;
}

struct table_column table_column_at(const struct questions *questions,
                                    const struct table_columns *columns, int ordinal)
{
    const struct answer *answer = columns->answer;
    return (struct table_column){
        .name = answer_text(answer, ordinal, NAME),
        .number = (int)answer_number(answer, ordinal, NUMBER),
        .type = answer_text(answer, ordinal, TYPE),
        .initial = dialect_lexer(questions->session->pq, questions->conn,
                                 answer_text(answer, ordinal, INITIAL)),
        .takes_no_value = answer_is_true(answer, ordinal, TAKES_NO_VALUE),
        .holds_whole_time = answer_is_true(answer, ordinal, HOLDS_WHOLE_TIME),
    };
}

bool table_columns_trigger_may_draw(const struct table_columns *columns)
{
    return answer_is_true(columns->answer, 0, TRIGGER_MAY_DRAW);
}

struct sql_generator table_columns_generator(const struct table_columns *columns,
                                             struct sql_lexer expression)
{
    struct sql_generator generator = sql_read_generator(expression);
    struct sql_cursor function = {.token = generator.function};
    return generator.kind && sql_at(&function, answer_text(columns->answer, 0, LOOKALIKES))
               ? (struct sql_generator){0}
               : generator;
}

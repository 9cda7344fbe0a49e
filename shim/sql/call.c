/* Tells calls from other names before a parenthesis, and knows what the built-in ones leave. */
#include "sql/characters.h"
#include "sql/constant.h"
#include "sql/decode.h"
#include "sql/reader.h"

#include <string.h>

enum {
    ARGUMENTS_READ = 3,
    BOOLEAN_SIZE = 8,
};

enum truth {
    TRUTH_UNKNOWN,
    TRUTH_FALSE,
    TRUTH_TRUE,
};

/* The first arguments of a call. One that is not a constant has no token. */
struct arguments {
    struct sql_constant values[ARGUMENTS_READ];
    size_t count;
    bool closed;
    bool named;
};

/* Gives up at a call whose own arguments will be read, so that nesting takes linear time. */
static bool move_over_argument(struct sql_cursor *cursor, struct arguments *arguments)
{
    for (size_t depth = 0; !sql_at_terminator(cursor); sql_move(cursor)) {
        enum sql_symbol symbol = cursor->symbol;
        if (symbol == SYM_SET_CONFIG || symbol == SYM_REPLICATION_SLOT || symbol == SYM_RUNS_SQL ||
            symbol == SYM_TS_REWRITE)
            return false;
        if (depth == 0 && (symbol == SYM_COMMA || symbol == SYM_CLOSE))
            return true;
        if (symbol == SYM_OPEN || sql_at(cursor, "["))
            depth++;
        else if (depth > 0 && (symbol == SYM_CLOSE || sql_at(cursor, "]")))
            depth--;
        else if (depth == 0 && sql_at(cursor, "=> :="))
            arguments->named = true;
    }
    return false;
}

static bool read_constant_argument(struct sql_cursor *cursor, struct sql_constant *value)
{
    if (sql_read_constant(cursor, value) &&
        (cursor->symbol == SYM_COMMA || cursor->symbol == SYM_CLOSE))
        return true;
    *value = (struct sql_constant){0};
    return false;
}

static struct arguments read_arguments(struct sql_cursor *cursor)
{
    struct arguments arguments = {0};
    do {
        sql_move(cursor);
        if (!read_constant_argument(cursor, &arguments.values[arguments.count++]) &&
            !move_over_argument(cursor, &arguments))
            return arguments;
    } while (cursor->symbol == SYM_COMMA && arguments.count < ARGUMENTS_READ);
    arguments.closed = sql_move_over(cursor, SYM_CLOSE);
    return arguments;
}

/* Whether the server receives just the characters of this string. N'' would lose its spaces. */
static bool is_text(struct sql_constant value)
{
    return value.token.kind == SQL_TOKEN_STRING && (value.casts & ~SQL_CAST_TEXT) == 0 &&
           !strchr("bnx", sql_lower(*value.token.start));
}

static unsigned parameter_in(struct sql_constant value, unsigned harmless_casts)
{
    if (value.token.kind != SQL_TOKEN_PARAMETER || (value.casts & ~harmless_casts) != 0)
        return 0;
    return sql_parameter_number(value.token);
}

static bool setting_name_in(struct sql_constant value, struct sql_dialect dialect,
                            char name[SQL_NAME_SIZE])
{
    if (!is_text(value) || !sql_string_of(value.token, dialect, name, SQL_NAME_SIZE))
        return false;
    sql_fold_case(name, dialect.encoding);
    return true;
}

static enum truth truth_of(struct sql_constant value, struct sql_dialect dialect)
{
    char text[BOOLEAN_SIZE];
    struct sql_cursor word = {.token = value.token};
    if (value.casts & SQL_CAST_OTHER)
        return TRUTH_UNKNOWN;
    if (sql_string_of(value.token, dialect, text, sizeof text))
        word.token = (struct sql_token){SQL_TOKEN_WORD, text, strlen(text)};
    if (memchr(word.token.start ? word.token.start : "", ' ', word.token.length))
        return TRUTH_UNKNOWN;
    if (sql_at(&word, "true t yes y on 1"))
        return TRUTH_TRUE;
    return sql_at(&word, "false f no n off 0") ? TRUTH_FALSE : TRUTH_UNKNOWN;
}

/* A cast on a parameter converts it from whichever type the program declared. */
static bool sets_plain_value(const struct arguments *arguments, struct sql_dialect dialect)
{
    const struct sql_constant *values = arguments->values;
    char name[SQL_NAME_SIZE];
    return arguments->closed &&
           (parameter_in(values[0], SQL_CAST_TEXT) ||
            (setting_name_in(values[0], dialect, name) && sql_is_restorable_setting(name))) &&
           (parameter_in(values[1], 0) ||
            (is_text(values[1]) && sql_string_is_known(values[1].token, dialect))) &&
           (parameter_in(values[2], SQL_CAST_BOOLEAN) ||
            truth_of(values[2], dialect) != TRUTH_UNKNOWN);
}

bool sql_only_sets_plain_values(struct sql_cursor targets)
{
    do {
        if (!sql_move_over_built_in(&targets, SYM_SET_CONFIG) || targets.symbol != SYM_OPEN)
            return false;
        struct arguments arguments = read_arguments(&targets);
        if (!sets_plain_value(&arguments, targets.lexer.dialect))
            return false;
        if (sql_move_over(&targets, SYM_AS) ? targets.symbol >= SYM_WORD : sql_at_name(&targets))
            sql_move(&targets);
    } while (sql_move_over(&targets, SYM_COMMA));
    return sql_at_terminator(&targets);
}

/* Takes the text that ends a statement on pg_settings. In a body, name may be a variable. */
static bool picks_one_setting(const struct sql_reader *reader, struct sql_cursor ending,
                              char name[SQL_NAME_SIZE])
{
    struct sql_constant value;
    return !sql_in_body(reader) && sql_move_over_word(&ending, "where") &&
           sql_move_over_word(&ending, "name") && sql_move_over_word(&ending, "=") &&
           sql_read_constant(&ending, &value) && sql_at_terminator(&ending) &&
           setting_name_in(value, ending.lexer.dialect, name);
}

void sql_note_settings_update(struct sql_reader *reader)
{
    struct sql_cursor ahead = sql_peek(&reader->cursor);
    struct sql_constant value;
    char name[SQL_NAME_SIZE];
    bool named = sql_move_over(&ahead, SYM_SET) && sql_move_over_word(&ahead, "setting") &&
                 sql_move_over_word(&ahead, "=") && sql_read_constant(&ahead, &value) &&
                 picks_one_setting(reader, ahead, name);
    reader->clues.setting_values = true;
    sql_report_setting(
        reader, (struct sql_setting){.form = SQL_SETTING_COMPUTED, .name = named ? name : NULL});
}

/* pg_dump sets what a server may lack by set_config(name, ...) FROM pg_settings WHERE name = ... */
static bool takes_name_from_view(const struct sql_reader *reader, struct sql_cursor after_call,
                                 char name[SQL_NAME_SIZE])
{
    struct sql_cursor argument = sql_peek(&reader->cursor);
    return sql_move_over_word(&argument, "name") && argument.symbol == SYM_COMMA &&
           sql_move_over_word(&after_call, "from") &&
           sql_move_over_built_in(&after_call, SYM_PG_SETTINGS) &&
           picks_one_setting(reader, after_call, name);
}

static struct sql_token text_between(const struct sql_cursor *from, const struct sql_cursor *to)
{
    return (struct sql_token){.start = from->token.start,
                              .length = (size_t)(to->token.start - from->token.start)};
}

/* Returns false for a function of the program's own that has this name and fewer arguments. */
__attribute__((noinline)) static bool note_set_config(struct sql_reader *reader)
{
    struct sql_cursor ahead = reader->cursor;
    struct sql_dialect dialect = ahead.lexer.dialect;
    struct arguments arguments = read_arguments(&ahead);
    if (arguments.closed && arguments.count < ARGUMENTS_READ &&
        !sql_has_hole(reader, text_between(&reader->cursor, &ahead)))
        return false;
    char name[SQL_NAME_SIZE];
    bool named = setting_name_in(arguments.values[0], dialect, name) ||
                 (arguments.closed && takes_name_from_view(reader, ahead, name));
    struct sql_setting setting = {
        .form = SQL_SETTING_COMPUTED,
        .name = named ? name : NULL,
        .local = truth_of(arguments.values[2], dialect) == TRUTH_TRUE,
    };
    /* In a body, $n is an argument of the routine and not a parameter of the statement. */
    if (!sql_in_body(reader)) {
        setting.name_parameter = parameter_in(arguments.values[0], SQL_CAST_TEXT);
        setting.local_parameter = parameter_in(arguments.values[2], SQL_CAST_BOOLEAN);
    }
    if (reader->clues.plain_settings) {
        setting.form = SQL_SETTING_VALUE;
        setting.value = arguments.values[1].token;
    }
    reader->clues.setting_values = true;
    sql_report_setting(reader, setting);
    return true;
}

__attribute__((noinline)) static bool may_read_read_only(const struct sql_reader *reader)
{
    struct sql_cursor ahead = sql_peek(&reader->cursor);
    struct sql_constant value;
    char name[SQL_NAME_SIZE];
    return !read_constant_argument(&ahead, &value) || sql_has_hole(reader, value.token) ||
           !setting_name_in(value, ahead.lexer.dialect, name) ||
           strcmp(name, "transaction_read_only") == 0;
}

/* The third argument makes a slot temporary. */
__attribute__((noinline)) static bool may_make_temporary_slot(struct sql_cursor ahead)
{
    struct arguments arguments = read_arguments(&ahead);
    if (arguments.named || arguments.count < ARGUMENTS_READ)
        return arguments.named || !arguments.closed;
    return truth_of(arguments.values[2], ahead.lexer.dialect) != TRUTH_FALSE;
}

__attribute__((noinline)) static bool is_transactional_message(struct sql_cursor ahead)
{
    struct sql_constant value;
    sql_move(&ahead);
    return read_constant_argument(&ahead, &value) &&
           truth_of(value, ahead.lexer.dialect) == TRUTH_TRUE;
}

/* ts_rewrite runs its second argument if it has no third. The others run their first. */
__attribute__((noinline)) static void read_sql_argument(struct sql_reader *reader,
                                                        enum sql_symbol function)
{
    struct sql_cursor ahead = reader->cursor;
    struct arguments arguments = read_arguments(&ahead);
    struct sql_constant sql = arguments.values[function == SYM_TS_REWRITE];
    if (function == SYM_TS_REWRITE && arguments.count == ARGUMENTS_READ)
        return;
    reader->statement->traits |= SQL_DYNAMIC;
    if (is_text(sql) && !arguments.named)
        sql_read_quoted(reader->scope, sql.token, ahead.lexer.dialect, reader->statement);
    else
        reader->statement->traits |= SQL_UNREADABLE;
}

/* Returns whether all is known of the function, so that its name is of no further use. */
static bool note_built_in(struct sql_reader *reader, enum sql_symbol function)
{
    struct sql_statement *statement = reader->statement;
    switch (function) {
    case SYM_SET_CONFIG:
        return note_set_config(reader);
    case SYM_ADVISORY_LOCK:
        statement->acquires |= SQL_STATE_LOCK;
        return true;
    case SYM_ADVISORY_UNLOCK:
        statement->releases |= SQL_STATE_LOCK;
        return true;
    case SYM_ADVISORY_XACT_LOCK:
        statement->acquires |= SQL_STATE_TRANSACTION_LOCK;
        return true;
    case SYM_SETSEED:
        statement->acquires |= SQL_STATE_SETTING;
        return false;
    case SYM_REPLICATION_SLOT:
        if (may_make_temporary_slot(reader->cursor))
            statement->acquires |= SQL_STATE_LIBRARY;
        statement->traits |= SQL_IRREVOCABLE;
        return false;
    case SYM_IRREVOCABLE:
        statement->traits |= SQL_IRREVOCABLE;
        return false;
    case SYM_EMIT_MESSAGE:
        if (!is_transactional_message(reader->cursor))
            statement->traits |= SQL_IRREVOCABLE;
        return false;
    case SYM_CURRENT_SETTING:
        if (may_read_read_only(reader))
            statement->traits |= SQL_READS_READ_ONLY;
        return false;
    case SYM_RUNS_SQL:
    case SYM_TS_REWRITE:
        read_sql_argument(reader, function);
        return false;
    case SYM_READS_ANY_TABLE:
        sql_mention(reader, SQL_MENTION_NAME, SQL_HOLE);
        return false;
    case SYM_CURRENT_QUERY:
        statement->traits |= SQL_READS_OWN_TEXT;
        return false;
    case SYM_LARGE_OBJECT:
        statement->traits |= SQL_LARGE_OBJECT;
        return false;
    default:
        return false;
    }
}

static bool is_call(const struct sql_reader *reader, unsigned roles, struct sql_place place)
{
    switch (place.lead) {
    case SYM_AS:
    case SYM_INTO:
    case SYM_REFERENCES:
    case SYM_TABLE:
    case SYM_TYPECAST:
    case SYM_WITH:
        return false;
    case SYM_CLOSE:
        return reader->clues.prefix_group;
    default:
        return !(roles & SQL_ROLE_INFIX) || !(place.previous_roles & SQL_ROLE_FINAL);
    }
}

/* Elsewhere the name may be an alias, a common table or an index method. */
static bool is_certain_call(const struct sql_reader *reader, struct sql_place place)
{
    if (sql_in_body(reader) || reader->clues.defines || reader->statement->kind == SQL_OTHER)
        return false;
    return place.lead == SYM_SELECT || place.lead == SYM_CALL || place.lead == SYM_OPERATOR ||
           place.previous_roles == SQL_ROLE_KEYWORD ||
           (!reader->clues.after_with && (place.lead == SYM_OPEN || place.lead == SYM_COMMA));
}

/* The last part of a name in a string, as the server reads it for a regclass. */
static const char *relation_in(char *text, enum sql_encoding encoding)
{
    char *close = strrchr(text, '"'), *dot = strrchr(text, '.');
    if (close && !close[1]) {
        char *open = memrchr(text, '"', (size_t)(close - text));
        *close = '\0';
        return open && (open == text || open[-1] == '.') ? open + 1 : SQL_HOLE;
    }
    char *name = dot ? dot + 1 : text;
    sql_fold_case(name, encoding);
    return strpbrk(name, "\" \t\r\n") || (*name >= '0' && *name <= '9') ? SQL_HOLE : name;
}

__attribute__((noinline)) static void mention_sequence(struct sql_reader *reader)
{
    struct sql_cursor ahead = sql_peek(&reader->cursor);
    struct sql_dialect dialect = ahead.lexer.dialect;
    struct sql_constant value;
    char text[SQL_NAME_SIZE];
    bool is_told = read_constant_argument(&ahead, &value) && value.token.kind == SQL_TOKEN_STRING &&
                   sql_string_of(value.token, dialect, text, sizeof text);
    sql_mention(reader, SQL_MENTION_SEQUENCE,
                is_told ? relation_in(text, dialect.encoding) : SQL_HOLE);
}

/* The functions that are not inlined keep their buffers off the stack of those that go deeper. */
__attribute__((noinline)) static void
report_call(struct sql_reader *reader, const struct sql_cursor *name, struct sql_place place)
{
    const struct sql_visitor *visitor = reader->scope.visitor;
    char routine[SQL_NAME_SIZE];
    if (sql_has_hole(reader, name->token) ||
        !sql_name_of(name->token, name->lexer.dialect, routine)) {
        reader->statement->traits |= SQL_UNREADABLE;
        return;
    }
    if (visitor->routine)
        visitor->routine(visitor->context, routine);
    if (strcmp(routine, "nextval") == 0 || strcmp(routine, "setval") == 0)
        mention_sequence(reader);
    if (is_certain_call(reader, place))
        sql_mention(reader, SQL_MENTION_CALLED, routine);
}

void sql_note_call(struct sql_reader *reader, const struct sql_cursor *name, struct sql_place place)
{
    if (!is_call(reader, name->roles, place))
        return;
    /* An extension's functions are in whichever schema it was installed. */
    if (name->symbol == SYM_LIBRARY_STATE)
        reader->statement->acquires |= SQL_STATE_LIBRARY;
    bool in_catalog = place.previous != SYM_DOT || place.qualifier == SYM_PG_CATALOG;
    if (!in_catalog || !note_built_in(reader, name->symbol))
        report_call(reader, name, place);
}

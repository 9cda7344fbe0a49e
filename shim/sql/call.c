/* Tells calls from other names before a parenthesis, and knows what the built-in ones leave. */
#include "sql/arguments.h"
#include "sql/characters.h"
#include "sql/decode.h"
#include "sql/reader.h"

#include <string.h>

/* The third argument makes a slot temporary. */
__attribute__((noinline)) static bool may_make_temporary_slot(struct sql_cursor ahead)
{
    struct sql_arguments arguments = sql_read_arguments(&ahead);
    if (arguments.named || arguments.count < SQL_ARGUMENTS_READ)
        return arguments.named || !arguments.closed;
    return sql_truth_of(arguments.values[2], ahead.lexer.dialect) != SQL_TRUTH_FALSE;
}

__attribute__((noinline)) static bool is_transactional_message(struct sql_cursor ahead)
{
    struct sql_constant value;
    sql_move(&ahead);
    return sql_read_constant_argument(&ahead, &value) &&
           sql_truth_of(value, ahead.lexer.dialect) == SQL_TRUTH_TRUE;
}

/* ts_rewrite runs its second argument if it has no third. The others run their first. */
__attribute__((noinline)) static void read_sql_argument(struct sql_reader *reader,
                                                        enum sql_symbol function)
{
    struct sql_cursor ahead = reader->cursor;
    struct sql_arguments arguments = sql_read_arguments(&ahead);
    struct sql_constant sql = arguments.values[function == SYM_TS_REWRITE];
    if (function == SYM_TS_REWRITE && arguments.count == SQL_ARGUMENTS_READ)
        return;
    reader->statement->traits |= SQL_DYNAMIC;
    if (sql_is_text(sql) && !arguments.named)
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
        return sql_note_set_config(reader);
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
        statement->acquires |= SQL_STATE_LIBRARY;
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
        if (sql_may_read_read_only(reader))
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
    bool is_told = sql_read_constant_argument(&ahead, &value) &&
                   value.token.kind == SQL_TOKEN_STRING &&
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
    if (sql_in_body(reader) && (strcmp(routine, "currval") == 0 || strcmp(routine, "lastval") == 0))
        reader->statement->traits |= SQL_READS_LAST_DRAW;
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

/* A function of one argument may be written as if it were a field of that. */
void sql_note_field_call(struct sql_reader *reader, const struct sql_cursor *name)
{
    const struct sql_visitor *visitor = reader->scope.visitor;
    struct sql_statement *statement = reader->statement;
    sql_mention_token(reader, SQL_MENTION_FIELD, name->token);
    if (sql_at(name, "nextval") && visitor->routine) {
        visitor->routine(visitor->context, "nextval");
        sql_mention(reader, SQL_MENTION_SEQUENCE, SQL_HOLE);
    }
    switch (name->symbol) {
    case SYM_ADVISORY_LOCK:
    case SYM_ADVISORY_UNLOCK:
    case SYM_ADVISORY_XACT_LOCK:
    case SYM_SETSEED:
    case SYM_IRREVOCABLE:
    case SYM_LARGE_OBJECT:
        note_built_in(reader, name->symbol);
        break;
    case SYM_LIBRARY_STATE:
        statement->acquires |= SQL_STATE_LIBRARY;
        break;
    case SYM_REPLICATION_SLOT:
        statement->traits |= SQL_IRREVOCABLE;
        break;
    case SYM_CURRENT_SETTING:
        statement->traits |= SQL_READS_READ_ONLY;
        break;
    case SYM_RUNS_SQL:
        statement->traits |= SQL_UNREADABLE;
        break;
    default:
        break;
    }
}

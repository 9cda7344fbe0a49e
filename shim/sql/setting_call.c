/* Reads the ways to a setting other than SET and SHOW: set_config, current_setting, pg_settings. */
#include "sql/arguments.h"
#include "sql/characters.h"
#include "sql/decode.h"
#include "sql/reader.h"

#include <string.h>

static unsigned parameter_in(struct sql_constant value, unsigned harmless_casts)
{
    if (value.token.kind != SQL_TOKEN_PARAMETER || (value.casts & ~harmless_casts) != 0)
        return 0;
    return sql_parameter_number(value.token);
}

static bool setting_name_in(struct sql_constant value, struct sql_dialect dialect,
                            char name[SQL_NAME_SIZE])
{
    if (!sql_is_text(value) || !sql_string_of(value.token, dialect, name, SQL_NAME_SIZE))
        return false;
    sql_fold_case(name, dialect.encoding);
    return true;
}

/* A cast on a parameter converts it from whichever type the program declared. */
static bool sets_plain_value(const struct sql_arguments *arguments, struct sql_dialect dialect)
{
    const struct sql_constant *values = arguments->values;
    char name[SQL_NAME_SIZE];
    return arguments->closed &&
           (parameter_in(values[0], SQL_CAST_TEXT) ||
            (setting_name_in(values[0], dialect, name) && sql_is_restorable_setting(name))) &&
           (parameter_in(values[1], 0) ||
            (sql_is_text(values[1]) && sql_string_is_known(values[1].token, dialect))) &&
           (parameter_in(values[2], SQL_CAST_BOOLEAN) ||
            sql_truth_of(values[2], dialect) != SQL_TRUTH_UNKNOWN);
}

bool sql_only_sets_plain_values(struct sql_cursor targets)
{
    do {
        if (!sql_move_over_built_in(&targets, SYM_SET_CONFIG) || targets.symbol != SYM_OPEN)
            return false;
        struct sql_arguments arguments = sql_read_arguments(&targets);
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

__attribute__((noinline)) bool sql_note_set_config(struct sql_reader *reader)
{
    struct sql_cursor ahead = reader->cursor;
    struct sql_dialect dialect = ahead.lexer.dialect;
    struct sql_arguments arguments = sql_read_arguments(&ahead);
    if (arguments.closed && arguments.count < SQL_ARGUMENTS_READ &&
        !sql_has_hole(reader, text_between(&reader->cursor, &ahead)))
        return false;
    char name[SQL_NAME_SIZE];
    bool named = setting_name_in(arguments.values[0], dialect, name) ||
                 (arguments.closed && takes_name_from_view(reader, ahead, name));
    struct sql_setting setting = {
        .form = SQL_SETTING_COMPUTED,
        .name = named ? name : NULL,
        .local = sql_truth_of(arguments.values[2], dialect) == SQL_TRUTH_TRUE,
    };
    /* In a body, $n is an argument of the routine and not a parameter of the statement. */
    if (!sql_in_body(reader)) {
        setting.name_parameter = parameter_in(arguments.values[0], SQL_CAST_TEXT);
        setting.local_parameter = parameter_in(arguments.values[2], SQL_CAST_BOOLEAN);
    }
    if (named && sql_in_body(reader) && strcmp(name, "search_path") == 0 &&
        (!sql_is_text(arguments.values[1]) || sql_has_hole(reader, arguments.values[1].token)))
        reader->statement->traits |= SQL_NAMES_PG_TEMP;
    if (reader->clues.plain_settings) {
        setting.form = SQL_SETTING_VALUE;
        setting.value = arguments.values[1].token;
    }
    reader->clues.setting_values = true;
    sql_report_setting(reader, setting);
    return true;
}

__attribute__((noinline)) bool sql_may_read_read_only(const struct sql_reader *reader)
{
    struct sql_cursor ahead = sql_peek(&reader->cursor);
    struct sql_constant value;
    char name[SQL_NAME_SIZE];
    return !sql_read_constant_argument(&ahead, &value) || sql_has_hole(reader, value.token) ||
           !setting_name_in(value, ahead.lexer.dialect, name) ||
           strcmp(name, "transaction_read_only") == 0;
}

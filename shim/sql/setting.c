/* Reads SET, RESET and SHOW, and gives each setting its one name. */
#include "sql/decode.h"
#include "sql/reader.h"

#include <string.h>

static bool belongs_to_transaction(const char *name)
{
    return strcmp(name, "transaction_isolation") == 0 ||
           strcmp(name, "transaction_read_only") == 0 ||
           strcmp(name, "transaction_deferrable") == 0;
}

/* To set the seed again would start the same random numbers anew. */
static bool is_seed(const char *name)
{
    return strcmp(name, "seed") == 0;
}

bool sql_is_restorable_setting(const char *name)
{
    return !belongs_to_transaction(name) && !is_seed(name);
}

const char *sql_current_setting_name(const char *name)
{
    static const char *const renamed[][2] = {
        {"sort_mem", "work_mem"},
        {"vacuum_mem", "maintenance_work_mem"},
    };
    for (size_t i = 0; i < sizeof renamed / sizeof *renamed; i++)
        if (strcmp(name, renamed[i][0]) == 0)
            return renamed[i][1];
    return name;
}

void sql_report_setting(struct sql_reader *reader, struct sql_setting setting)
{
    if (sql_in_body(reader)) {
        setting.form = SQL_SETTING_COMPUTED;
        if (setting.name && strstr(setting.name, SQL_HOLE))
            setting.name = NULL;
    }
    if (!setting.name && !setting.name_parameter) {
        if (!setting.local) {
            reader->statement->acquires |= SQL_STATE_SETTING;
            return;
        }
        /* It ends with the transaction, but a table that it sent to pg_temp does not. */
        setting = (struct sql_setting){
            .name = "search_path", .form = SQL_SETTING_COMPUTED, .local = true};
    }
    if (setting.name) {
        if (is_seed(setting.name) && setting.form != SQL_SETTING_DEFAULT)
            reader->statement->acquires |= SQL_STATE_LIBRARY;
        if (belongs_to_transaction(setting.name) && setting.form == SQL_SETTING_COMPUTED)
            reader->statement->traits |= SQL_ALTERS_MODES;
        if (!sql_is_restorable_setting(setting.name))
            return;
        setting.name = sql_current_setting_name(setting.name);
    }
    const struct sql_visitor *visitor = reader->scope.visitor;
    if (visitor->setting)
        visitor->setting(visitor->context, &setting);
}

/* Returns name, or NULL where it cannot be told. The server ignores its case even in quotes. */
static const char *read_dotted_name(struct sql_reader *reader, char name[SQL_NAME_SIZE])
{
    const struct sql_cursor *cursor = &reader->cursor;
    size_t length = 0;
    do {
        char part[SQL_NAME_SIZE];
        if (sql_has_hole(reader, cursor->token) ||
            !sql_name_of(cursor->token, cursor->lexer.dialect, part))
            return NULL;
        size_t size = strlen(part) + 1;
        if (size > SQL_NAME_SIZE - length)
            return NULL;
        if (length > 0)
            name[length - 1] = '.';
        memcpy(name + length, part, size);
        length += size;
        sql_advance(reader);
    } while (sql_accept(reader, "."));
    sql_fold_case(name, cursor->lexer.dialect.encoding);
    return name;
}

/* None of SET's keywords is reserved, so each may also start the name of a setting. */
static bool at_assignment(const struct sql_reader *reader)
{
    struct sql_cursor next = sql_peek(&reader->cursor);
    return sql_at(&next, "to = . from");
}

static const char *read_phrase(struct sql_reader *reader)
{
    if (sql_accept_phrase(reader, "time", "zone"))
        return "timezone";
    if (sql_accept_phrase(reader, "session", "authorization"))
        return "session_authorization";
    if (sql_accept_phrase(reader, "xml", "option"))
        return "xmloption";
    if (sql_accept_phrase(reader, "transaction", "isolation"))
        return "transaction_isolation";
    return NULL;
}

static void report_named(struct sql_reader *reader, struct sql_setting setting)
{
    bool of_transaction = setting.name && belongs_to_transaction(setting.name);
    reader->statement->kind = of_transaction ? SQL_SET_TRANSACTION : SQL_SET;
    sql_report_setting(reader, setting);
}

static void read_characteristics(struct sql_reader *reader, struct sql_setting setting)
{
    static const char *const names[] = {
        "default_transaction_isolation",
        "default_transaction_read_only",
        "default_transaction_deferrable",
    };
    sql_accept_phrase(reader, "as", "transaction");
    unsigned modes = sql_read_modes(reader);
    if (!sql_at_end(reader) && sql_in_body(reader))
        modes = SQL_MODE_ISOLATION | SQL_MODE_READ_ONLY | SQL_MODE_DEFERRABLE;
    if (modes & (modes - 1))
        setting.form = SQL_SETTING_COMPUTED;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        setting.name = names[i];
        if (modes & (1U << i))
            report_named(reader, setting);
    }
}

static bool read_scope(struct sql_reader *reader)
{
    if (at_assignment(reader))
        return false;
    struct sql_cursor next = sql_peek(&reader->cursor);
    if (!sql_at(&next, "authorization characteristics") && sql_accept(reader, "session"))
        return false;
    if (sql_move_over_word(&next, "characteristics") && next.symbol != SYM_AS &&
        sql_accept(reader, "session"))
        return false;
    return sql_accept(reader, "local");
}

/* Reads a form with a syntax of its own. Returns false if that leaves nothing to report. */
static bool read_special_form(struct sql_reader *reader, struct sql_setting *setting)
{
    if (sql_accept(reader, "constraints") || sql_accept_phrase(reader, "transaction", "snapshot"))
        return false;
    if (sql_accept_phrase(reader, "session", "characteristics")) {
        read_characteristics(reader, *setting);
        return false;
    }
    if (sql_accept(reader, "transaction"))
        setting->name = "transaction_isolation";
    else if (sql_accept(reader, "names"))
        setting->name = "client_encoding";
    else if (sql_accept(reader, "schema"))
        setting->name = "search_path";
    else
        setting->name = read_phrase(reader);
    return true;
}

/* Takes the place after the name. SET NAMES needs no value, and LOCAL is one after TIME ZONE. */
static bool asks_for_default(struct sql_cursor value, const char *name)
{
    if (sql_move_over_word(&value, "to ="))
        return sql_at(&value, "default");
    return sql_at_terminator(&value) || sql_at(&value, "default") ||
           (sql_at(&value, "local") && strcmp(name, "timezone") == 0);
}

__attribute__((noinline)) static bool has_computed_value(const struct sql_reader *reader)
{
    for (struct sql_cursor ahead = reader->cursor; !sql_at_terminator(&ahead); sql_move(&ahead))
        if (sql_has_hole(reader, ahead.token))
            return true;
    return false;
}

void sql_read_set(struct sql_reader *reader)
{
    char name[SQL_NAME_SIZE];
    sql_advance(reader);
    reader->clues.setting_values = true;
    struct sql_setting setting = {.form = SQL_SETTING_STATEMENT, .local = read_scope(reader)};
    if (!at_assignment(reader) && !read_special_form(reader, &setting))
        return;
    if (!setting.name) {
        if (reader->cursor.symbol < SYM_WORD && !sql_in_body(reader))
            return;
        setting.name = read_dotted_name(reader, name);
    }
    if (setting.name && strcmp(setting.name, "search_path") == 0 && has_computed_value(reader))
        reader->statement->traits |= SQL_NAMES_PG_TEMP;
    if (sql_accept_phrase(reader, "from", "current"))
        setting.form = SQL_SETTING_COMPUTED;
    else if (setting.name && asks_for_default(reader->cursor, setting.name))
        setting.form = SQL_SETTING_DEFAULT;
    report_named(reader, setting);
}

void sql_read_reset(struct sql_reader *reader)
{
    char name[SQL_NAME_SIZE];
    sql_advance(reader);
    if (sql_accept(reader, "all")) {
        reader->statement->kind = SQL_RESET_ALL;
    } else if (reader->cursor.symbol >= SYM_WORD) {
        struct sql_setting setting = {.form = SQL_SETTING_DEFAULT, .name = read_phrase(reader)};
        if (!setting.name)
            setting.name = read_dotted_name(reader, name);
        report_named(reader, setting);
    }
}

void sql_read_show(struct sql_reader *reader)
{
    char name[SQL_NAME_SIZE];
    reader->statement->kind = SQL_SHOW;
    sql_advance(reader);
    if (!read_dotted_name(reader, name) || strcmp(name, "all") == 0 ||
        strcmp(name, "transaction_read_only") == 0)
        reader->statement->traits |= SQL_READS_READ_ONLY;
}

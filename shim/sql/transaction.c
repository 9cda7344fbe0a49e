/* Reads the statements that begin and end transactions and savepoints. */
#include "base/hot.h"
#include "sql/reader.h"

static unsigned read_mode(struct sql_reader *reader)
{
    if (sql_accept_phrase(reader, "isolation", "level")) {
        if (sql_accept(reader, "serializable") || sql_accept_phrase(reader, "repeatable", "read") ||
            sql_accept_phrase(reader, "read", "committed uncommitted"))
            return SQL_MODE_ISOLATION;
        reader->statement->traits |= SQL_MALFORMED;
        return 0;
    }
    if (sql_accept_phrase(reader, "read", "only write"))
        return SQL_MODE_READ_ONLY;
    if (sql_accept(reader, "deferrable") || sql_accept_phrase(reader, "not", "deferrable"))
        return SQL_MODE_DEFERRABLE;
    return 0;
}

unsigned sql_read_modes(struct sql_reader *reader)
{
    unsigned modes = 0;
    while (!sql_at_end(reader)) {
        bool after_comma = modes && sql_accept(reader, ",");
        unsigned mode = read_mode(reader);
        if (!mode) {
            if (after_comma)
                reader->statement->traits |= SQL_MALFORMED;
            break;
        }
        modes |= mode;
    }
    return modes;
}

/* A savepoint may itself be called savepoint. */
static bool read_savepoint(struct sql_reader *reader, enum sql_kind kind)
{
    struct sql_cursor next = sql_peek(&reader->cursor);
    if (kind != SQL_SAVEPOINT && sql_at_name(&next))
        sql_accept(reader, "savepoint");
    if (!sql_accept_name(reader))
        return false;
    reader->statement->kind = kind;
    return true;
}

static bool read_ending(struct sql_reader *reader, enum sql_symbol verb)
{
    struct sql_statement *statement = reader->statement;
    if ((verb == SYM_COMMIT || verb == SYM_ROLLBACK) && sql_accept(reader, "prepared")) {
        statement->traits |= SQL_MAY_COMMIT;
        sql_skip_rest(reader);
        return true;
    }
    sql_accept(reader, "work transaction");
    if (verb == SYM_ROLLBACK && sql_accept(reader, "to"))
        return read_savepoint(reader, SQL_ROLLBACK_TO);
    statement->kind = verb == SYM_COMMIT || verb == SYM_END ? SQL_COMMIT : SQL_ROLLBACK;
    if (!sql_accept(reader, "and") || sql_accept_phrase(reader, "no", "chain"))
        return true;
    if (!sql_accept(reader, "chain"))
        return false;
    statement->traits |= SQL_CHAINS;
    return true;
}

static bool read_after_verb(struct sql_reader *reader, enum sql_symbol verb)
{
    switch (verb) {
    case SYM_BEGIN:
    case SYM_START:
        if (!sql_accept(reader, verb == SYM_BEGIN ? "work transaction" : "transaction") &&
            verb == SYM_START)
            return false;
        reader->statement->kind = SQL_BEGIN;
        sql_read_modes(reader);
        return true;
    case SYM_SAVEPOINT:
        return read_savepoint(reader, SQL_SAVEPOINT);
    case SYM_RELEASE:
        return read_savepoint(reader, SQL_RELEASE);
    default:
        return read_ending(reader, verb);
    }
}

void sql_read_transaction_control(struct sql_reader *reader)
{
    enum sql_symbol verb = reader->cursor.symbol;
    sql_advance(reader);
    if (!read_after_verb(reader, verb) || !sql_at_end(reader))
        reader->statement->traits |= SQL_MALFORMED;
}

static inline bool spells(const char *text, size_t length, const char *word)
{
    size_t i = 0;
    while (i < length && (text[i] | ('a' - 'A')) == word[i])
        i++;
    return i == length && !word[i];
}

HOT bool sql_read_bare_control(const char *sql, size_t length, struct sql_statement *statement)
{
    length -= length && sql[length - 1] == ';';
    *statement = (struct sql_statement){.start = sql, .length = length};
    if (spells(sql, length, "begin"))
        statement->kind = SQL_BEGIN;
    else if (spells(sql, length, "commit") || spells(sql, length, "end"))
        statement->kind = SQL_COMMIT;
    else if (spells(sql, length, "rollback"))
        statement->kind = SQL_ROLLBACK;
    else
        return false;
    return true;
}

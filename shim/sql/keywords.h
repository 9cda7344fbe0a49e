/* The words whose meaning the classifier must know at once, wherever they stand. */
#pragma once

#include "sql/lexer.h"

enum sql_symbol {
    SYM_END_OF_TEXT,
    SYM_UNTERMINATED,
    SYM_STRING,
    SYM_NUMBER,
    SYM_PARAMETER,
    SYM_OPERATOR,
    SYM_OPEN,
    SYM_CLOSE,
    SYM_COMMA,
    SYM_DOT,
    SYM_SEMICOLON,
    SYM_TYPECAST,
    SYM_PUNCTUATION,
    SYM_WORD, /* any other word or quoted name; all that follow are words too */

    SYM_ABORT,
    SYM_ALTER,
    SYM_AS,
    SYM_BEGIN,
    SYM_CALL,
    SYM_CAST,
    SYM_CLOSE_CURSOR,
    SYM_COMMIT,
    SYM_CONCURRENTLY,
    SYM_CONFLICT,
    SYM_COPY,
    SYM_CREATE,
    SYM_DEALLOCATE,
    SYM_DELETE,
    SYM_DISCARD,
    SYM_DISTINCT,
    SYM_DO,
    SYM_DROP,
    SYM_END,
    SYM_EXECUTE,
    SYM_EXPLAIN,
    SYM_FOR,
    SYM_INSERT,
    SYM_INTO,
    SYM_JOIN,
    SYM_LISTEN,
    SYM_LOAD,
    SYM_LOCK,
    SYM_MAINTENANCE, /* starts a statement that holds no expression, such as VACUUM */
    SYM_MERGE,
    SYM_ON,
    SYM_ONLY,
    SYM_OPERATOR_WORD,
    SYM_PLAIN_WRITE, /* starts a write that holds no expression, such as GRANT */
    SYM_PREPARE,
    SYM_RECURSIVE,
    SYM_REFERENCES,
    SYM_RELEASE,
    SYM_RESET,
    SYM_ROLLBACK,
    SYM_SAVEPOINT,
    SYM_SCHEMA,
    SYM_SELECT,
    SYM_SET,
    SYM_SHOW,
    SYM_START,
    SYM_TABLE,
    SYM_UNLISTEN,
    SYM_UPDATE,
    SYM_VALUES,
    SYM_WITH,

    SYM_PG_CATALOG,
    SYM_PG_PREPARED_STATEMENTS,
    SYM_PG_SETTINGS,
    SYM_PG_TEMP,

    SYM_ADVISORY_LOCK,
    SYM_ADVISORY_UNLOCK,
    SYM_ADVISORY_XACT_LOCK,
    SYM_CURRENT_QUERY,
    SYM_CURRENT_SETTING,
    SYM_EMIT_MESSAGE,
    SYM_IRREVOCABLE,
    SYM_LARGE_OBJECT,
    SYM_LIBRARY_STATE,
    SYM_READS_ANY_TABLE,
    SYM_REPLICATION_SLOT,
    SYM_RUNS_SQL,
    SYM_TS_REWRITE,
    SYM_SETSEED,
    SYM_SET_CONFIG,
};

/* What the grammar lets a token be. */
enum sql_role {
    SQL_ROLE_NAME = 1 << 0,    /* may name a table or column */
    SQL_ROLE_ROUTINE = 1 << 1, /* may name a function */
    SQL_ROLE_FINAL = 1 << 2,   /* no expression starts right after it */
    SQL_ROLE_INFIX = 1 << 3,   /* is a keyword where no expression can start */
    SQL_ROLE_KEYWORD = 1 << 4, /* loses its meaning in quotes or after a dot */
    SQL_ROLE_PLAIN = SQL_ROLE_NAME | SQL_ROLE_ROUTINE | SQL_ROLE_FINAL,
};

struct sql_meaning {
    enum sql_symbol symbol;
    unsigned roles; /* enum sql_role */
};

/* Takes a word, not empty, in any letter case. Other text may be taken for a word like it. */
struct sql_meaning sql_meaning_of(const char *word, size_t length);

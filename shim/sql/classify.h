/* Tells what each statement of a string is and what it may do to the session, in one pass. */
#pragma once

#include "sql/lexer.h"

enum sql_kind {
    SQL_READ,  /* SELECT, VALUES, TABLE, or WITH or EXPLAIN over those; no INTO, no FOR UPDATE */
    SQL_SHOW,  /* SHOW */
    SQL_WRITE, /* known to behave the same alone and in a transaction block */
    SQL_CALL,  /* name is the procedure, which may commit */
    SQL_COPY,
    SQL_OTHER, /* anything else: VACUUM, LOCK, DECLARE, a DO block that may commit, nonsense */
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_ROLLBACK,
    SQL_PREPARE_TRANSACTION,
    SQL_SAVEPOINT,       /* name */
    SQL_RELEASE,         /* name */
    SQL_ROLLBACK_TO,     /* name */
    SQL_SET,             /* SET, RESET, or a SELECT of nothing but set_config on plain values */
    SQL_SET_TRANSACTION, /* isolation, access mode or deferrability, in any spelling */
    SQL_RESET_ALL,
    SQL_DISCARD_ALL,
    SQL_PREPARE,    /* name, body */
    SQL_EXECUTE,    /* name */
    SQL_DEALLOCATE, /* name */
    SQL_DEALLOCATE_ALL,
};

/* What a backend can hold that a new one lacks. */
enum sql_state {
    SQL_STATE_LOCK = 1 << 0, /* a session advisory lock */
    SQL_STATE_TEMP = 1 << 1,
    SQL_STATE_CURSOR = 1 << 2, /* WITH HOLD */
    SQL_STATE_LISTEN = 1 << 3,
    SQL_STATE_LIBRARY = 1 << 4,          /* LOAD, the seed, or the like of a dblink */
    SQL_STATE_SETTING = 1 << 5,          /* a setting that the text does not name */
    SQL_STATE_PREPARED = 1 << 6,         /* PREPARE or DEALLOCATE inside a body */
    SQL_STATE_TRANSACTION_LOCK = 1 << 7, /* LOCK, or an advisory lock of the transaction */
    SQL_STATE_ANY = (1 << 8) - 1,
};

enum sql_trait {
    SQL_CHAINS = 1 << 0,        /* COMMIT or ROLLBACK AND CHAIN */
    SQL_MALFORMED = 1 << 1,     /* an unterminated token, or transaction control with junk */
    SQL_CREATES = 1 << 2,       /* makes an object in a schema that is searched for or computed */
    SQL_NAMES_PG_TEMP = 1 << 3, /* as a name, in a value or string, or by a body's computed path */
    SQL_READS_READ_ONLY = 1 << 4, /* may read transaction_read_only: by name, or all settings */
    SQL_READS_PREPARED = 1 << 5,  /* names pg_prepared_statements */
    SQL_READS_OWN_TEXT = 1 << 6,  /* calls current_query */
    SQL_LARGE_OBJECT = 1 << 7,    /* calls a large object function */
    SQL_UNREADABLE = 1 << 8,      /* runs text or names a routine that cannot be told from here */
    SQL_MAY_COMMIT = 1 << 9,      /* a body with COMMIT, ROLLBACK, CALL or DO; COMMIT PREPARED */
    SQL_RUNS_PREPARED = 1 << 10,  /* EXECUTE, also under EXPLAIN or CREATE TABLE AS; name */
    SQL_DYNAMIC = 1 << 11,        /* a body runs SQL that is partly computed */
    SQL_IRREVOCABLE = 1 << 12,    /* calls a built-in whose effect no rollback undoes */
    SQL_PLAIN_WRITE = 1 << 13,    /* is INSERT, UPDATE, DELETE or MERGE, perhaps after WITH */
    SQL_COPIES_OUT = 1 << 14,     /* COPY TO STDOUT of a table, or of a query that is a read */
    SQL_COPIES_IN = 1 << 15,      /* COPY FROM STDIN */
    SQL_DECLARES = 1 << 16,       /* DECLARE of a cursor */
    SQL_DECLARES_READ = 1 << 17,  /* the same, where its query is a read */
    SQL_USES_CURSOR = 1 << 18,    /* FETCH, MOVE or CLOSE */
    SQL_COMPUTED = 1 << 19,       /* dynamic SQL takes in unquoted text, which may call anything */
    SQL_STARTS_WITH_WITH = 1 << 20,
    SQL_BODY_USES_CURSOR = 1 << 21, /* a body has FETCH, MOVE or CLOSE */
    SQL_ALTERS_MODES = 1 << 22, /* but by SET TRANSACTION, so a new BEGIN may differ from a chain */
    SQL_REWRITES_TABLE = 1 << 23,  /* TRUNCATE or REFRESH, which invalidate plans as DDL does */
    SQL_READS_LAST_DRAW = 1 << 24, /* a body calls currval or lastval */
    SQL_CATCHES_NO_DRAW = 1 << 25, /* a body has a handler for the error that those may raise */
    /* These describe a statement itself, and not one that holds or explains it. */
    SQL_FORM_TRAITS = SQL_STARTS_WITH_WITH | SQL_PLAIN_WRITE | SQL_COPIES_OUT | SQL_COPIES_IN |
                      SQL_DECLARES | SQL_DECLARES_READ | SQL_USES_CURSOR,
};

/* Past these limits a body is unreadable. */
enum {
    SQL_MAX_DECODED = 32 * 1024, /* bytes of one computed piece of dynamic SQL */
    SQL_MAX_NESTING = 8,         /* bodies and dynamic SQL within each other */
};

struct sql_statement {
    enum sql_kind kind;
    const char *start; /* from its first token to its last, without the semicolon */
    size_t length;
    struct sql_token name;
    const char *body;  /* where the statement after a PREPARE's AS starts */
    unsigned traits;   /* enum sql_trait */
    unsigned acquires; /* enum sql_state that it may leave behind */
    unsigned releases; /* enum sql_state that it may give up */
};

enum sql_setting_form {
    SQL_SETTING_STATEMENT, /* running the statement's text again gives this setting again */
    SQL_SETTING_DEFAULT,   /* RESET, in any spelling */
    SQL_SETTING_VALUE,     /* set_config that certainly runs, once, on the token in value */
    SQL_SETTING_COMPUTED,  /* only the server knows the value, or whether it was set at all */
};

/* One setting that a statement touches. SET SESSION CHARACTERISTICS touches up to three. */
struct sql_setting {
    enum sql_setting_form form;
    const char *name;         /* lower case, or NULL where name_parameter gives it */
    unsigned name_parameter;  /* n of $n */
    bool local;               /* certainly lasts no longer than the transaction */
    unsigned local_parameter; /* n of the $n that says whether it is local, or 0 */
    struct sql_token value;   /* a string or a parameter */
};

enum sql_mention {
    SQL_MENTION_NAME, /* of anything; a table among them is read */
    SQL_MENTION_OPERATOR,
    SQL_MENTION_INSERTED,
    SQL_MENTION_UPDATED,
    SQL_MENTION_DELETED,
    SQL_MENTION_MERGED,
    SQL_MENTION_TRUNCATED,
    SQL_MENTION_DEFINED,      /* in DDL, which may evaluate a table's defaults and constraints */
    SQL_MENTION_FIELD,        /* also, after a dot, where it may be a function of a scalar */
    SQL_MENTION_CALLED,       /* also, where the program's own statement can only mean a call */
    SQL_MENTION_REDEFINED,    /* in CREATE, ALTER or DROP of a routine */
    SQL_MENTION_EVENT,        /* has no name: the statement fires event triggers */
    SQL_MENTION_SEQUENCE,     /* in the string that nextval or setval is given */
    SQL_MENTION_RELATION,     /* also, where the program's own statement can only mean a relation */
    SQL_MENTION_ATTACHED,     /* a trigger, rule or policy that the program's own statement makes */
    SQL_MENTION_VIEW,         /* the same for a view */
    SQL_MENTION_COMMON_TABLE, /* also, where WITH may be defining it */
    SQL_MENTION_LIKELY_RELATION, /* also, where a relation stands if the text is what it seems */
    SQL_MENTION_LIKELY_TYPE,     /* the same for the type of a cast */
    SQL_MENTION_STORED_CALL,     /* in a definition that a statement makes, but a view or routine */
    SQL_MENTION_TYPE,            /* never in a text: the OID that a parameter was declared with */
};

/* Stands for what is computed or cannot be told, in a mentioned name and in dynamic SQL. It
 * joins the letters around it. The raw one is for text that nothing has quoted. */
#define SQL_HOLE "_pgheal_hole_"
#define SQL_RAW_HOLE SQL_HOLE "raw_"

/* Each member may be NULL. Strings last only for the call. Nothing is reported from text that is
 * stored and not run, such as the body of CREATE FUNCTION or PREPARE. set_config and the advisory
 * lock functions are mentioned but not reported as routines, since all that they do is told. */
struct sql_visitor {
    void *context;
    void (*routine)(void *context, const char *name); /* called here; without its schema */
    void (*setting)(void *context, const struct sql_setting *setting);
    /* Gets every name and operator of a statement that can reach a table or routine. */
    void (*mention)(void *context, enum sql_mention kind, const char *name);
    const char *parameters; /* of the routine whose body is read, separated by commas */
};

/* Reads the next statement that is not empty; the server gives one result for each. */
bool sql_next_statement(struct sql_lexer *lexer, const struct sql_visitor *visitor,
                        struct sql_statement *statement);

/* Not so the seed, nor those of the transaction. Takes a name in lower case. */
bool sql_is_restorable_setting(const char *name);

/* The server still accepts a few old names. Returns any other as it is. */
const char *sql_current_setting_name(const char *name);

/* A short cut for a text that is just BEGIN, COMMIT, END or ROLLBACK, as drivers send them. */
bool sql_read_bare_control(const char *sql, size_t length, struct sql_statement *statement);

/* Reads the body of a routine in SQL or PL/pgSQL, or any expression, with the dynamic SQL in it.
 * Fills in traits, acquires and releases. Every setting is reported as computed. */
void sql_read_body(struct sql_lexer *lexer, const struct sql_visitor *visitor,
                   struct sql_statement *summary);

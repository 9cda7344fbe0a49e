/* The classifier's walk over one statement, and the parts that its files offer each other. */
#pragma once

#include "sql/classify.h"
#include "sql/cursor.h"

#include <stdint.h>

/* The free end of the buffer into which dynamic SQL is decoded. */
struct sql_scratch {
    char *at;
    char *end;
};

/* Where the text being read stands. */
struct sql_scope {
    const struct sql_visitor *visitor;
    unsigned nesting; /* 0 for what the program sent, more within each body or dynamic SQL */
    bool procedural;  /* PL/pgSQL, as opposed to SQL */
    struct sql_scratch scratch;
    struct sql_nest *nest; /* NULL outside a body */
};

/* The table that a write names after its verb. */
struct sql_target {
    enum {
        SQL_TARGET_NONE,
        SQL_TARGET_AWAITED,
        SQL_TARGET_NAMED,
    } progress;
    enum sql_mention kind;
    struct sql_token inserted; /* the last, which ON CONFLICT may update */
};

enum {
    SQL_SOURCE_WORDS = 24
};

/* Hashes of the names by which a statement may refer to a scalar that it reads from. */
struct sql_sources {
    uint32_t keys[SQL_SOURCE_WORDS];
    unsigned count;
    bool is_incomplete; /* so any name may be that of a scalar */
};

/* What the tokens so far tell about those to come. */
struct sql_clues {
    bool stored;          /* the text is kept or is only names; nothing in it runs now */
    bool defines;         /* CREATE, ALTER or DROP */
    bool creates;         /* CREATE */
    bool transient;       /* ON COMMIT DROP */
    bool temporary;       /* makes something temporary */
    bool after_group;     /* a parenthesis has opened */
    bool after_with;      /* a data-modifying query may follow */
    bool after_cast;      /* a type may follow AS */
    bool prefix_group;    /* an expression may follow a closing parenthesis */
    bool setting_values;  /* strings may be the values of settings */
    bool plain_settings;  /* nothing but set_config on plain values */
    size_t open_joins;    /* joins that may yet take an ON */
    bool reaches_nothing; /* its names are those of settings, savepoints and the like */
    bool stores_calls;    /* what it stores runs when a table or type is used */
    bool defines_operator;
    bool is_plain_query; /* a query or write of the program's own */
    bool has_with;
    bool after_is; /* or NOT; it lasts over DISTINCT */
    bool awaits_relation;
    bool selects_into;         /* the awaited one is made */
    uint64_t queries;          /* a bit for each depth at which FROM would list relations */
    uint64_t from_lists;       /* the same, where it does */
    uint64_t in_scalar_source; /* where the words in hand may be a function's name or alias */
    bool may_call_fields;
    struct sql_sources sources;
    size_t open_brackets;
    enum sql_mention names_are;
    struct sql_target target;
};

/* How a token is placed. */
struct sql_place {
    enum sql_symbol previous;
    unsigned previous_roles;
    enum sql_symbol lead;      /* what stands before the whole qualified name */
    enum sql_symbol qualifier; /* what stands before the last dot */
};

struct sql_reader {
    struct sql_cursor cursor;
    struct sql_place place;
    const char *read_to; /* the end of the token before the cursor */
    size_t depth;        /* open parentheses */
    struct sql_clues clues;
    struct sql_scope scope;
    struct sql_statement *statement;
};

static inline bool sql_at_end(const struct sql_reader *reader)
{
    return reader->cursor.symbol == SYM_END_OF_TEXT ||
           (reader->cursor.symbol == SYM_SEMICOLON && reader->depth == 0);
}

static inline bool sql_in_body(const struct sql_reader *reader)
{
    return reader->scope.nesting > 0;
}

/* reader.c: moves on without looking for calls or clauses, and never past the statement's end. */
void sql_begin_statement(struct sql_reader *reader, struct sql_statement *statement);
void sql_advance(struct sql_reader *reader);
bool sql_accept(struct sql_reader *reader, const char *list); /* as sql_at takes it */
bool sql_accept_phrase(struct sql_reader *reader, const char *first, const char *second);
bool sql_accept_name(struct sql_reader *reader);         /* into the statement's name */
bool sql_skip_qualified_name(struct sql_reader *reader); /* returns whether it has a schema */
void sql_skip_group(struct sql_reader *reader);
void sql_skip_rest(struct sql_reader *reader);
bool sql_has_hole(const struct sql_reader *reader, struct sql_token token);

/* mention.c */
void sql_mention(struct sql_reader *reader, enum sql_mention kind, const char *name);
void sql_note_mention(struct sql_reader *reader); /* of the token at the cursor */
void sql_mention_token(struct sql_reader *reader, enum sql_mention kind, struct sql_token token);
void sql_note_stored_call(struct sql_reader *reader);

/* relation.c: of the token at the cursor. */
void sql_note_relation(struct sql_reader *reader);

/* field.c: the first two are of the token at the cursor, and the last follows a whole statement. */
void sql_note_scalar_source_word(struct sql_reader *reader);
void sql_note_dot(struct sql_reader *reader);
void sql_note_fields(struct sql_reader *reader);

/* query.c: moves on through text that runs. */
void sql_scan_token(struct sql_reader *reader);
void sql_scan_group(struct sql_reader *reader);
void sql_scan_rest(struct sql_reader *reader);
void sql_read_query(struct sql_reader *reader);

/* call.c: the cursor is on the parenthesis after name. */
void sql_note_call(struct sql_reader *reader, const struct sql_cursor *name,
                   struct sql_place place);
void sql_note_field_call(struct sql_reader *reader,
                         const struct sql_cursor *name); /* it has none */

/* setting_call.c: the first two take the cursor as sql_note_call does. The first returns false for
 * a function of the program's own that has this name and fewer arguments. */
bool sql_note_set_config(struct sql_reader *reader);
bool sql_may_read_read_only(const struct sql_reader *reader);
bool sql_only_sets_plain_values(struct sql_cursor targets);
void sql_note_settings_update(struct sql_reader *reader); /* the cursor is on pg_settings */

/* setting.c */
void sql_read_set(struct sql_reader *reader);
void sql_read_reset(struct sql_reader *reader);
void sql_read_show(struct sql_reader *reader);
void sql_report_setting(struct sql_reader *reader, struct sql_setting setting);

/* transaction.c */
enum sql_mode {
    SQL_MODE_ISOLATION = 1 << 0,
    SQL_MODE_READ_ONLY = 1 << 1,
    SQL_MODE_DEFERRABLE = 1 << 2,
};
unsigned sql_read_modes(struct sql_reader *reader); /* returns enum sql_mode */
void sql_read_transaction_control(struct sql_reader *reader);

/* definition.c */
void sql_read_create(struct sql_reader *reader);
void sql_read_alter(struct sql_reader *reader);
void sql_read_drop(struct sql_reader *reader);

/* classify.c: from a statement's first token to its end. */
void sql_read_statement(struct sql_reader *reader);

/* nest.c: within a body, the text is read once that body has been. */
void sql_read_nested(struct sql_scope scope, struct sql_lexer text, struct sql_statement *summary);
void sql_read_quoted(struct sql_scope scope, struct sql_token string, struct sql_dialect dialect,
                     struct sql_statement *summary);

/* body.c */
void sql_read_do(struct sql_reader *reader);
void sql_read_parts(struct sql_scope scope, struct sql_lexer text, struct sql_statement *summary);
void sql_merge(struct sql_statement *summary, const struct sql_statement *part);

/* dynamic.c */
void sql_read_dynamic(struct sql_reader *reader); /* the cursor is on EXECUTE */

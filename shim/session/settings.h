/* The settings that the program changed, with the server's transaction semantics. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"

enum setting_form {
    SETTING_UNTOUCHED,
    SETTING_NAMED,     /* a custom name that exists, at its default */
    SETTING_STATEMENT, /* text is the program's own statement, in portable bytes */
    SETTING_VALUE,     /* text is the value, in the server's encoding */
    SETTING_UNKNOWN,   /* changed, to a value that has not been read back */
};

struct setting {
    struct entry entry;
    const char *encoding; /* of the name */
    enum setting_form form;
    char *text;
    bool doubted; /* to be read back */
    bool is_late; /* a cursor's query may set it, after the transaction's later changes */
    /* The form and text of "role" when a custom name was set. If the name is a library's, the
     * server checks that role's privileges, but only once the library is loaded. */
    enum setting_form maker_form;
    char *maker;
};

struct settings {
    struct table committed;
    struct buffer changes; /* of the open transaction, with its savepoints */
    bool doubted;
    bool was_discarded;
};

enum {
    SETTINGS_LIMIT = 10000
};

/* The functions that return bool or a pointer fail only for lack of memory. */

/* Notes that a name exists, which no rollback undoes. */
struct setting *settings_name(struct settings *settings, const char *name, const char *encoding);
void settings_doubt(struct settings *settings, struct setting *setting);
/* It may have been set, to a value that only the server knows. */
void settings_forget_value(struct settings *settings, struct setting *setting);

/* SETTING_UNTOUCHED resets it. */
bool settings_change(struct settings *settings, struct setting *setting, enum setting_form form,
                     const char *text);
bool settings_reset_all(struct settings *settings);
bool settings_savepoint(struct settings *settings, const char *name);
void settings_release(struct settings *settings, const char *name);
/* False if no such savepoint is on record. */
bool settings_rollback_to(struct settings *settings, const char *name);
bool settings_has_savepoint(const struct settings *settings);
void settings_commit(struct settings *settings);
void settings_rollback(struct settings *settings);
/* The transaction has ended, and only the server knows how. */
void settings_doubt_changes(struct settings *settings);

/* DISCARD ALL: the role goes too. */
void settings_discard(struct settings *settings);

/* Takes ownership of what the server said it holds; NULL if the name does not exist. */
void setting_learn(struct setting *setting, char *value);

/* The values that were read back have been learned, and that of "role" among them. */
void settings_learn_makers(struct settings *settings);

bool setting_names_role(const char *name);
bool setting_is_role(const struct setting *setting);
bool settings_are_known(const struct settings *settings);
void settings_free(struct settings *settings);

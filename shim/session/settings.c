#include "session/settings.h"

#include "base/hot.h"

#include <stdlib.h>
#include <string.h>

enum change_kind {
    CHANGE_SET,
    CHANGE_RESET_ALL,
    CHANGE_SAVEPOINT, /* text is its name */
};

struct change {
    enum change_kind kind;
    enum setting_form form;
    struct setting *setting;
    char *text;
};

static struct change *changes_of(const struct settings *settings)
{
    return BUFFER_ITEMS(&settings->changes, struct change);
}

static size_t change_count(const struct settings *settings)
{
    return BUFFER_COUNT(&settings->changes, struct change);
}

static enum setting_form default_form(const struct setting *setting)
{
    return strchr(setting->entry.key, '.') ? SETTING_NAMED : SETTING_UNTOUCHED;
}

static void assign(struct setting *setting, enum setting_form form, char *text)
{
    free(setting->text);
    setting->form = form;
    setting->text = text;
}

bool setting_names_role(const char *name)
{
    return strcmp(name, "role") == 0 || strcmp(name, "session_authorization") == 0;
}

bool setting_is_role(const struct setting *setting)
{
    return setting_names_role(setting->entry.key);
}

static struct setting *obtain(struct settings *settings, const char *name, const char *encoding)
{
    struct setting *setting = table_obtain(&settings->committed, name, sizeof *setting);
    if (setting && setting->form == SETTING_UNTOUCHED) {
        setting->encoding = encoding;
        setting->form = default_form(setting);
    }
    return setting;
}

struct setting *settings_name(struct settings *settings, const char *name, const char *encoding)
{
    /* To restore the one ends the other, even where it came with the connection. */
    if (strcmp(name, "session_authorization") == 0 && !obtain(settings, "role", encoding))
        return NULL;
    return obtain(settings, name, encoding);
}

void settings_doubt(struct settings *settings, struct setting *setting)
{
    settings->doubted = setting->doubted = true;
}

/* Puts change at the end of the first count, dropping one that it overrides since the last
 * savepoint, so that repeating a SET costs no memory. Returns the new count. */
static size_t put_last(struct change *changes, size_t count, struct change change)
{
    for (size_t i = count; change.kind != CHANGE_SAVEPOINT && i-- > 0;) {
        if (changes[i].kind == CHANGE_SAVEPOINT)
            break;
        if (changes[i].setting == change.setting) {
            free(changes[i].text);
            memmove(changes + i, changes + i + 1, (--count - i) * sizeof *changes);
            break;
        }
    }
    changes[count] = change;
    return count + 1;
}

static bool record(struct settings *settings, struct change change, const char *text)
{
    size_t count = change_count(settings);
    change.text = text ? strdup(text) : NULL;
    if ((text && !change.text) || !buffer_extend(&settings->changes, sizeof change)) {
        free(change.text);
        return false;
    }
    settings->changes.length = put_last(changes_of(settings), count, change) * sizeof change;
    return true;
}

bool settings_change(struct settings *settings, struct setting *setting, enum setting_form form,
                     const char *text)
{
    return record(settings, (struct change){CHANGE_SET, form, setting, NULL}, text);
}

bool settings_reset_all(struct settings *settings)
{
    return record(settings, (struct change){.kind = CHANGE_RESET_ALL}, NULL);
}

bool settings_savepoint(struct settings *settings, const char *name)
{
    return record(settings, (struct change){.kind = CHANGE_SAVEPOINT}, name);
}

/* The place just after the newest savepoint of this name, or 0. */
static size_t find_savepoint(const struct settings *settings, const char *name)
{
    const struct change *changes = changes_of(settings);
    size_t after = change_count(settings);
    while (after && (changes[after - 1].kind != CHANGE_SAVEPOINT ||
                     strcmp(changes[after - 1].text, name) != 0))
        after--;
    return after;
}

bool settings_has_savepoint(const struct settings *settings)
{
    for (size_t i = 0; i < change_count(settings); i++)
        if (changes_of(settings)[i].kind == CHANGE_SAVEPOINT)
            return true;
    return false;
}

void settings_release(struct settings *settings, const char *name)
{
    struct change *changes = changes_of(settings);
    size_t kept = find_savepoint(settings, name);
    if (!kept--)
        return;
    for (size_t i = kept; i < change_count(settings); i++) {
        if (changes[i].kind == CHANGE_SAVEPOINT)
            free(changes[i].text);
        else
            kept = put_last(changes, kept, changes[i]);
    }
    settings->changes.length = kept * sizeof *changes;
}

static void keep_changes(struct settings *settings, size_t count)
{
    for (size_t i = count; i < change_count(settings); i++)
        free(changes_of(settings)[i].text);
    settings->changes.length = count * sizeof(struct change);
}

bool settings_rollback_to(struct settings *settings, const char *name)
{
    size_t kept = find_savepoint(settings, name);
    keep_changes(settings, kept);
    return kept > 0;
}

void settings_rollback(struct settings *settings)
{
    keep_changes(settings, 0);
    buffer_clear(&settings->changes);
}

static void reset(struct settings *settings, bool roles_too)
{
    TABLE_EACH(struct setting, setting, &settings->committed)
    {
        if (setting->form != SETTING_UNTOUCHED && (roles_too || !setting_is_role(setting)))
            assign(setting, default_form(setting), NULL);
    }
}

static void note_maker(struct settings *settings, struct setting *setting)
{
    const struct setting *role = table_find(&settings->committed, "role");
    free(setting->maker);
    setting->maker_form = role ? role->form : SETTING_UNTOUCHED;
    setting->maker = role && role->text ? strdup(role->text) : NULL;
}

void settings_learn_makers(struct settings *settings)
{
    TABLE_EACH(struct setting, setting, &settings->committed)
    {
        if (setting->maker_form == SETTING_UNKNOWN)
            note_maker(settings, setting);
    }
}

static void commit_set(struct settings *settings, struct change *change)
{
    assign(change->setting, change->form ? change->form : default_form(change->setting),
           change->text);
    change->text = NULL;
    if (strchr(change->setting->entry.key, '.'))
        note_maker(settings, change->setting);
    if (change->form == SETTING_UNKNOWN)
        settings_doubt(settings, change->setting);
    if (strcmp(change->setting->entry.key, "session_authorization") != 0)
        return;
    /* It ends SET ROLE, unless it never ran, which only the server knows of a computed one. */
    struct setting *role = table_find(&settings->committed, "role");
    if (role && change->form == SETTING_UNKNOWN) {
        assign(role, SETTING_UNKNOWN, NULL);
        settings_doubt(settings, role);
    } else if (role) {
        assign(role, SETTING_UNTOUCHED, NULL);
    }
}

void settings_commit(struct settings *settings)
{
    for (size_t i = 0; i < change_count(settings); i++) {
        struct change *change = &changes_of(settings)[i];
        if (change->kind == CHANGE_RESET_ALL)
            reset(settings, false);
        else if (change->kind == CHANGE_SET)
            commit_set(settings, change);
    }
    for (size_t i = 0; i < change_count(settings); i++) {
        struct setting *setting = changes_of(settings)[i].setting;
        if (setting && setting->is_late) {
            setting->is_late = false;
            settings_forget_value(settings, setting);
        }
    }
    settings_rollback(settings);
}

void settings_forget_value(struct settings *settings, struct setting *setting)
{
    commit_set(settings, &(struct change){CHANGE_SET, SETTING_UNKNOWN, setting, NULL});
}

void settings_doubt_changes(struct settings *settings)
{
    for (size_t i = 0; i < change_count(settings); i++) {
        const struct change *change = &changes_of(settings)[i];
        if (change->kind == CHANGE_SET)
            settings_forget_value(settings, change->setting);
        if (change->kind != CHANGE_RESET_ALL)
            continue;
        TABLE_EACH(struct setting, setting, &settings->committed)
        {
            if (setting->text && !setting_is_role(setting))
                settings_forget_value(settings, setting);
        }
    }
    settings_rollback(settings);
}

void settings_discard(struct settings *settings)
{
    settings_rollback(settings);
    reset(settings, true);
    settings->was_discarded = true;
}

void setting_learn(struct setting *setting, char *value)
{
    assign(setting, value ? SETTING_VALUE : SETTING_UNTOUCHED, value);
    setting->doubted = false;
}

WARM bool settings_are_known(const struct settings *settings)
{
    if (!settings->doubted)
        return true;
    TABLE_EACH(const struct setting, setting, &settings->committed)
    {
        if (setting->form == SETTING_UNKNOWN)
            return false;
    }
    return true;
}

static void free_setting(void *entry)
{
    free(((struct setting *)entry)->text);
    free(((struct setting *)entry)->maker);
    free(entry);
}

void settings_free(struct settings *settings)
{
    settings_rollback(settings);
    buffer_free(&settings->changes);
    table_clear(&settings->committed, free_setting);
    settings->doubted = settings->was_discarded = false;
}

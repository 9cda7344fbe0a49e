#include "query/restore.h"

#include "session/literal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VALUES_IN_ONE_QUERY = 200,
};

struct batch {
    struct buffer sql;
    const char *values[VALUES_IN_ONE_QUERY];
    int lengths[VALUES_IN_ONE_QUERY];
    int formats[VALUES_IN_ONE_QUERY];
    int count;
};

static void add_request(struct script *script, const struct request *request)
{
    struct request *copy = request_copy(request);
    if (!copy || !buffer_append(&script->requests, &copy, sizeof(struct request *))) {
        free(copy);
        script->failed = true;
    }
}

static void flush_query(struct script *script, struct buffer *sql)
{
    script->failed |= sql->failed;
    if (sql->length)
        add_request(script, &(struct request){.kind = REQUEST_QUERY, .sql = sql->data});
    buffer_free(sql);
}

static void flush_batch(struct script *script, struct batch *batch)
{
    script->failed |= batch->sql.failed;
    if (batch->sql.length)
        add_request(script, &(struct request){REQUEST_PARAMS, batch->count, .sql = batch->sql.data,
                                              .values = batch->values, .lengths = batch->lengths,
                                              .formats = batch->formats});
    buffer_free(&batch->sql);
    batch->count = 0;
}

/* A null value makes the name exist at its default. */
static void add_value(struct script *script, struct batch *batch, const struct setting *setting)
{
    const char *value = setting->text;
    int index = batch->count++;
    batch->values[index] = value;
    batch->lengths[index] = value ? (int)strlen(value) : 0;
    batch->formats[index] = 1;
    buffer_add(&batch->sql, index ? ", pg_catalog.set_config(" : "SELECT pg_catalog.set_config(");
    literal_add(&batch->sql, setting->entry.key, setting->encoding);
    buffer_format(&batch->sql,
                  !value || literal_is_portable(value, strlen(value))
                      ? ", $%d, false) IS NULL"
                      : ", pg_catalog.convert_from($%d, pg_catalog.getdatabaseencoding()), false)"
                        " IS NULL",
                  index + 1);
    if (batch->count == VALUES_IN_ONE_QUERY)
        flush_batch(script, batch);
}

/* Settings on their way into a script. They are made in no particular order. */
struct group {
    struct buffer statements;
    struct batch batch;
};

static void add_setting(struct script *script, struct group *group, const struct setting *setting)
{
    if (setting->form == SETTING_STATEMENT) {
        buffer_add(&group->statements, setting->text);
        buffer_add(&group->statements, ";");
    } else if (setting->form != SETTING_UNTOUCHED) {
        add_value(script, &group->batch, setting);
    }
}

static void flush_group(struct script *script, struct group *group)
{
    flush_batch(script, &group->batch);
    flush_query(script, &group->statements);
}

static void add_alone(struct script *script, struct group *group, const struct setting *setting)
{
    if (setting)
        add_setting(script, group, setting);
    flush_group(script, group);
}

static void add_named(struct script *script, struct group *group, const char *name,
                      enum setting_form form, const char *text)
{
    add_alone(script, group,
              &(struct setting){.entry.key = name, .form = form, .text = (char *)text});
}

static void add_roles(struct script *script, struct group *group, const struct settings *settings,
                      struct restoration restoration)
{
    /* On servers from before November 2024, DISCARD ALL ends even the role that a login gives. */
    if (settings->was_discarded && restoration.logs_in_to_role)
        add_named(script, group, "session_authorization", SETTING_STATEMENT,
                  "RESET SESSION AUTHORIZATION");
    add_alone(script, group, table_find(&settings->committed, "session_authorization"));
    add_alone(script, group, table_find(&settings->committed, "role"));
}

static bool has_maker(const struct setting *setting)
{
    return setting->text && setting->maker;
}

/* Makes each setting that has a maker under that role, and goes back to the connection's own. */
static void add_as_makers(struct script *script, struct group *group,
                          const struct settings *settings)
{
    const char *maker = NULL;
    TABLE_EACH(const struct setting, setting, &settings->committed)
    {
        if (!has_maker(setting))
            continue;
        if (!maker || strcmp(maker, setting->maker) != 0) {
            flush_group(script, group);
            add_named(script, group, "role", setting->maker_form, setting->maker);
        }
        maker = setting->maker;
        add_setting(script, group, setting);
    }
    if (maker)
        add_named(script, group, "role", SETTING_STATEMENT, "RESET ROLE");
}

/* With the library loaded, the server refuses at once what it would else drop in silence. */
static void add_plpgsql(struct script *script, const struct settings *settings)
{
    const struct setting *setting = table_find(&settings->committed, "plpgsql.variable_conflict");
    if (setting && setting->text)
        add_request(script, &(struct request){REQUEST_QUERY, .sql = "DO 'BEGIN END'"});
}

static void add_settings(struct script *script, const struct settings *settings,
                         struct restoration restoration)
{
    struct group *group = calloc(1, sizeof *group); /* too large for the caller's stack */
    script->failed |= !group;
    if (!group)
        return;
    if (restoration.application_name)
        add_named(script, group, "application_name", SETTING_VALUE, restoration.application_name);
    add_plpgsql(script, settings);
    if (restoration.roles_first)
        add_roles(script, group, settings, restoration);
    else
        add_as_makers(script, group, settings);
    TABLE_EACH(const struct setting, setting, &settings->committed)
    {
        if (!setting_is_role(setting) && (restoration.roles_first || !has_maker(setting)))
            add_setting(script, group, setting);
    }
    flush_group(script, group);
    if (!restoration.roles_first)
        add_roles(script, group, settings, restoration);
    free(group);
}

/* LISTEN takes no parameter, so the names are quoted, and sent in the server's own encoding. */
static void add_channels(struct script *script, const struct buffer *channels,
                         const struct dialect *found)
{
    struct buffer sql = {0};
    for (size_t at = 0; at < channels->length; at += strlen(channels->data + at) + 1) {
        buffer_add(&sql, "LISTEN ");
        literal_add_name(&sql, channels->data + at);
        buffer_add(&sql, ";");
    }
    if (sql.length && !literal_is_portable(sql.data, sql.length)) {
        add_request(script, &(struct request){REQUEST_QUERY,
                                              .sql = "SELECT pg_catalog.set_config("
                                                     "'client_encoding', "
                                                     "pg_catalog.getdatabaseencoding(), false)"});
        buffer_format(&sql, "SET client_encoding = '%s'", found->encoding);
    }
    flush_query(script, &sql);
}

/* A pooler, which gives out pids of its own, may lend the backend to others, who must have the new
 * default. */
static void add_search_path(struct script *script, struct restoration restoration)
{
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", restoration.pid);
    add_request(script,
                &(struct request){
                    REQUEST_PARAMS, 2, .values = (const char *[]){restoration.search_path, pid},
                    .sql = "SELECT pg_catalog.set_config('search_path', $1, false) "
                           "WHERE pg_catalog.int4eq(pg_catalog.pg_backend_pid(), $2)"});
}

void restore_write(struct script *script, const struct session *session,
                   struct restoration restoration)
{
    if (restoration.search_path)
        add_search_path(script, restoration);
    if (restoration.channels && restoration.found)
        add_channels(script, &session->channels, restoration.found);
    if (restoration.found && session->dialect && restoration.found != session->dialect) {
        struct buffer sql = {0};
        dialect_add_change(&sql, restoration.found, session->dialect, false);
        flush_query(script, &sql);
    }
    add_settings(script, &session->settings, restoration);
}

const struct request *script_next(struct script *script)
{
    if (script->next == BUFFER_COUNT(&script->requests, struct request *))
        return NULL;
    return BUFFER_ITEMS(&script->requests, struct request *)[script->next++];
}

void script_free(struct script *script)
{
    for (size_t i = 0; i < BUFFER_COUNT(&script->requests, struct request *); i++)
        free(BUFFER_ITEMS(&script->requests, struct request *)[i]);
    buffer_free(&script->requests);
    *script = (struct script){0};
}

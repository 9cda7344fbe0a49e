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

/* Writes the setting of this name, or with NULL all but the roles. */
static void add_settings(struct script *script, const struct settings *settings, const char *only)
{
    struct buffer statements = {0};
    struct batch batch = {0};
    TABLE_EACH(const struct setting, setting, &settings->committed)
    {
        if (only ? strcmp(setting->entry.key, only) != 0 : setting_is_role(setting))
            continue;
        if (setting->form == SETTING_STATEMENT) {
            buffer_add(&statements, setting->text);
            buffer_add(&statements, ";");
        } else if (setting->form != SETTING_UNTOUCHED) {
            add_value(script, &batch, setting);
        }
    }
    flush_batch(script, &batch);
    flush_query(script, &statements);
}

static void add_roles(struct script *script, const struct settings *settings)
{
    add_settings(script, settings, "session_authorization");
    add_settings(script, settings, "role");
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
    if (restoration.roles_first)
        add_roles(script, &session->settings);
    add_settings(script, &session->settings, NULL);
    if (!restoration.roles_first)
        add_roles(script, &session->settings);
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

#include "session/prepared.h"

#include "base/hash.h"
#include "base/hot.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEPT_NAME_LENGTH = 63,
};

static const char *kept_name(const char *name, char room[KEPT_NAME_LENGTH + 1])
{
    if (strnlen(name, KEPT_NAME_LENGTH + 1) <= KEPT_NAME_LENGTH)
        return name;
    room[KEPT_NAME_LENGTH] = '\0';
    return memcpy(room, name, KEPT_NAME_LENGTH);
}

struct prepared *prepared_create(const char *name, const struct request *definition,
                                 size_t body_offset)
{
    char room[KEPT_NAME_LENGTH + 1];
    struct prepared *prepared = entry_create(kept_name(name, room), sizeof *prepared);
    if (!prepared)
        return NULL;
    prepared->references = 1;
    if (request_size(definition) > REQUEST_COPY_LIMIT)
        return prepared;
    prepared->definition = request_copy(definition);
    if (!prepared->definition) {
        free(prepared);
        return NULL;
    }
    prepared->body = prepared->definition->sql + body_offset;
    return prepared;
}

HOT struct prepared *prepared_retain(struct prepared *prepared)
{
    prepared->references++;
    return prepared;
}

HOT void prepared_release(void *prepared)
{
    struct prepared *held = prepared;
    if (held && --held->references == 0) {
        free(held->definition);
        free(held->types);
        free(held);
    }
}

struct sql_lexer prepared_lexer(const struct prepared *prepared)
{
    struct sql_lexer lexer = {.at = prepared->body, .end = prepared->body + strlen(prepared->body)};
    if (prepared->dialect)
        lexer.dialect = prepared->dialect->lexing;
    return lexer;
}

static struct prepared *find_in(const struct table *table, const char *name)
{
    char room[KEPT_NAME_LENGTH + 1];
    return table_find(table, kept_name(name, room));
}

HOT struct prepared *prepared_find(const struct prepared_set *set, const char *name)
{
    return *name ? find_in(&set->named, name) : set->unnamed;
}

static void remove_from(struct table *table, const char *name)
{
    struct prepared *prepared = find_in(table, name);
    if (prepared) {
        table_remove(table, &prepared->entry);
        prepared->backend = 0;
        prepared_release(prepared);
    }
}

WARM void prepared_forget(struct prepared_set *set, const char *name)
{
    if (*name) {
        remove_from(&set->named, name);
        set->deallocated_at = set->definitions;
    } else {
        prepared_displace_unnamed(set);
        prepared_release(set->unnamed);
        set->unnamed = NULL;
    }
}

bool prepared_define(struct prepared_set *set, struct prepared *prepared)
{
    prepared->ordinal = set->definitions++;
    prepared->invalidations = set->invalidations;
    prepared->date_changes = set->date_changes;
    if (prepared_find(set, prepared->entry.key))
        prepared_forget(set, prepared->entry.key);
    if (!*prepared->entry.key)
        set->unnamed = prepared;
    else if (!table_add(&set->named, &prepared->entry))
        return false;
    prepared_retain(prepared);
    return true;
}

void prepared_forget_named(struct prepared_set *set)
{
    table_clear(&set->named, prepared_release);
    set->deallocated_at = set->definitions;
}

static Oid lasting_type(Oid type, bool may_change_cluster)
{
    return may_change_cluster && type >= FIRST_USER_OID ? 0 : type;
}

bool prepared_describe(struct prepared *prepared, const struct libpq *pq,
                       const PGresult *description, bool may_change_cluster)
{
    int count = pq->PQnparams(description);
    Oid *types = prepared->types ? NULL : calloc((size_t)count + 1, sizeof *types);
    uint64_t signature = hash_bytes(HASH_START, &count, sizeof count);
    for (int i = 0; i < count; i++) {
        Oid type = lasting_type(pq->PQparamtype(description, i), may_change_cluster);
        signature = hash_bytes(signature, &type, sizeof type);
        if (types)
            types[i] = type;
    }
    for (int i = 0; i < pq->PQnfields(description); i++) {
        Oid type = lasting_type(pq->PQftype(description, i), may_change_cluster);
        signature = hash_bytes(signature, &type, sizeof type);
    }
    if (prepared->types)
        return signature == prepared->signature;
    prepared->types = types;
    prepared->type_count = count;
    prepared->signature = signature;
    return true;
}

void prepared_displace_unnamed(struct prepared_set *set)
{
    if (set->unnamed && !prepared_is_absent(set, set->unnamed))
        prepared_mark_absent(set->unnamed);
}

static bool may_hold_date(const struct prepared *prepared)
{
    return prepared->dialect &&
           text_may_hold_date(prepared->definition->sql, prepared->dialect->lexing);
}

bool prepared_has_outlived_date_settings(const struct prepared_set *set,
                                         const struct prepared *prepared)
{
    return prepared->date_changes != set->date_changes && may_hold_date(prepared);
}

bool prepared_may_be_redated(const struct prepared_set *set, const struct prepared *prepared,
                             bool has_other_dialect)
{
    return prepared->invalidations != set->invalidations &&
           (has_other_dialect ? may_hold_date(prepared)
                              : prepared_has_outlived_date_settings(set, prepared));
}

bool prepared_may_have_other_target(const struct prepared_set *set, const struct prepared *prepared)
{
    struct sql_lexer lexer = prepared_lexer(prepared);
    struct sql_statement statement;
    char name[SQL_NAME_SIZE];
    if (!sql_next_statement(&lexer, &(struct sql_visitor){0}, &statement) ||
        statement.kind != SQL_EXECUTE || !sql_name_of(statement.name, lexer.dialect, name))
        return false;
    const struct prepared *target = prepared_find(set, name);
    return (target ? target->ordinal : set->deallocated_at) > prepared->ordinal;
}

bool prepared_must_spare_unnamed(const struct prepared_set *set)
{
    const struct prepared *unnamed = set->unnamed;
    return unnamed && !prepared_is_absent(set, unnamed) &&
           (unnamed->is_unrepeatable || prepared_may_be_redated(set, unnamed, false));
}

/* The program's prepared statements. A new backend gets each one again at its first use. */
#pragma once

#include "session/dialect.h"
#include "session/outline.h"
#include "session/request.h"

/* Counted, because plans and the journal may outlive its DEALLOCATE. */
struct prepared {
    struct entry entry;
    unsigned references;
    unsigned backend;           /* the one that has it */
    struct request *definition; /* NULL if it was too large to keep */
    const char *body;           /* the statement that runs, inside the definition */
    const struct dialect *dialect;
    unsigned invalidations; /* these two as the set had them, when it was defined */
    unsigned date_changes;
    uint64_t ordinal;
    Oid *types; /* of its parameters, as the server resolved them; NULL until it is described */
    int type_count;
    uint64_t signature; /* a hash of those and of its result's */
    /* Prepared again, it might differ unnoticed. What gave it its types or its dates has changed
     * where no description would show it, libpq had not yet been told its settings, or the
     * server may never have parsed it. */
    bool is_unrepeatable;
    bool outlined; /* running it does nothing to the session, and outline says the rest */
    struct outline outline;
};

struct prepared_set {
    struct table named;
    struct prepared *unnamed;
    uint64_t definitions;
    uint64_t deallocated_at; /* the count of those, when a named one last went */
    unsigned backend;        /* counts heals, from 1 */
    unsigned invalidations;  /* counts what may have had the server analyze statements anew */
    unsigned date_changes;   /* counts changes of the settings by which it reads a date */
};

/* With one reference, and in no set. NULL without memory. */
struct prepared *prepared_create(const char *name, const struct request *definition,
                                 size_t body_offset);
struct prepared *prepared_retain(struct prepared *prepared);
void prepared_release(void *prepared);

/* Over its body, which it must have. */
struct sql_lexer prepared_lexer(const struct prepared *prepared);

/* Finds by the part of the name that the server keeps. */
struct prepared *prepared_find(const struct prepared_set *set, const char *name);

/* Replaces one of the same name. False without memory. */
bool prepared_define(struct prepared_set *set, struct prepared *prepared);

void prepared_forget(struct prepared_set *set, const char *name);
void prepared_forget_named(struct prepared_set *set);

/* Every statement is absent from the next one. */
static inline void prepared_change_backend(struct prepared_set *set)
{
    set->backend++;
}

static inline void prepared_mark_present(const struct prepared_set *set, struct prepared *prepared)
{
    prepared->backend = set->backend;
}

static inline void prepared_mark_absent(struct prepared *prepared)
{
    prepared->backend = 0;
}

/* Keeps the first description, and returns whether a later one agrees with it. Where the next
 * server may be another cluster, the numbers of the user's types mean nothing and are left out. */
bool prepared_describe(struct prepared *prepared, const struct libpq *pq,
                       const PGresult *description, bool may_change_cluster);

/* Any query of pgheal's own takes the unnamed statement from the server. */
void prepared_displace_unnamed(struct prepared_set *set);

static inline bool prepared_is_absent(const struct prepared_set *set,
                                      const struct prepared *prepared)
{
    return prepared->backend != set->backend;
}

/* The server reads a statement anew once its plan is invalid, by the settings of that moment. */
bool prepared_may_be_redated(const struct prepared_set *set, const struct prepared *prepared,
                             bool has_other_dialect);

/* It may hold a date, and the settings by which the server reads one have changed since. */
bool prepared_has_outlived_date_settings(const struct prepared_set *set,
                                         const struct prepared *prepared);

/* It is an EXECUTE, and what it names may have come or gone since it was parsed. */
bool prepared_may_have_other_target(const struct prepared_set *set,
                                    const struct prepared *prepared);

/* Also if it is NULL, or has not been described. */
static inline bool prepared_may_take_other_count(const struct prepared *prepared, int values)
{
    return !prepared || !prepared->types || prepared->type_count != values;
}

/* Any query would take it from the server for good. */
bool prepared_must_spare_unnamed(const struct prepared_set *set);

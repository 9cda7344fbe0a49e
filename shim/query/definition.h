/* Reads routines from pg_proc, and judges those whose code cannot be read. */
#pragma once

#include "base/buffer.h"
#include "libpq/copy.h"

#include <stdint.h>

/* Stands for one version of a routine, given as p: "OID/xmin/hash of its code". A heal compares it
 * with a profile's. */
#define FINGERPRINT_FORMAT                                                                         \
    "pg_catalog.concat(p.oid, '/', p.xmin, '/', pg_catalog.hashtextextended(pg_catalog.concat("    \
    "p.prolang, p.provolatile, p.prosrc, p.proargnames, p.proargdefaults, p.proconfig, %s), 0))"

enum {
    FINGERPRINT_SIZE = 48
};

uint32_t fingerprint_version(const char *fingerprint);

/* They differ in their xmin at most. */
bool fingerprints_share_code(const char *one, const char *other);

/* Adds a test of whether the routine p has been defined, or defined again, since first_xid. */
void definition_add_recency(struct buffer *sql, uint32_t first_xid);

/* What FINGERPRINT_FORMAT takes. */
const char *definition_sql_body_column(int server_version);

/* Strings from the result last as long as it does. */
struct definition {
    const char *key; /* the query's own first column */
    const char *fingerprint;
    const char *language;
    const char *encoding; /* the server's, as static text, in which the next seven are */
    char *name;
    char *schema;
    char *extension;  /* empty for none */
    char *symbol;     /* of a function in C */
    char *sql;        /* the body, the defaults of its arguments, and an aggregate's functions */
    char *clauses;    /* SQL that leaves what its SET clauses may */
    char *parameters; /* their names, separated by commas */
    bool is_volatile;
    bool is_built_in;
    uint32_t defined_by;      /* the transaction that did, if that was since first_xid; else 0 */
    uint32_t first_dependent; /* then the same, of the oldest trigger or view that uses it */
};

/* Adds "SELECT ... FROM pg_proc p", for the caller to join and filter. No name in it depends on the
 * search path. With 0 for first_xid, no routine is recent. */
void definition_add_query(struct buffer *sql, const char *key, int server_version,
                          uint32_t first_xid);

/* Adds the select list of a row that stands for no routine, and has no fingerprint. */
void definition_add_blank(struct buffer *sql, const char *key);

/* False without memory. It must be freed either way. */
bool definition_read(struct definition *definition, const struct libpq *pq, const PGresult *answer,
                     int row);
void definition_free(struct definition *definition);

/* PGHEAL_STATELESS names it. */
bool definition_is_vouched_for(const struct definition *definition);

/* Its code cannot be read, and may leave anything in the session. */
bool definition_is_opaque(const struct definition *definition);

/* It acts outside the transaction. */
bool definition_is_irrevocable(const struct definition *definition);

bool definition_has_readable_body(const struct definition *definition);

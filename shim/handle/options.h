/* Turns the options of the program's connection into those of a replacement. */
#pragma once

#include "base/buffer.h"
#include "libpq/copy.h"

struct encryption {
    bool tls;
    bool gss;
    char protocol[16]; /* of TLS */
};

struct encryption encryption_of(const struct libpq *pq, PGconn *conn);
bool encryption_is_weaker(struct encryption found, struct encryption expected);

/* "" for one that is unset, or that this libpq lacks. */
const char *options_value(const PQconninfoOption *options, const char *keyword);

/* A keyword that comes again overrides its earlier value. */
void options_add(struct buffer *conninfo, const char *keyword, const char *value);

/* Adds every option as it was, whatever the environment says now, and demands the encryption. */
void options_add_all(struct buffer *conninfo, const struct libpq *pq,
                     const PQconninfoOption *options, struct encryption encryption);

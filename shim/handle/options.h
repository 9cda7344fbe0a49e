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

bool options_is(const PQconninfoOption *options, const char *keyword, const char *value);

/* Whether target_session_attrs lets any server do. */
bool options_accept_any_server(const PQconninfoOption *options);

bool options_name_several_hosts(const PQconninfoOption *options);

/* One pinned address and a kind of server: the driver probably walks a list of hosts by itself. */
bool options_suggest_host_list(const PQconninfoOption *options);

bool options_ask_for_replication(const PQconninfoOption *options);

/* In ms; 0 for none, and -1 for a value that libpq rejects. */
int64_t options_connect_timeout(const PQconninfoOption *options);

/* A keyword that comes again overrides its earlier value. */
void options_add(struct buffer *conninfo, const char *keyword, const char *value);

/* Adds every option as it was, whatever the environment says now, and demands the encryption. */
void options_add_all(struct buffer *conninfo, const struct libpq *pq,
                     const PQconninfoOption *options, struct encryption encryption);

#include "reconnect/endpoint.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/registry.h"
#include "handle/options.h"

#include <stdatomic.h>
#include <stdlib.h>

static struct registry endpoints, destinations;

/* The addresses aside. */
static bool is_part_of_endpoint(const char *keyword)
{
    static const char *const others[] = {"user",
                                         "dbname",
                                         "pass",
                                         "application_name",
                                         "fallback_application_name",
                                         "options",
                                         "client_encoding",
                                         "keepalives",
                                         "connect_timeout",
                                         "tcp_user_timeout",
                                         "service",
                                         "scram_",
                                         "oauth_",
                                         "sslpassword",
                                         "replication",
                                         "host",
                                         "port"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (strncmp(keyword, others[i], strlen(others[i])) == 0)
            return false;
    return true;
}

static const void *registry_key(uint64_t hash)
{
    return (const void *)(uintptr_t)(hash | 1); /* NOLINT(performance-*) */
}

/* Takes ownership of the value. Returns the one that stands, since two threads may add at once. */
static void *add(struct registry *registry, uint64_t hash, void *value)
{
    if (!value || !registry_add(registry, registry_key(hash), value)) {
        free(value);
        return NULL;
    }
    void *standing = registry_find(registry, registry_key(hash));
    return standing ? standing : value;
}

static uint64_t hash_options(const PQconninfoOption *options)
{
    uint64_t hash = HASH_START;
    for (; options->keyword; options++)
        if (options->val && *options->val && is_part_of_endpoint(options->keyword))
            hash = hash_text(hash_text(hash, options->keyword), options->val);
    return hash;
}

static struct endpoint *find_at(uint64_t options, const char *host, const char *address,
                                const char *port, bool adds)
{
    /* Some drivers repeat a numeric host as its address. */
    if (!*host || strcmp(host, address) == 0) {
        host = address;
        address = "";
    }
    uint64_t key = hash_text(hash_text(hash_text(options, host), address), port);
    struct endpoint *endpoint = registry_find(&endpoints, registry_key(key));
    if (endpoint || !adds)
        return endpoint;
    endpoint = calloc(1, sizeof *endpoint);
    if (endpoint)
        endpoint->key = key;
    return add(&endpoints, key, endpoint);
}

struct endpoint *endpoint_find(const PQconninfoOption *options, bool adds)
{
    return find_at(hash_options(options), options_value(options, "host"),
                   options_value(options, "hostaddr"), options_value(options, "port"), adds);
}

void endpoint_note_other_names(const PQconninfoOption *options, const struct libpq *pq,
                               const PGconn *conn)
{
    uint64_t hash = hash_options(options);
    const char *addresses[] = {"", pq->PQhostaddr(conn)};
    for (size_t i = 0; i < 2; i++) {
        struct endpoint *endpoint =
            find_at(hash, pq->PQhost(conn), addresses[i], pq->PQport(conn), true);
        if (endpoint)
            endpoint->is_known = true;
    }
}

struct destination *endpoint_destination(const struct endpoint *endpoint,
                                         const PQconninfoOption *options, bool adds)
{
    uint64_t key = hash_text(hash_text(endpoint->key, options_value(options, "user")),
                             options_value(options, "dbname"));
    struct destination *found = registry_find(&destinations, registry_key(key));
    return found || !adds ? found : add(&destinations, key, calloc(1, sizeof *found));
}

void endpoint_note_reached(struct endpoint *endpoint, const PQconninfoOption *options,
                           bool is_primary, unsigned host)
{
    struct destination *destination = endpoint_destination(endpoint, options, true);
    endpoint->is_known = true;
    if (destination)
        destination->is_known = true;
    if (destination && atomic_exchange(&destination->was_standby, !is_primary) && !is_primary)
        return;
    endpoint->was_primary = is_primary;
    endpoint->primary_host = host;
    endpoint->failed_at = endpoint->passed_over_at = 0;
}

bool endpoint_wants_primary(const struct endpoint *endpoint, const PQconninfoOption *options)
{
    const struct destination *destination = endpoint_destination(endpoint, options, false);
    return endpoint->was_primary && !(destination && destination->was_standby) &&
           options_accept_any_server(options) &&
           !options_is(options, "load_balance_hosts", "random");
}

void endpoint_note_passed_over(struct endpoint *endpoint)
{
    atomic_compare_exchange_strong(&endpoint->passed_over_at, &(int64_t){0}, clock_now());
}

bool endpoint_has_waited_for_primary(const struct endpoint *endpoint, int64_t timeout)
{
    int64_t since = endpoint->passed_over_at;
    return since && clock_now() - since >= timeout;
}

bool endpoint_is_in_outage(const struct endpoint *endpoint, int64_t timeout)
{
    int64_t failed_at = endpoint->failed_at;
    return failed_at && clock_now() - failed_at < timeout;
}

#include "reconnect/hosts.h"

#include "base/clock.h"
#include "base/hash.h"
#include "reconnect/fork_guard.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

enum {
    ADDRESS_SIZE = 64,   /* of IPv6, with its scope */
    RESOLVE_EVERY = 500, /* ms */
};

struct address {
    unsigned host;
    char text[ADDRESS_SIZE];
};

static bool is_name(const char *host)
{
    return *host && *host != '/' && *host != '@';
}

static bool is_numeric(const char *host)
{
    struct in6_addr address;
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1;
}

static bool needs_resolving(const struct target *target)
{
    return !*target->address && is_name(target->host);
}

static struct target *target_at(const struct hosts *hosts, unsigned index)
{
    return &BUFFER_ITEMS(&hosts->targets, struct target)[index];
}

/* An exhausted list gives empty items. */
static const char *next_item(char **list)
{
    return *list ? strsep(list, ",") : "";
}

static void add_target(struct hosts *hosts, struct target target)
{
    target.index = hosts_count(hosts);
    if (!*target.address && is_numeric(target.host))
        target.address = target.host;
    buffer_append(&hosts->targets, &target, sizeof target);
}

static bool add_given_targets(struct hosts *hosts, const PQconninfoOption *options)
{
    static const char *const keywords[] = {"host", "hostaddr", "port"};
    size_t offsets[3];
    for (size_t i = 0; i < 3; i++) {
        const char *list = options_value(options, keywords[i]);
        offsets[i] = hosts->lists.length;
        if (!buffer_append(&hosts->lists, list, strlen(list) + 1))
            return false;
    }
    char *names = hosts->lists.data, *addresses = names + offsets[1], *ports = names + offsets[2];
    const char *port = "";
    while (names || addresses) {
        port = ports ? next_item(&ports) : port; /* one port serves every host */
        const char *name = next_item(&names), *address = next_item(&addresses);
        add_target(hosts, (struct target){name, address, .port = port});
    }
    hosts->given = hosts_count(hosts);
    return !hosts->targets.failed;
}

bool hosts_init(struct hosts *hosts, const PQconninfoOption *options, const struct policy *policy,
                bool with_policy_hosts)
{
    if (!add_given_targets(hosts, options))
        return false;
    const char *own_port = target_at(hosts, 0)->port;
    for (unsigned i = 0; i < hosts->given && policy->resolve; i++) {
        struct target pinned = *target_at(hosts, i);
        if (*pinned.address && is_name(pinned.host) && !is_numeric(pinned.host))
            add_target(hosts, (struct target){pinned.host, "", .port = pinned.port});
    }
    for (unsigned i = 0; with_policy_hosts && i < policy->host_count; i++) {
        const struct policy_host *host = &policy->hosts[i];
        add_target(hosts, (struct target){host->host, "", host->port ? host->port : own_port,
                                          .from_policy = true});
    }
    hosts->is_random = options_is(options, "load_balance_hosts", "random");
    return !hosts->targets.failed &&
           buffer_extend(&hosts->order, hosts_count(hosts) * sizeof(unsigned));
}

static bool has_reached(const struct target *target, const struct libpq *pq, const PGconn *conn)
{
    return strcmp(*target->host ? target->host : target->address, pq->PQhost(conn)) == 0 &&
           (!*target->port || strcmp(target->port, pq->PQport(conn)) == 0);
}

void hosts_try_known_first(struct hosts *hosts, const struct libpq *pq, const PGconn *conn)
{
    struct address address;
    (void)snprintf(address.text, sizeof address.text, "%s", pq->PQhostaddr(conn));
    hosts->tries_known_first = true;
    for (address.host = 0; *address.text && address.host < hosts_count(hosts); address.host++)
        if (has_reached(target_at(hosts, address.host), pq, conn))
            buffer_append(&hosts->addresses, &address, sizeof address);
}

void hosts_start(struct hosts *hosts, unsigned first)
{
    unsigned *order = BUFFER_ITEMS(&hosts->order, unsigned), count = hosts_count(hosts);
    for (unsigned i = 0; i < count; i++)
        order[i] = hosts->is_random ? i : (first + i) % count;
    for (unsigned i = 1; hosts->is_random && i < hosts->given; i++) {
        unsigned other = (unsigned)clock_random(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    buffer_clear(&hosts->tried);
    hosts->step = hosts->tries_known_first ? 0 : count;
}

static void forget_addresses(struct hosts *hosts, unsigned host)
{
    struct address *addresses = BUFFER_ITEMS(&hosts->addresses, struct address);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&hosts->addresses, struct address); i++)
        if (addresses[i].host != host)
            addresses[kept++] = addresses[i];
    hosts->addresses.length = kept * sizeof *addresses;
}

static void add_address(struct hosts *hosts, struct address address, size_t first_of_host)
{
    if (!buffer_append(&hosts->addresses, &address, sizeof address) || !hosts->is_random)
        return;
    struct address *addresses = BUFFER_ITEMS(&hosts->addresses, struct address);
    size_t count = BUFFER_COUNT(&hosts->addresses, struct address);
    size_t other = first_of_host + clock_random(count - first_of_host);
    addresses[count - 1] = addresses[other];
    addresses[other] = address;
}

/* A name that does not resolve keeps the addresses that it had. */
static void resolve(struct hosts *hosts, struct target *target)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *all;
    fork_guard_enter();
    int error = getaddrinfo(target->host, NULL, &hints, &all);
    fork_guard_leave();
    target->resolved_at = clock_now();
    if (error)
        return;
    forget_addresses(hosts, target->index);
    size_t first = BUFFER_COUNT(&hosts->addresses, struct address);
    for (const struct addrinfo *found = all; found; found = found->ai_next) {
        struct address address = {.host = target->index};
        if (getnameinfo(found->ai_addr, found->ai_addrlen, address.text, sizeof address.text, NULL,
                        0, NI_NUMERICHOST) == 0)
            add_address(hosts, address, first);
    }
    freeaddrinfo(all);
}

static uint64_t hash_of(const struct target *target)
{
    return hash_text(hash_text(HASH_START, *target->address ? target->address : target->host),
                     target->port);
}

static bool holds(const struct buffer *hashes, uint64_t hash)
{
    for (size_t i = 0; i < BUFFER_COUNT(hashes, uint64_t); i++)
        if (BUFFER_ITEMS(hashes, uint64_t)[i] == hash)
            return true;
    return false;
}

/* Returns whether the current address is yet to be tried, and marks it. */
static bool take_current(struct hosts *hosts)
{
    uint64_t hash = hash_of(&hosts->current);
    return !holds(&hosts->tried, hash) && !holds(&hosts->banned, hash) &&
           buffer_append(&hosts->tried, &hash, sizeof hash);
}

static bool take_address_of(struct hosts *hosts, const struct target *target)
{
    hosts->current = *target;
    if (!needs_resolving(target))
        return take_current(hosts);
    for (size_t i = 0; i < BUFFER_COUNT(&hosts->addresses, struct address); i++) {
        const struct address *address = &BUFFER_ITEMS(&hosts->addresses, struct address)[i];
        hosts->current.address = address->text;
        if (address->host == target->index && take_current(hosts))
            return true;
    }
    return false;
}

bool hosts_next(struct hosts *hosts)
{
    for (unsigned count = hosts_count(hosts); hosts->step < 2 * count; hosts->step++) {
        struct target *target =
            target_at(hosts, BUFFER_ITEMS(&hosts->order, unsigned)[hosts->step % count]);
        if (hosts->step >= count && needs_resolving(target) &&
            (!target->resolved_at || clock_now() - target->resolved_at >= RESOLVE_EVERY))
            resolve(hosts, target);
        if (take_address_of(hosts, target))
            return true;
    }
    return false;
}

void hosts_ban(struct hosts *hosts)
{
    uint64_t hash = hash_of(&hosts->current);
    buffer_append(&hosts->banned, &hash, sizeof hash);
}

bool hosts_ban_if_outdated(struct hosts *hosts)
{
    struct target *target = target_at(hosts, hosts->current.index);
    if (!needs_resolving(target) || target->resolved_at)
        return false;
    uint64_t hash = hash_of(&hosts->current);
    resolve(hosts, target);
    for (size_t i = 0; i < BUFFER_COUNT(&hosts->addresses, struct address); i++) {
        hosts->current.address = BUFFER_ITEMS(&hosts->addresses, struct address)[i].text;
        if (hash_of(&hosts->current) == hash)
            return false;
    }
    buffer_append(&hosts->banned, &hash, sizeof hash);
    return true;
}

void hosts_free(struct hosts *hosts)
{
    buffer_free(&hosts->addresses);
    buffer_free(&hosts->order);
    buffer_free(&hosts->lists);
    buffer_free(&hosts->targets);
    buffer_free(&hosts->tried);
    buffer_free(&hosts->banned);
}

unsigned hosts_index_of(const PQconninfoOption *options, const struct libpq *pq, const PGconn *conn)
{
    struct hosts hosts = {0};
    unsigned index = 0;
    if (options_name_several_hosts(options) && add_given_targets(&hosts, options))
        while (index + 1 < hosts.given && !has_reached(target_at(&hosts, index), pq, conn))
            index++;
    hosts_free(&hosts);
    return index;
}

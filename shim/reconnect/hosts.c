#include "reconnect/hosts.h"

#include "base/hash.h"

static bool is_name(const char *host)
{
    return *host && *host != '/' && *host != '@';
}

/* An exhausted list gives empty items. */
static const char *next_item(char **list)
{
    return *list ? strsep(list, ",") : "";
}

static void add_target(struct hosts *hosts, struct target target)
{
    target.index = hosts_count(hosts);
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
        add_target(hosts, (struct target){name, address, port, .is_given = true});
    }
    return !hosts->targets.failed;
}

bool hosts_init(struct hosts *hosts, const PQconninfoOption *options, const struct policy *policy,
                bool with_policy_hosts)
{
    if (!add_given_targets(hosts, options))
        return false;
    const char *own_port = BUFFER_ITEMS(&hosts->targets, struct target)->port;
    for (unsigned i = 0, given = hosts_count(hosts); i < given && policy->resolve; i++) {
        struct target pinned = BUFFER_ITEMS(&hosts->targets, struct target)[i];
        if (*pinned.address && is_name(pinned.host))
            add_target(hosts, (struct target){pinned.host, "", .port = pinned.port});
    }
    for (unsigned i = 0; with_policy_hosts && i < policy->host_count; i++) {
        const struct policy_host *host = &policy->hosts[i];
        add_target(hosts, (struct target){host->host, "", host->port ? host->port : own_port,
                                          .from_policy = true});
    }
    return !hosts->targets.failed;
}

static void forget_addresses(struct hosts *hosts)
{
    if (hosts->resolved)
        freeaddrinfo(hosts->resolved);
    hosts->resolved = hosts->next_address = NULL;
}

void hosts_start(struct hosts *hosts, unsigned first)
{
    forget_addresses(hosts);
    buffer_clear(&hosts->tried);
    hosts->first = first;
    hosts->taken = 0;
}

static bool advance(struct hosts *hosts)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    for (;;) {
        const struct addrinfo *found = hosts->next_address;
        if (found) {
            hosts->next_address = found->ai_next;
            hosts->current.address = hosts->address;
            if (getnameinfo(found->ai_addr, found->ai_addrlen, hosts->address,
                            sizeof hosts->address, NULL, 0, NI_NUMERICHOST) == 0)
                return true;
            continue;
        }
        forget_addresses(hosts);
        if (hosts->taken == hosts_count(hosts))
            return false;
        unsigned index = (hosts->first + hosts->taken++) % hosts_count(hosts);
        hosts->current = BUFFER_ITEMS(&hosts->targets, struct target)[index];
        if (*hosts->current.address || !is_name(hosts->current.host))
            return true;
        if (getaddrinfo(hosts->current.host, NULL, &hints, &hosts->resolved) == 0)
            hosts->next_address = hosts->resolved;
    }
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

bool hosts_next(struct hosts *hosts)
{
    while (advance(hosts)) {
        uint64_t hash = hash_of(&hosts->current);
        if (!holds(&hosts->tried, hash) && !holds(&hosts->banned, hash)) {
            buffer_append(&hosts->tried, &hash, sizeof hash);
            return true;
        }
    }
    return false;
}

void hosts_ban(struct hosts *hosts)
{
    uint64_t hash = hash_of(&hosts->current);
    buffer_append(&hosts->banned, &hash, sizeof hash);
}

void hosts_free(struct hosts *hosts)
{
    forget_addresses(hosts);
    buffer_free(&hosts->lists);
    buffer_free(&hosts->targets);
    buffer_free(&hosts->tried);
    buffer_free(&hosts->banned);
}

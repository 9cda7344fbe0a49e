/* The list in PGHEAL_HOSTS. */
#include "policy/variables.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    struct span host;
    struct span port; /* with a NULL start if there is none */
};

static bool is_name(struct span name)
{
    for (const char *at = name.start; at < name.end; at++) {
        bool letter = (*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z');
        if (!letter && !strchr("0123456789.-_", *at))
            return false;
    }
    return span_length(name) > 0;
}

static bool is_ipv6_address(struct span host)
{
    const char *zone = span_find(host, '%');
    size_t length = (size_t)(zone - host.start);
    char text[INET6_ADDRSTRLEN] = "";
    if (length >= sizeof text || (zone < host.end && !is_name((struct span){zone + 1, host.end})))
        return false;
    memcpy(text, host.start, length);
    return inet_pton(AF_INET6, text, &(struct in6_addr){0}) == 1;
}

/* Returns what is wrong, or NULL. */
static const char *read_entry(struct span text, struct entry *entry)
{
    const char *colon = NULL;
    if (*text.start == '[') {
        const char *bracket = span_find(text, ']');
        entry->host = (struct span){text.start + 1, bracket};
        if (bracket == text.end || !is_ipv6_address(entry->host))
            return "brackets must hold an IPv6 address";
        colon = span_trimmed((struct span){bracket + 1, text.end}).start;
        if (colon < text.end && *colon != ':')
            return "only a colon and a port may follow the brackets";
    } else {
        if (is_ipv6_address(text))
            return "an IPv6 address needs brackets";
        colon = span_find(text, ':');
        entry->host = span_trimmed((struct span){text.start, colon});
        if (*text.start != '/' && !is_name(entry->host))
            return "not a host name, an address or a socket directory";
    }
    if (colon == text.end)
        return NULL;

    uint32_t port = 0;
    entry->port = span_trimmed((struct span){colon + 1, text.end});
    if (!span_to_number(entry->port, UINT16_MAX, &port) || port == 0)
        return "the port must be a number from 1 to 65535";
    return NULL;
}

/* Makes a string of a span of value, in a copy of value. */
static const char *cut_out(struct span piece, struct span value, char *copy)
{
    if (!piece.start)
        return NULL;
    copy[piece.end - value.start] = '\0';
    return copy + (piece.start - value.start);
}

static bool parse_hosts(const struct policy_variable *variable, struct span value,
                        struct policy *policy, struct policy_text *problem)
{
    (void)variable;
    size_t entries = span_count(value, ',') + 1;

    /* One block: the hosts, then the text that they point into. */
    struct policy_host *hosts = malloc(entries * sizeof *hosts + span_length(value) + 1);
    if (!hosts) {
        policy_text_add(problem, "out of memory");
        return false;
    }
    char *copy = memcpy(hosts + entries, value.start, span_length(value));

    unsigned count = 0;
    struct span rest = value;
    for (size_t number = 1; number <= entries; number++) {
        struct span text = span_take_item(&rest, ',');
        if (span_length(text) == 0)
            continue; /* as "$first,$second" leaves when one is unset */

        struct entry entry = {0};
        const char *fault = read_entry(text, &entry);
        if (fault) {
            policy_text_add(problem, "entry %zu: %s", number, fault);
            free(hosts);
            return false;
        }
        hosts[count++] = (struct policy_host){cut_out(entry.host, value, copy),
                                              cut_out(entry.port, value, copy)};
    }
    policy->hosts = hosts;
    policy->host_count = count;
    return true;
}

static void show_hosts(const struct policy_variable *variable, const struct policy *policy,
                       struct policy_text *shown)
{
    (void)variable;
    for (unsigned i = 0; i < policy->host_count; i++) {
        const struct policy_host *host = &policy->hosts[i];
        if (i > 0)
            policy_text_add(shown, ",");
        policy_text_add(shown, strchr(host->host, ':') ? "[%s]" : "%s", host->host);
        if (host->port)
            policy_text_add(shown, ":%s", host->port);
    }
}

const struct policy_type policy_host_list = {
    parse_hosts, show_hosts, "host[:port] entries separated by commas, with IPv6 in brackets"};

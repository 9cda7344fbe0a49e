#include "handle/options.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct encryption encryption_of(const struct libpq *pq, PGconn *conn)
{
    struct encryption encryption = {.tls = pq->PQsslInUse(conn),
                                    .gss = pq->PQgssEncInUse && pq->PQgssEncInUse(conn)};
    const char *protocol = encryption.tls ? pq->PQsslAttribute(conn, "protocol") : NULL;
    if (protocol)
        (void)snprintf(encryption.protocol, sizeof encryption.protocol, "%s", protocol);
    return encryption;
}

bool encryption_is_weaker(struct encryption found, struct encryption expected)
{
    if (found.tls && expected.tls)
        return strcmp(found.protocol, expected.protocol) < 0;
    return (expected.tls || expected.gss) && !found.tls && !found.gss;
}

const char *options_value(const PQconninfoOption *options, const char *keyword)
{
    for (; options->keyword; options++)
        if (options->val && strcmp(options->keyword, keyword) == 0)
            return options->val;
    return "";
}

bool options_is(const PQconninfoOption *options, const char *keyword, const char *value)
{
    return strcmp(options_value(options, keyword), value) == 0;
}

bool options_accept_any_server(const PQconninfoOption *options)
{
    return options_is(options, "target_session_attrs", "any") ||
           options_is(options, "target_session_attrs", "");
}

bool options_name_several_hosts(const PQconninfoOption *options)
{
    return strchr(options_value(options, "host"), ',') ||
           strchr(options_value(options, "hostaddr"), ',');
}

bool options_suggest_host_list(const PQconninfoOption *options)
{
    return *options_value(options, "hostaddr") && !options_name_several_hosts(options) &&
           !options_accept_any_server(options);
}

bool options_ask_for_replication(const PQconninfoOption *options)
{
    const char *value = options_value(options, "replication");
    size_t length = strlen(value);
    return strncasecmp(value, "false", length) != 0 && strncasecmp(value, "no", length) != 0 &&
           strncasecmp(value, "off", length) != 0 && strcmp(value, "0") != 0;
}

int64_t options_connect_timeout(const PQconninfoOption *options)
{
    char *end;
    long long seconds = strtoll(options_value(options, "connect_timeout"), &end, 10);
    if (end[strspn(end, " \t\n")] || seconds > INT_MAX)
        return -1;
    return seconds > 0 ? 1000 * seconds : 0;
}

void options_add(struct buffer *conninfo, const char *keyword, const char *value)
{
    buffer_add(conninfo, keyword);
    buffer_add(conninfo, "='");
    while (*value) {
        size_t plain = strcspn(value, "'\\");
        buffer_append(conninfo, value, plain);
        value += plain;
        if (*value) {
            buffer_add(conninfo, "\\");
            buffer_append(conninfo, value++, 1);
        }
    }
    buffer_add(conninfo, "' ");
}

/* What libpq does where an option is unset. It refuses an empty value for these three. */
static const char *unset_value(const char *keyword)
{
    if (strcmp(keyword, "min_protocol_version") == 0 ||
        strcmp(keyword, "max_protocol_version") == 0)
        return "3.0";
    return strcmp(keyword, "sslcertmode") == 0 ? "allow" : "";
}

static const char *pinned_value(const PQconninfoOption *option, const struct encryption *encryption)
{
    const char *value = option->val ? option->val : "";
    if (encryption->tls && strcmp(option->keyword, "sslmode") == 0 &&
        (strcmp(value, "prefer") == 0 || strcmp(value, "allow") == 0))
        return "require";
    if (*encryption->protocol && strcmp(option->keyword, "ssl_min_protocol_version") == 0)
        return encryption->protocol;
    if (encryption->gss && strcmp(option->keyword, "gssencmode") == 0)
        return "require";
    return value;
}

/* Whether libpq would fill in an option that was unset. Some have no value that means unset. */
static bool needs_unsetting(const PQconninfoOption *option, const PQconninfoOption *from_service)
{
    if (option->envvar && getenv(option->envvar))
        return true;
    return from_service && *options_value(from_service, option->keyword) &&
           !strstr(option->keyword, "keepalives") &&
           strcmp(option->keyword, "tcp_user_timeout") != 0;
}

void options_add_all(struct buffer *conninfo, const struct libpq *pq,
                     const PQconninfoOption *options, struct encryption encryption)
{
    PQconninfoOption *from_service = getenv("PGSERVICE") ? pq->PQconndefaults() : NULL;
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        /* What the service file said is already in the other options. */
        if (strcmp(option->keyword, "service") == 0)
            continue;
        const char *value = pinned_value(option, &encryption);
        if (option->val || *value)
            options_add(conninfo, option->keyword, value);
        else if (needs_unsetting(option, from_service))
            options_add(conninfo, option->keyword, unset_value(option->keyword));
    }
    pq->PQconninfoFree(from_service);
}

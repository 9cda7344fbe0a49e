#include "handle/keepalive.h"

#include "handle/options.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

enum {
    PING_TIMEOUT = 3000, /* ms; room for four retransmissions */
    FEW_PROBES = 3,      /* in the second half of the limit */
    /* The kernel's limits. */
    MOST_PROBES = 127,
    LONGEST_KEEPALIVE = 32767, /* s */
};

static int option_of(int socket, int name)
{
    int value = -1;
    getsockopt(socket, IPPROTO_TCP, name, &value, &(socklen_t){sizeof value});
    return value;
}

static void set_option(int socket, int name, int value)
{
    setsockopt(socket, IPPROTO_TCP, name, &value, sizeof value);
}

static bool is_set(const PQconninfoOption *options, const char *keyword)
{
    const char *value = options_value(options, keyword);
    return *value && strcmp(value, "0") != 0;
}

static int whole_seconds(int milliseconds)
{
    int seconds = milliseconds / 1000;
    return seconds < 1 ? 1 : seconds > LONGEST_KEEPALIVE ? LONGEST_KEEPALIVE : seconds;
}

void keepalive_init(struct keepalive *keepalive, const PQconninfoOption *options, int socket,
                    const struct policy *policy)
{
    *keepalive = (struct keepalive){.limit = policy->dead_peer > 0 ? (int)policy->dead_peer : 0};
    /* A user timeout would override the program's count of probes. */
    if (is_set(options, "keepalives_idle") || is_set(options, "keepalives_interval") ||
        is_set(options, "keepalives_count") || option_of(socket, TCP_KEEPIDLE) < 0)
        return;
    keepalive->owns_timeout = !is_set(options, "tcp_user_timeout");
    keepalive->owns_probes =
        keepalive->limit && strcmp(options_value(options, "keepalives"), "0") != 0;
    if (!keepalive->owns_probes)
        return;
    keepalive->probe_count = MOST_PROBES;
    set_option(socket, TCP_KEEPCNT, MOST_PROBES);
    set_option(socket, TCP_KEEPINTVL, whole_seconds(keepalive->limit / 2 / FEW_PROBES));
    set_option(socket, TCP_KEEPIDLE, whole_seconds(keepalive->limit / 2));
}

static int timeout_for(const struct keepalive *keepalive, enum patience patience)
{
    if (patience == PATIENCE_FOR_PING && (!keepalive->limit || keepalive->limit > PING_TIMEOUT))
        return PING_TIMEOUT;
    return patience >= PATIENCE_SHORT ? keepalive->limit : 0;
}

/* An option that the program has set on the socket is the program's from then on. */
static bool change_option(int socket, bool is_shared, int name, int *current, int wanted)
{
    if (*current == wanted)
        return true;
    if (is_shared && option_of(socket, name) != *current)
        return false;
    set_option(socket, name, *current = wanted);
    return true;
}

void keepalive_set(struct keepalive *keepalive, int socket, bool is_shared, enum patience patience)
{
    keepalive->patience = patience;
    if (keepalive->owns_timeout)
        keepalive->owns_timeout =
            change_option(socket, is_shared, TCP_USER_TIMEOUT, &keepalive->timeout,
                          timeout_for(keepalive, patience));
    /* Under a user timeout the kernel does not count probes. */
    if (keepalive->owns_probes && !keepalive->timeout)
        keepalive->owns_probes =
            change_option(socket, is_shared, TCP_KEEPCNT, &keepalive->probe_count,
                          patience == PATIENCE_LONG ? MOST_PROBES : FEW_PROBES);
}

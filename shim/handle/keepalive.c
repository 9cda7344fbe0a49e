#include "handle/keepalive.h"

#include "handle/options.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

enum {
    PING_TIMEOUT = 3000, /* ms; room for four retransmissions */
    USUAL_PROBE_COUNT = 9,
    LONGEST_KEEPALIVE = 32767, /* s; the kernel's limit */
};

static bool read_option(int descriptor, int name, int *value)
{
    socklen_t size = sizeof *value;
    return getsockopt(descriptor, IPPROTO_TCP, name, value, &size) == 0;
}

static void set_option(int descriptor, int name, int value)
{
    setsockopt(descriptor, IPPROTO_TCP, name, &value, sizeof value);
}

static bool is_set(const PQconninfoOption *options, const char *keyword)
{
    const char *value = options_value(options, keyword);
    return *value && strcmp(value, "0") != 0;
}

void watchdog_init(struct watchdog *watchdog, const PQconninfoOption *options, int descriptor,
                   const struct policy *policy)
{
    *watchdog = (struct watchdog){.limit = policy->dead_peer > 0 ? (int)policy->dead_peer : 0};
    if (!read_option(descriptor, TCP_KEEPIDLE, &watchdog->usual_idle) ||
        !read_option(descriptor, TCP_KEEPINTVL, &watchdog->usual_interval))
        return;
    bool has_keepalive = is_set(options, "keepalives_idle") ||
                         is_set(options, "keepalives_interval") ||
                         is_set(options, "keepalives_count");
    watchdog->owns_probes =
        !has_keepalive && strcmp(options_value(options, "keepalives"), "0") != 0;
    watchdog->owns_timeout = !is_set(options, "tcp_user_timeout");
}

static int whole_seconds(int milliseconds)
{
    int seconds = milliseconds / 1000;
    return seconds < 1 ? 1 : seconds > LONGEST_KEEPALIVE ? LONGEST_KEEPALIVE : seconds;
}

static int timeout_for(const struct watchdog *watchdog, enum watch watch)
{
    if (watch == WATCH_PING && (!watchdog->limit || watchdog->limit > PING_TIMEOUT))
        return PING_TIMEOUT;
    return watch >= WATCH_ALL ? watchdog->limit : 0;
}

static int idle_time(const struct watchdog *watchdog, bool probing)
{
    return probing ? whole_seconds(watchdog->limit / 2) : watchdog->usual_idle;
}

/* An option that the program has set on the socket by itself is the program's from then on. */
static bool is_still(const struct watchdog *watchdog, int descriptor, int name, int expected)
{
    int value;
    return !watchdog->is_shared || (read_option(descriptor, name, &value) && value == expected);
}

static void set_probes(struct watchdog *watchdog, int descriptor, bool probing)
{
    watchdog->owns_probes =
        is_still(watchdog, descriptor, TCP_KEEPIDLE, idle_time(watchdog, !probing));
    watchdog->probing = probing && watchdog->owns_probes;
    if (!watchdog->owns_probes)
        return;
    set_option(descriptor, TCP_KEEPINTVL,
               probing ? whole_seconds(watchdog->limit / 2 / USUAL_PROBE_COUNT)
                       : watchdog->usual_interval);
    set_option(descriptor, TCP_KEEPIDLE, idle_time(watchdog, probing));
}

static void set_timeout(struct watchdog *watchdog, int descriptor, int timeout)
{
    watchdog->owns_timeout = is_still(watchdog, descriptor, TCP_USER_TIMEOUT, watchdog->timeout);
    watchdog->timeout = watchdog->owns_timeout ? timeout : 0;
    if (watchdog->owns_timeout)
        set_option(descriptor, TCP_USER_TIMEOUT, timeout);
}

void watchdog_set(struct watchdog *watchdog, const struct libpq *pq, PGconn *conn, enum watch watch)
{
    bool probing = watchdog->owns_probes && watchdog->limit && watch != WATCH_NOTHING;
    int timeout = watchdog->owns_timeout ? timeout_for(watchdog, watch) : 0;
    if (probing != watchdog->probing)
        set_probes(watchdog, pq->PQsocket(conn), probing);
    if (timeout != watchdog->timeout)
        set_timeout(watchdog, pq->PQsocket(conn), timeout);
}

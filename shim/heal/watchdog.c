#include "heal/watchdog.h"

#include "heal/options.h"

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

void watchdog_set(struct watchdog *watchdog, const struct libpq *pq, PGconn *conn, enum watch watch)
{
    bool probing = watchdog->owns_probes && watchdog->limit && watch != WATCH_NOTHING;
    int timeout = watchdog->owns_timeout ? timeout_for(watchdog, watch) : 0;
    if (probing != watchdog->probing) {
        int half = watchdog->limit / 2;
        set_option(pq->PQsocket(conn), TCP_KEEPINTVL,
                   probing ? whole_seconds(half / USUAL_PROBE_COUNT) : watchdog->usual_interval);
        set_option(pq->PQsocket(conn), TCP_KEEPIDLE,
                   probing ? whole_seconds(half) : watchdog->usual_idle);
    }
    if (timeout != watchdog->timeout)
        set_option(pq->PQsocket(conn), TCP_USER_TIMEOUT, timeout);
    watchdog->probing = probing;
    watchdog->timeout = timeout;
}

#include "live/outage/trips.h"

#include <limits.h>
#include <stdatomic.h>

enum {
    LATENCY_MS = 15
};

struct trips {
    struct proxy *proxy;
    atomic_uint requests_answered;
    atomic_uint count;
};

/* Delaying the first reply lets the client send all that does not depend on it. */
static void note_reply(void *argument)
{
    struct trips *trips = argument;
    if (proxy_counts(trips->proxy).messages[TO_SERVER] == trips->requests_answered)
        return;
    sleep_ms(LATENCY_MS);
    trips->requests_answered = proxy_counts(trips->proxy).messages[TO_SERVER];
    trips->count++;
}

struct trips *trips_watch(struct proxy *proxy)
{
    struct trips *trips = allocate_for_good(sizeof *trips);
    trips->proxy = proxy;
    trips->requests_answered = proxy_counts(proxy).messages[TO_SERVER];
    proxy_arm(proxy, (struct fault){TO_CLIENT, PASS, .times = UINT_MAX, .action = note_reply,
                                    .argument = trips});
    return trips;
}

unsigned trips_take(struct trips *trips)
{
    return atomic_exchange(&trips->count, 0);
}

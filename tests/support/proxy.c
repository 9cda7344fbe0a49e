#include "support/proxy_internal.h"
#include "support/wire.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static struct proxy *_Atomic all_proxies;

static void accept_links(void *argument)
{
    struct proxy *proxy = argument;
    for (;;) {
        int client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC);
        struct link *link = malloc(sizeof *link);
        REQUIRE(client >= 0 && link);
        pthread_mutex_lock(&proxy->lock);
        *link = (struct link){.proxy = proxy,
                              .next = proxy->links,
                              .sockets = {[TO_SERVER] = -1, [TO_CLIENT] = client},
                              .is_open = true};
        proxy->links = link;
        proxy->counts.connections++;
        proxy->counts.open++;
        pthread_mutex_unlock(&proxy->lock);
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, link_carry, link) == 0);
        pthread_detach(thread);
    }
}

struct proxy *proxy_start(int target_port)
{
    struct proxy *proxy = allocate_for_good(sizeof *proxy);
    pthread_mutex_init(&proxy->lock, NULL);
    pthread_cond_init(&proxy->released, NULL);
    proxy->target_port = target_port;
    proxy->listener = wire_bind(&proxy->port);
    REQUIRE(listen(proxy->listener, SOMAXCONN) == 0);
    snprintf(proxy->conninfo, sizeof proxy->conninfo,
             "host=127.0.0.1 port=%d user=postgres dbname=postgres", proxy->port);
    proxy->next = atomic_exchange(&all_proxies, proxy);
    task_start(accept_links, proxy);
    return proxy;
}

int proxy_port(const struct proxy *proxy)
{
    return proxy->port;
}

const char *proxy_conninfo(const struct proxy *proxy)
{
    return proxy->conninfo;
}

void proxy_retarget(struct proxy *proxy, int target_port)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->target_port = target_port;
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_arm(struct proxy *proxy, struct fault fault)
{
    REQUIRE(fault.direction == TO_SERVER ||
            (fault.effect != CUT_WHEN_ANSWERED && fault.effect != CUT_AND_HOLD));
    if (fault.times == 0)
        fault.times = 1;
    pthread_mutex_lock(&proxy->lock);
    while (proxy->fault_count > 0 && proxy->faults[proxy->fault_count - 1].times == 0)
        proxy->fault_count--;
    REQUIRE(proxy->fault_count < MOST_FAULTS);
    for (struct link *link = proxy->links; link; link = link->next)
        link->primed &= ~(UINT64_C(1) << proxy->fault_count);
    proxy->faults[proxy->fault_count++] = fault;
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_disarm(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    for (unsigned i = 0; i < proxy->fault_count; i++)
        if (!proxy->faults[i].may_miss)
            proxy->missed = text_of("fault %u of %u, with effect %d", i + 1, proxy->fault_count,
                                    proxy->faults[i].effect);
    proxy->fault_count = 0;
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_require_strikes(void)
{
    for (struct proxy *proxy = all_proxies; proxy; proxy = proxy->next) {
        proxy_disarm(proxy);
        if (proxy->missed.text[0])
            FAIL("%s, never struck. If that is meant, arm it with .may_miss = true.",
                 proxy->missed.text);
    }
}

void proxy_lose_request(struct proxy *proxy, const char *text)
{
    proxy_arm(proxy, (struct fault){.effect = CUT_BEFORE, .text = text});
}

void proxy_lose_reply(struct proxy *proxy, const char *text)
{
    proxy_arm(proxy, (struct fault){.effect = CUT_WHEN_ANSWERED, .text = text});
}

void proxy_release(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->releases++;
    proxy->counts.held = 0;
    pthread_cond_broadcast(&proxy->released);
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_cut(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    for (struct link *link = proxy->links; link; link = link->next)
        if (link->is_open)
            link_close(link, false);
    pthread_mutex_unlock(&proxy->lock);
}

void proxy_await_closed(struct proxy *proxy)
{
    AWAIT(proxy_counts(proxy).open == 0);
}

struct proxy_counts proxy_counts(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    struct proxy_counts counts = proxy->counts;
    pthread_mutex_unlock(&proxy->lock);
    return counts;
}

unsigned proxy_sends(struct proxy *proxy, const char *text)
{
    unsigned count = 0;
    pthread_mutex_lock(&proxy->lock);
    REQUIRE(!proxy->transcript_overflowed);
    for (size_t at = 0; at < proxy->transcript_size;) {
        size_t size = wire_message_size(proxy->transcript + at);
        count += memmem(proxy->transcript + at, size, text, strlen(text)) != NULL;
        at += size;
    }
    pthread_mutex_unlock(&proxy->lock);
    return count;
}

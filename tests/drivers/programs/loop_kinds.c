#include "drivers/programs/loop_kinds.h"

#include <err.h>
#include <event2/event.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <uv.h>

#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static struct pollfd watched = {.fd = -1};

static struct timeval interval_of(int ms)
{
    return (struct timeval){ms / 1000, ms % 1000 * 1000L};
}

static void open_nothing(void)
{
}

static void remember(int socket, int events)
{
    watched = (struct pollfd){.fd = events ? socket : -1, .events = (short)events};
}

static struct ready wait_by_select(int timeout_ms)
{
    fd_set readers = {0};
    fd_set writers = {0};
    FD_SET(STDIN_FILENO, &readers);
    if (watched.events & POLLIN)
        FD_SET(watched.fd, &readers);
    if (watched.events & POLLOUT)
        FD_SET(watched.fd, &writers);
    struct timeval timeout = interval_of(timeout_ms);
    int count = select(FD_SETSIZE, &readers, &writers, NULL, &timeout);
    MUST(count >= 0);
    bool has_input = FD_ISSET(STDIN_FILENO, &readers);
    return (struct ready){has_input, count > has_input};
}

static struct ready wait_by_poll(int timeout_ms)
{
    struct pollfd both[] = {{.fd = STDIN_FILENO, .events = POLLIN}, watched};
    MUST(poll(both, 2, timeout_ms) >= 0 && !(both[1].revents & POLLNVAL));
    return (struct ready){both[0].revents != 0, both[1].revents != 0};
}

static int epoll_set;

static void open_epoll(void)
{
    epoll_set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN, .data.fd = STDIN_FILENO};
    MUST(epoll_ctl(epoll_set, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
}

static void watch_level(int socket, int events)
{
    int change = watched.fd < 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
    struct epoll_event event = {.events = (uint32_t)events, .data.fd = socket};
    MUST(epoll_ctl(epoll_set, events ? change : EPOLL_CTL_DEL, socket, &event) == 0);
    remember(socket, events);
}

/* As nginx does: once, for both directions. */
static void watch_edge(int socket, int events)
{
    if (events == 0)
        watch_level(socket, 0);
    else if (watched.fd < 0)
        watch_level(socket, (int)(EPOLLIN | EPOLLOUT | EPOLLET));
}

static struct ready wait_by_epoll(int timeout_ms)
{
    struct epoll_event events[2];
    struct ready ready = {0};
    for (int count = epoll_wait(epoll_set, events, 2, timeout_ms); count > 0; count--)
        *(events[count - 1].data.fd == STDIN_FILENO ? &ready.input : &ready.socket) = true;
    return ready;
}

/* What the callbacks of libuv and libevent have reported. */
static struct ready reported;

static struct {
    uv_poll_t input, socket;
    uv_timer_t timer;
} libuv;

static void on_libuv_event(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    *(handle == &libuv.input ? &reported.input : &reported.socket) = true;
}

static void on_libuv_timer(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

static void open_libuv(void)
{
    MUST(uv_timer_init(uv_default_loop(), &libuv.timer) == 0);
    MUST(uv_poll_init(uv_default_loop(), &libuv.input, STDIN_FILENO) == 0);
    MUST(uv_poll_start(&libuv.input, UV_READABLE, on_libuv_event) == 0);
    /* libuv has made it nonblocking, and lines are read whole. */
    MUST(fcntl(STDIN_FILENO, F_SETFL, 0) == 0);
}

static void watch_by_libuv(int socket, int events)
{
    if (watched.fd < 0)
        MUST(uv_poll_init(uv_default_loop(), &libuv.socket, socket) == 0);
    int wanted = (events & POLLIN ? UV_READABLE : 0) | (events & POLLOUT ? UV_WRITABLE : 0);
    MUST(uv_poll_start(&libuv.socket, wanted, on_libuv_event) == 0);
    if (events == 0) {
        uv_close((uv_handle_t *)&libuv.socket, NULL);
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    }
    remember(socket, events);
}

static struct ready wait_by_libuv(int timeout_ms)
{
    reported = (struct ready){0};
    MUST(uv_timer_start(&libuv.timer, on_libuv_timer, (uint64_t)timeout_ms, 0) == 0);
    uv_run(uv_default_loop(), UV_RUN_ONCE);
    return reported;
}

static struct {
    struct event_base *base;
    struct event *socket, *timer;
} libevent;

static void on_libevent_event(evutil_socket_t descriptor, short events, void *flag)
{
    (void)descriptor, (void)events;
    if (flag)
        *(bool *)flag = true;
}

static struct event *add_event(int descriptor, int events, bool *flag)
{
    struct event *event =
        event_new(libevent.base, descriptor, (short)(events | EV_PERSIST), on_libevent_event, flag);
    MUST(event_add(event, NULL) == 0);
    return event;
}

static void open_libevent(void)
{
    libevent.base = event_base_new();
    libevent.timer = evtimer_new(libevent.base, on_libevent_event, NULL);
    add_event(STDIN_FILENO, EV_READ, &reported.input);
}

static void watch_by_libevent(int socket, int events)
{
    if (libevent.socket)
        event_free(libevent.socket);
    int wanted = (events & POLLIN ? EV_READ : 0) | (events & POLLOUT ? EV_WRITE : 0);
    libevent.socket = events ? add_event(socket, wanted, &reported.socket) : NULL;
}

static struct ready wait_by_libevent(int timeout_ms)
{
    reported = (struct ready){0};
    struct timeval timeout = interval_of(timeout_ms);
    MUST(evtimer_add(libevent.timer, &timeout) == 0);
    MUST(event_base_loop(libevent.base, EVLOOP_ONCE) == 0);
    return reported;
}

const struct loop_kind *loop_kind_named(const char *name)
{
    static const struct loop_kind kinds[] = {
        {"select", open_nothing, remember, wait_by_select},
        {"poll", open_nothing, remember, wait_by_poll},
        {"epoll_level", open_epoll, watch_level, wait_by_epoll},
        {"epoll_edge", open_epoll, watch_edge, wait_by_epoll},
        {"libuv", open_libuv, watch_by_libuv, wait_by_libuv},
        {"libevent", open_libevent, watch_by_libevent, wait_by_libevent},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++)
        if (strcmp(kinds[i].name, name) == 0)
            return &kinds[i];
    return NULL;
}

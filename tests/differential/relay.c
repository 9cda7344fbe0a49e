#include "differential/relay.h"

#include "differential/backends.h"
#include "support/wire.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_LINKS = 4,
    BUFFER_SIZE = 128 << 10,
    SETTLE_MS = 200,
    CANCEL_REQUEST = 80877102,
};

struct link {
    int client;             /* -1: not in use */
    struct backend backend; /* its socket is -1 until the startup packet has come */
    unsigned unanswered;    /* requests that ReadyForQuery will answer */
    bool is_within_batch;   /* others were sent after those */
    struct {
        size_t size;
        char data[BUFFER_SIZE];
    } unsent[2]; /* by side */
};

static struct {
    int listener;
    struct link links[MOST_LINKS];
    struct planned_fault faults[MOST_STEPS];
    unsigned first_fault;
    unsigned fault_count;
    unsigned *strikes;
    void (*restart)(bool by_crash);
} relay;

static const struct link *const links_end = relay.links + MOST_LINKS;

int relay_start(void (*restart)(bool by_crash))
{
    relay.restart = restart;
    int port;
    relay.listener = wire_bind(&port);
    REQUIRE(setsockopt(relay.listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
    REQUIRE(listen(relay.listener, SOMAXCONN) == 0);
    for (struct link *link = relay.links; link < links_end; link++)
        link->client = link->backend.socket = -1;
    return port;
}

void relay_begin_run(unsigned *strikes)
{
    relay.first_fault = relay.fault_count = 0;
    relay.strikes = strikes;
}

static void close_link(struct link *link)
{
    if (link->backend.socket >= 0)
        backend_retire(&link->backend);
    close(link->client);
    link->client = -1;
}

/* Passes on all that the backend says as it ends, after this much of the unsent replies. */
static void pass_last_words(struct link *link, enum backend_end end, size_t size)
{
    static char words[2 * BUFFER_SIZE];
    memcpy(words, link->unsent[SIDE_REPLY].data, size);
    size += backend_last_words(&link->backend, end, words + size, sizeof words - size);
    wire_send(link->client, words, size);
}

/* Whether the backend has answered all that it was sent. The replies from this offset on have not
 * been counted yet. */
static bool is_idle(const struct link *link, size_t offset)
{
    const char *replies = link->unsent[SIDE_REPLY].data;
    size_t size = link->unsent[SIDE_REPLY].size;
    unsigned answered = 0;
    for (; offset + WIRE_HEADER <= size; offset += wire_message_size(replies + offset))
        answered += replies[offset] == 'Z';
    return offset == size && answered == link->unanswered && !link->is_within_batch;
}

/* The fault's message starts at this offset of what is unsent on its side. */
static void strike(struct link *link, struct planned_fault fault, size_t offset, size_t size)
{
    const char *replies = link->unsent[SIDE_REPLY].data;
    size_t reply_size = link->unsent[SIDE_REPLY].size;
    size_t passing = offset + (fault.timing == STRIKE_AFTER ? size : 0);
    bool is_busy =
        fault.side == SIDE_REQUEST ? passing > 0 || !is_idle(link, 0) : !is_idle(link, offset);
    ++*relay.strikes;
    if (fault.side == SIDE_REQUEST) {
        wire_send(link->backend.socket, link->unsent[SIDE_REQUEST].data, passing);
    } else if (fault.harm == HARM_CUT) {
        wire_send(link->client, replies, passing + (fault.timing == STRIKE_WITHIN ? size / 2 : 0));
    } else if (size > 0 && passing + size == reply_size && replies[passing] == 'Z' &&
               link->unanswered <= 1) {
        /* As if the signal had come between the last command's end and ReadyForQuery. */
        reply_size = passing;
    }
    if (fault.harm == HARM_TERMINATE) {
        pass_last_words(link, is_busy ? END_BY_SIGNAL : END_BY_SIGNAL_WHILE_IDLE, reply_size);
    } else if (fault.harm != HARM_CUT) {
        relay.restart(fault.harm == HARM_CRASH);
        pass_last_words(link, END_WITH_SERVER, reply_size);
    }
    close_link(link);
}

void relay_arm(struct planned_fault fault)
{
    if (fault.timing != STRIKE_NOW) {
        relay.faults[relay.fault_count++] = fault;
        return;
    }
    for (struct link *link = relay.links; link < links_end; link++)
        if (link->backend.socket >= 0)
            strike(link, fault, 0, 0);
}

static void count_message(struct link *link, unsigned side, char type)
{
    if (side == SIDE_REQUEST) {
        link->is_within_batch = type != 'Q' && type != 'S';
        link->unanswered += !link->is_within_batch;
    } else if (type == 'Z' || type == 'G') { /* COPY FROM waits for the client */
        link->unanswered -= link->unanswered > 0;
    }
}

static void pass_messages(struct link *link, unsigned side)
{
    char *data = link->unsent[side].data;
    size_t *size = &link->unsent[side].size;
    size_t whole = 0;
    bool is_goodbye = false;
    while (*size - whole >= WIRE_HEADER && *size - whole >= wire_message_size(data + whole)) {
        struct planned_fault *fault = &relay.faults[relay.first_fault];
        is_goodbye = side == SIDE_REQUEST && data[whole] == 'X';
        if (is_goodbye)
            break;
        if (relay.first_fault < relay.fault_count && fault->side == side && --fault->number == 0) {
            relay.first_fault++;
            strike(link, *fault, whole, wire_message_size(data + whole));
            return;
        }
        count_message(link, side, data[whole]);
        whole += wire_message_size(data + whole);
    }
    wire_send(side == SIDE_REQUEST ? link->backend.socket : link->client, data, whole);
    *size -= whole;
    memmove(data, data + whole, *size);
    if (is_goodbye)
        close_link(link);
}

static void log_in(struct link *link)
{
    struct bytes startup = {.size = link->unsent[SIDE_REQUEST].size};
    REQUIRE(startup.size <= sizeof startup.data);
    memcpy(startup.data, link->unsent[SIDE_REQUEST].data, startup.size);
    if (startup.size < 8 || startup.size < wire_number(startup.data))
        return;
    /* A cancel request may always come too late. */
    if (wire_number(startup.data + 4) == CANCEL_REQUEST) {
        close_link(link);
        return;
    }
    link->unsent[SIDE_REQUEST].size = 0;
    link->backend = backend_take(&startup);
    wire_send(link->client, link->backend.greeting.data, link->backend.greeting.size);
}

static void receive(struct link *link, unsigned side)
{
    size_t *size = &link->unsent[side].size;
    REQUIRE(*size < BUFFER_SIZE);
    ssize_t got = recv(side == SIDE_REQUEST ? link->client : link->backend.socket,
                       link->unsent[side].data + *size, BUFFER_SIZE - *size, 0);
    if (got <= 0) {
        close_link(link);
        return;
    }
    *size += (size_t)got;
    if (link->backend.socket < 0)
        log_in(link);
    else
        pass_messages(link, side);
}

static void accept_link(void)
{
    struct link *link = relay.links;
    while (link->client >= 0)
        REQUIRE(++link < links_end);
    link->client = accept4(relay.listener, NULL, NULL, SOCK_CLOEXEC);
    REQUIRE(link->client >= 0);
    link->unanswered = 0;
    link->is_within_batch = false;
    link->unsent[SIDE_REQUEST].size = link->unsent[SIDE_REPLY].size = 0;
}

enum progress {
    NOTHING_CAME,
    RELAYED,
    CHANNEL_IS_READABLE,
};

/* Deals with one event. Old links come before new ones, so they end before their successors start.
 */
static enum progress relay_once(int channel, int wait_ms)
{
    enum {
        LISTENER = 2 * MOST_LINKS,
        CHANNEL
    };
    struct pollfd watched[CHANNEL + 1] = {
        [LISTENER] = {relay.listener, POLLIN, 0}, [CHANNEL] = {channel, POLLIN, 0}};
    for (size_t i = 0; i < MOST_LINKS; i++) {
        watched[2 * i + SIDE_REQUEST] = (struct pollfd){relay.links[i].client, POLLIN, 0};
        watched[2 * i + SIDE_REPLY] = (struct pollfd){relay.links[i].backend.socket, POLLIN, 0};
    }
    if (poll(watched, COUNT_OF(watched), wait_ms) <= 0)
        return NOTHING_CAME;
    unsigned first = 0;
    while (!watched[first].revents)
        first++;
    if (first < LISTENER)
        receive(&relay.links[first / 2], first % 2);
    if (first == LISTENER)
        accept_link();
    return first == CHANNEL ? CHANNEL_IS_READABLE : RELAYED;
}

bool relay_until_readable(int channel, int patience_ms)
{
    for (int64_t give_up = now_ms() + patience_ms; now_ms() < give_up;)
        if (relay_once(channel, patience_ms) == CHANNEL_IS_READABLE)
            return true;
    return false;
}

void relay_settle(void)
{
    bool is_owed;
    do {
        is_owed = false;
        for (struct link *link = relay.links; link < links_end; link++)
            is_owed |= link->client >= 0 && link->unanswered > 0;
    } while (relay_once(-1, is_owed ? SETTLE_MS : 0) == RELAYED);
}

static bool has_links(void)
{
    for (struct link *link = relay.links; link < links_end; link++)
        if (link->client >= 0)
            return true;
    return false;
}

bool relay_end_run(int patience_ms)
{
    while (relay_once(-1, has_links() ? patience_ms : 0) == RELAYED)
        continue;
    bool is_clean = !has_links();
    for (struct link *link = relay.links; link < links_end; link++)
        if (link->client >= 0)
            close_link(link);
    return is_clean;
}

#include "support/proxy_internal.h"
#include "support/wire.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CANCEL_REQUEST = 80877102,
    SSL_REQUEST = 80877103,
    GSS_REQUEST = 80877104,
    LARGEST_STARTUP = 10000,
    READ_SIZE = 64 << 10,
    LARGEST_TRANSCRIPT = 128 << 20,
};

/* One direction of a link. Bytes before `sent` are dealt with; those up to `end` have been read. */
struct stream {
    struct link *link;
    enum direction direction;
    char *bytes;
    size_t sent;
    size_t end;
    size_t capacity;
};

static void lock(const struct link *link)
{
    pthread_mutex_lock(&link->proxy->lock);
}

static void unlock(const struct link *link)
{
    pthread_mutex_unlock(&link->proxy->lock);
}

void link_close(struct link *link, bool keep_server_side)
{
    link->is_cut = true;
    if (!keep_server_side && link->sockets[TO_SERVER] >= 0)
        shutdown(link->sockets[TO_SERVER], SHUT_RDWR);
    shutdown(link->sockets[TO_CLIENT], SHUT_RDWR);
    link->proxy->counts.open -= link->is_open;
    link->is_open = false;
}

static bool holds(const char *message, const char *text)
{
    return memmem(message, wire_message_size(message), text, strlen(text));
}

static void record_request(struct link *link, const char *message)
{
    struct proxy *proxy = link->proxy;
    for (unsigned i = 0; i < proxy->fault_count; i++) {
        const struct fault *fault = &proxy->faults[i];
        if (fault->times > 0 && fault->after_request && holds(message, fault->after_request))
            link->primed |= UINT64_C(1) << i;
    }
    size_t size = wire_message_size(message);
    proxy->transcript_overflowed |= proxy->transcript_size + size > LARGEST_TRANSCRIPT;
    if (proxy->transcript_overflowed)
        return;
    /* Whole blocks, so that realloc seldom moves it. */
    char *grown = realloc(proxy->transcript, (proxy->transcript_size + size) | (READ_SIZE - 1));
    REQUIRE(grown);
    memcpy(grown + proxy->transcript_size, message, size);
    proxy->transcript = grown;
    proxy->transcript_size += size;
}

static bool find_fault(const struct stream *stream, const char *message, struct fault *found)
{
    const struct link *link = stream->link;
    for (unsigned i = 0; i < link->proxy->fault_count; i++) {
        struct fault *fault = &link->proxy->faults[i];
        if (fault->times == 0 || fault->direction != stream->direction ||
            (!link->is_logged_in && !fault->during_login) ||
            (fault->type && fault->type != message[0]) ||
            (fault->text && !holds(message, fault->text)) ||
            (fault->after_request && !(link->primed >> i & 1)))
            continue;
        if (fault->skip > 0) {
            fault->skip--;
            continue;
        }
        fault->times--;
        fault->may_miss = true; /* one strike is enough */
        link->proxy->counts.faults++;
        *found = *fault;
        return true;
    }
    return false;
}

enum verdict {
    FORWARD,
    DROP,
    STRIKE,
};

static enum verdict judge(const struct stream *stream, const char *message, struct fault *fault)
{
    struct link *link = stream->link;
    bool is_request = stream->direction == TO_SERVER;
    if (is_request)
        record_request(link, message);
    if (link->is_cut)
        return is_request && link->is_late ? FORWARD : DROP;
    link->proxy->counts.messages[stream->direction] += link->is_logged_in;

    bool ends_answer = !is_request && message[0] == 'Z';
    if (!is_request && link->is_doomed && link->answers == link->doomed_request) {
        *fault = link->doom;
        link->is_cut = ends_answer;
        return ends_answer ? STRIKE : DROP;
    }
    bool is_struck = !(is_request && link->is_doomed) && find_fault(stream, message, fault);
    if (is_struck && fault->effect == CUT_WHEN_ANSWERED) {
        link->is_doomed = true;
        link->doomed_request = link->requests;
        link->doom = *fault;
        is_struck = false;
    }
    link->requests += is_request && (message[0] == 'Q' || message[0] == 'S' || message[0] == 'F');
    link->answers += ends_answer && link->is_logged_in;
    link->is_logged_in |= ends_answer;
    link->is_cut = is_struck && fault->effect < HOLD;
    return is_struck ? STRIKE : FORWARD;
}

/* A failure shows at the next read from that side. */
static void forward(struct stream *stream, size_t up_to)
{
    wire_send(stream->link->sockets[stream->direction], stream->bytes + stream->sent,
              up_to - stream->sent);
    stream->sent = up_to;
}

static void await_release(struct proxy *proxy)
{
    proxy->counts.held++;
    for (unsigned seen = proxy->releases; seen == proxy->releases;)
        pthread_cond_wait(&proxy->released, &proxy->lock);
}

/* No signal from outside can be timed so closely, so the backend sends itself one. */
static void forward_with_cancel(struct stream *stream, size_t size, const char *text)
{
    static const char cancel[] = "SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(60);";
    int server = stream->link->sockets[TO_SERVER];
    char *message = stream->bytes + stream->sent;
    size_t end = stream->sent + size;
    uint32_t length = htonl(wire_number(message + 1) + (uint32_t)strlen(cancel));
    memcpy(message + 1, &length, sizeof length);
    forward(stream, (size_t)(strstr(message + WIRE_HEADER, text) - stream->bytes));
    wire_send(server, cancel, strlen(cancel));
    forward(stream, end);
}

/* The message is the next to be sent. */
static void strike(struct stream *stream, size_t size, const struct fault *fault)
{
    struct link *link = stream->link;
    size_t start = stream->sent;
    size_t passing = fault->effect == CUT_AFTER ? size : fault->effect == CUT_MIDWAY ? size / 2 : 0;
    if (stream->direction == TO_SERVER)
        forward(stream, start + passing);
    if (fault->action)
        fault->action(fault->argument);
    if (fault->effect == CANCEL)
        forward_with_cancel(stream, size, fault->text);
    if (fault->effect == PASS || fault->effect == CANCEL)
        return;

    forward(stream, start + passing);
    lock(link);
    link->is_late = fault->effect == CUT_AND_HOLD;
    if (fault->effect < HOLD)
        link_close(link, fault->keep_server_side || link->is_late);
    if (fault->effect == HOLD || link->is_late)
        await_release(link->proxy);
    else
        stream->sent = start + size;
    unlock(link);
}

/* Deals with each whole message, and keeps the rest for later. */
static void pass_messages(struct stream *stream)
{
    size_t at = 0;
    while (stream->end - at >= WIRE_HEADER &&
           stream->end - at >= wire_message_size(stream->bytes + at)) {
        size_t size = wire_message_size(stream->bytes + at);
        struct fault fault;
        lock(stream->link);
        enum verdict verdict = judge(stream, stream->bytes + at, &fault);
        unlock(stream->link);
        if (verdict != FORWARD)
            forward(stream, at);
        if (verdict == STRIKE)
            strike(stream, size, &fault);
        at += size;
        if (verdict == DROP)
            stream->sent = at;
    }
    forward(stream, at);
}

static void pump(struct link *link, enum direction direction)
{
    struct stream stream = {.link = link, .direction = direction};
    int source = link->sockets[direction == TO_SERVER ? TO_CLIENT : TO_SERVER];
    for (;;) {
        if (stream.capacity - stream.end < READ_SIZE) {
            stream.capacity = 2 * stream.end + READ_SIZE;
            char *grown = realloc(stream.bytes, stream.capacity);
            REQUIRE(grown);
            stream.bytes = grown;
        }
        ssize_t got = recv(source, stream.bytes + stream.end, READ_SIZE, 0);
        if (got <= 0)
            break;
        stream.end += (size_t)got;
        if (link->is_opaque)
            forward(&stream, stream.end);
        else
            pass_messages(&stream);
        stream.end -= stream.sent;
        if (stream.sent > 0)
            memmove(stream.bytes, stream.bytes + stream.sent, stream.end);
        stream.sent = 0;
    }
    free(stream.bytes);
    lock(link);
    if (!link->is_cut)
        link_close(link, false);
    else if (link->is_late && direction == TO_SERVER)
        shutdown(link->sockets[TO_SERVER], SHUT_WR);
    unlock(link);
}

static void *pump_replies(void *link)
{
    pump(link, TO_CLIENT);
    return NULL;
}

static bool connect_to_target(struct link *link)
{
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(server >= 0);
    lock(link);
    link->sockets[TO_SERVER] = server;
    int port = link->proxy->target_port;
    unlock(link);
    for (size_t i = 0; i < COUNT_OF(link->sockets); i++)
        setsockopt(link->sockets[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_in address = wire_loopback(port);
    return port != 0 && connect(server, (struct sockaddr *)&address, sizeof address) == 0;
}

/* The first packets have no type byte, and a request for encryption is answered by one byte. */
static bool pass_startup(struct link *link)
{
    int client = link->sockets[TO_CLIENT];
    bool is_connected = connect_to_target(link);
    for (char packet[LARGEST_STARTUP]; wire_receive(client, packet, 8);) {
        uint32_t size = wire_number(packet);
        uint32_t code = wire_number(packet + 4);
        bool asks_encryption = code == SSL_REQUEST || code == GSS_REQUEST;
        if (size < 8 || size > sizeof packet || !wire_receive(client, packet + 8, size - 8))
            return false;
        lock(link);
        link->proxy->counts.cancels += code == CANCEL_REQUEST;
        link->proxy->counts.connections -= code == CANCEL_REQUEST;
        link->proxy->counts.clear_logins += code != CANCEL_REQUEST && !asks_encryption;
        unlock(link);
        if (!is_connected || !wire_send(link->sockets[TO_SERVER], packet, size))
            return false;
        if (!asks_encryption)
            return true;
        char answer;
        if (!wire_receive(link->sockets[TO_SERVER], &answer, 1) || !wire_send(client, &answer, 1))
            return false;
        link->is_opaque = answer != 'N';
        if (link->is_opaque)
            return true;
    }
    return false;
}

void *link_carry(void *argument)
{
    struct link *link = argument;
    if (pass_startup(link)) {
        pthread_t replies;
        REQUIRE(pthread_create(&replies, NULL, pump_replies, link) == 0);
        pump(link, TO_SERVER);
        pthread_join(replies, NULL);
    }
    lock(link);
    link_close(link, false);
    struct link **place = &link->proxy->links;
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    unlock(link);
    close(link->sockets[TO_SERVER]);
    close(link->sockets[TO_CLIENT]);
    free(link);
    return NULL;
}

#include "differential/backends.h"

#include "support/wire.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MOST_KEPT = 16,
    LARGEST_REPLY = 64 << 10,
};

static struct {
    const struct server *server;
    bool is_fresh;
    struct backend kept[MOST_KEPT];
    unsigned count;
    unsigned ready;       /* the first ones, which were retired before this run */
    struct bytes goodbye; /* what an idle backend said to SIGTERM; empty until one has */
} pool;

static void add_message(struct bytes *bytes, char type, const char *body, size_t size)
{
    uint32_t length = htonl((uint32_t)(size + sizeof length));
    REQUIRE(bytes->size + WIRE_HEADER + size <= sizeof bytes->data);
    bytes->data[bytes->size] = type;
    memcpy(bytes->data + bytes->size + 1, &length, sizeof length);
    memcpy(bytes->data + bytes->size + WIRE_HEADER, body, size);
    bytes->size += WIRE_HEADER + size;
}

#define ADD_MESSAGE(bytes, type, body) add_message(bytes, type, body, sizeof(body))

/* Reads up to a ReadyForQuery that follows the marker. False if the backend has ended. */
static bool await_marker(int socket, const char *marker, size_t marker_size)
{
    static const char ready[] = "Z\0\0\0\5I";
    char replies[LARGEST_REPLY];
    size_t size = 0;
    bool has_marker = false;
    do {
        if (size > sizeof replies / 2) {
            memmove(replies, replies + size - marker_size, marker_size);
            size = marker_size;
        }
        ssize_t got = recv(socket, replies + size, sizeof replies - size, 0);
        if (got <= 0)
            return false;
        size += (size_t)got;
        has_marker |= memmem(replies, size, marker, marker_size) != NULL;
    } while (!has_marker ||
             memcmp(replies + size - (sizeof ready - 1), ready, sizeof ready - 1) != 0);
    return true;
}

/* Sends the requests and waits for all answers. An error that names a portal of ours marks the end.
 */
static bool finish_round(int socket, struct bytes *requests)
{
    static const char marker[] = "end of round";
    ADD_MESSAGE(requests, 'D', "Pend of round");
    add_message(requests, 'S', "", 0);
    return wire_send(socket, requests->data, requests->size) &&
           await_marker(socket, marker, sizeof marker - 1);
}

void backends_prepare(const struct server *server, bool is_fresh)
{
    pool.server = server;
    pool.is_fresh = is_fresh;
    pool.ready = pool.count;
}

void backends_forget(void)
{
    while (pool.count > 0)
        close(pool.kept[--pool.count].socket);
    pool.ready = 0;
}

static struct backend start_backend(const struct bytes *startup)
{
    struct backend backend = {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), .startup = *startup};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    REQUIRE(snprintf(address.sun_path, sizeof address.sun_path, "%s/.s.PGSQL.%d",
                     pool.server->directory, pool.server->port) < (int)sizeof address.sun_path);
    REQUIRE(connect(backend.socket, (struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(wire_send(backend.socket, startup->data, startup->size));
    for (char *message = backend.greeting.data;; message += wire_message_size(message)) {
        REQUIRE(wire_receive(backend.socket, message, WIRE_HEADER) && *message != 'E');
        backend.greeting.size += wire_message_size(message);
        REQUIRE(backend.greeting.size + WIRE_HEADER <= sizeof backend.greeting.data);
        REQUIRE(wire_receive(backend.socket, message + WIRE_HEADER,
                             wire_message_size(message) - WIRE_HEADER));
        if (*message == 'K')
            backend.pid = (pid_t)wire_number(message + WIRE_HEADER);
        if (*message == 'Z')
            return backend;
    }
}

struct backend backend_take(const struct bytes *startup)
{
    for (unsigned i = pool.is_fresh ? 0 : pool.ready; i-- > 0;) {
        struct backend backend = pool.kept[i];
        if (backend.startup.size == startup->size &&
            memcmp(backend.startup.data, startup->data, startup->size) == 0) {
            memmove(&pool.kept[i], &pool.kept[i + 1], (--pool.count - i) * sizeof *pool.kept);
            pool.ready--;
            return backend;
        }
    }
    return start_backend(startup);
}

static void end_backend(int socket)
{
    char replies[LARGEST_REPLY];
    shutdown(socket, SHUT_WR);
    while (recv(socket, replies, sizeof replies, 0) > 0)
        continue;
    close(socket);
}

void backend_retire(struct backend *backend)
{
    struct bytes requests = {0};
    /* An error must come before the Sync, which would commit a pipeline's work. */
    ADD_MESSAGE(&requests, 'f', "");
    ADD_MESSAGE(&requests, 'D', "Snone");
    add_message(&requests, 'S', "", 0);
    /* In older servers DISCARD ALL leaves the role's variable, and a SET LOCAL ROLE revives it. */
    ADD_MESSAGE(&requests, 'Q', "ROLLBACK; RESET ROLE");
    ADD_MESSAGE(&requests, 'Q', "DISCARD ALL");
    if (!pool.is_fresh && pool.count < MOST_KEPT && finish_round(backend->socket, &requests))
        pool.kept[pool.count++] = *backend;
    else
        end_backend(backend->socket);
    backend->socket = -1;
}

static size_t read_to_end(struct backend *backend, char *words, size_t room)
{
    size_t size = 0;
    for (ssize_t got; (got = recv(backend->socket, words + size, room - size, 0)) > 0;)
        size += (size_t)got;
    close(backend->socket);
    backend->socket = -1;
    return size;
}

size_t backend_last_words(struct backend *backend, enum backend_end end, char *words, size_t room)
{
    if (end == END_BY_SIGNAL_WHILE_IDLE && pool.goodbye.size > 0 && !pool.is_fresh) {
        backend_retire(backend);
        memcpy(words, pool.goodbye.data, pool.goodbye.size);
        return pool.goodbye.size;
    }
    if (end != END_WITH_SERVER)
        kill(backend->pid, SIGTERM);
    size_t size = read_to_end(backend, words, room);
    if (end == END_BY_SIGNAL_WHILE_IDLE && size > WIRE_HEADER && size == wire_message_size(words)) {
        REQUIRE(size <= sizeof pool.goodbye.data);
        memcpy(pool.goodbye.data, words, size);
        pool.goodbye.size = size;
    }
    return size;
}

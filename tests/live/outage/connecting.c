#include "live/outage/connecting.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

PGconn *try_connect(const char *conninfo)
{
    if (client_face == BLOCKING)
        return PQconnectdb(conninfo);
    PGconn *conn = PQconnectStart(conninfo);
    PostgresPollingStatusType status = PGRES_POLLING_WRITING;
    while (PQstatus(conn) != CONNECTION_BAD && status != PGRES_POLLING_OK) {
        struct pollfd watched = {PQsocket(conn), status == PGRES_POLLING_READING ? POLLIN : POLLOUT,
                                 0};
        REQUIRE(poll(&watched, 1, PATIENCE_MS) == 1 && !(watched.revents & POLLNVAL));
        status = PQconnectPoll(conn);
        REQUIRE((status == PGRES_POLLING_FAILED) == (PQstatus(conn) == CONNECTION_BAD));
        REQUIRE((status == PGRES_POLLING_OK) == (PQstatus(conn) == CONNECTION_OK));
    }
    return conn;
}

struct connecting {
    struct text conninfo;
    struct task *task;
    _Atomic(PGconn *) conn;
};

static void run_connect(void *argument)
{
    struct connecting *connecting = argument;
    connecting->conn = try_connect(connecting->conninfo.text);
}

struct connecting *connecting_start(const char *conninfo)
{
    struct connecting *connecting = allocate_for_good(sizeof *connecting);
    connecting->conninfo = text_of("%s", conninfo);
    connecting->task = task_start(run_connect, connecting);
    return connecting;
}

void connecting_await_retries(const struct connecting *connecting, struct proxy *proxy)
{
    unsigned before = proxy_counts(proxy).connections;
    AWAIT(connecting->conn || proxy_counts(proxy).connections >= before + 4);
    if (connecting->conn)
        FAIL("did not wait: %s", PQerrorMessage(connecting->conn));
}

PGconn *connecting_end(struct connecting *connecting)
{
    task_join(connecting->task);
    return connecting->conn;
}

struct client *client_of(PGconn *conn)
{
    if (PQstatus(conn) != CONNECTION_OK)
        FAIL("not connected: %s", PQerrorMessage(conn));
    struct client *client = allocate_for_good(sizeof *client);
    *client = (struct client){conn, BLOCKING, .socket = -1, .epoll = -1};
    return client;
}

struct proxy *known_proxy(const struct server *server)
{
    struct proxy *proxy = proxy_start(server->port);
    client_finish(client_connect("%s", proxy_conninfo(proxy)));
    return proxy;
}

struct responder {
    int listener;
    char type;
    struct text body;
    size_t length;
};

static void answer_login(const struct responder *responder, int link)
{
    enum {
        NEGOTIATION_SIZE = 8
    };
    char request[1024];
    while (read(link, request, sizeof request) == NEGOTIATION_SIZE)
        send(link, "N", 1, MSG_NOSIGNAL);
    uint32_t length = htonl((uint32_t)(sizeof length + responder->length));
    send(link, &responder->type, 1, MSG_NOSIGNAL | MSG_MORE);
    send(link, &length, sizeof length, MSG_NOSIGNAL | MSG_MORE);
    send(link, responder->body.text, responder->length, MSG_NOSIGNAL);
}

static void answer_logins(void *argument)
{
    const struct responder *responder = argument;
    for (int link; (link = accept4(responder->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         close(link))
        answer_login(responder, link);
}

int responder_start(char type, const char *body)
{
    struct responder *responder = allocate_for_good(sizeof *responder);
    *responder = (struct responder){.type = type, text_of("%s", body), strlen(body)};
    for (size_t i = 0; i < responder->length; i++)
        if (responder->body.text[i] == '|')
            responder->body.text[i] = '\0';
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    responder->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(responder->listener, (struct sockaddr *)&address, size) == 0);
    REQUIRE(listen(responder->listener, SOMAXCONN) == 0);
    REQUIRE(getsockname(responder->listener, (struct sockaddr *)&address, &size) == 0);
    task_start(answer_logins, responder);
    return ntohs(address.sin_port);
}

int refuser_start(const char *sqlstate, const char *message)
{
    return responder_start(
        'E', text_of("SFATAL|C%s|M%s|Fpostinit.c|L12|RInitPostgres||", sqlstate, message).text);
}

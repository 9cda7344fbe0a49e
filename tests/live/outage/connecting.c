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

struct refuser {
    int listener;
    struct text fields;
    size_t length;
};

static void refuse_login(const struct refuser *refuser, int link)
{
    enum {
        NEGOTIATION_SIZE = 8
    };
    char request[1024];
    while (read(link, request, sizeof request) == NEGOTIATION_SIZE)
        send(link, "N", 1, MSG_NOSIGNAL);
    uint32_t length = htonl((uint32_t)(sizeof length + refuser->length));
    send(link, "E", 1, MSG_NOSIGNAL | MSG_MORE);
    send(link, &length, sizeof length, MSG_NOSIGNAL | MSG_MORE);
    send(link, refuser->fields.text, refuser->length, MSG_NOSIGNAL);
}

static void refuse_logins(void *argument)
{
    const struct refuser *refuser = argument;
    for (int link; (link = accept4(refuser->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(link))
        refuse_login(refuser, link);
}

int refuser_start(const char *sqlstate, const char *message, bool located)
{
    struct refuser *refuser = allocate_for_good(sizeof *refuser);
    refuser->fields = text_of("SFATAL|C%s|M%s|%s", sqlstate, message,
                              located ? "Fpostinit.c|L12|RInitPostgres|" : "");
    refuser->length = strlen(refuser->fields.text) + 1;
    for (size_t i = 0; i < refuser->length; i++)
        if (refuser->fields.text[i] == '|')
            refuser->fields.text[i] = '\0';
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    refuser->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(refuser->listener, (struct sockaddr *)&address, size) == 0);
    REQUIRE(listen(refuser->listener, SOMAXCONN) == 0);
    REQUIRE(getsockname(refuser->listener, (struct sockaddr *)&address, &size) == 0);
    task_start(refuse_logins, refuser);
    return ntohs(address.sin_port);
}

#include "handle/synthetic.h"

#include "handle/options.h"

#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE = 1000, /* ms for bytes that are already on their way over loopback */
    MOST_ROUNDS = 20,
};

static void add_message(struct buffer *wire, char type, const void *body, size_t size)
{
    uint32_t length = htonl((uint32_t)(size + sizeof length));
    buffer_append(wire, &type, 1);
    buffer_append(wire, &length, sizeof length);
    buffer_append(wire, body, size);
}

static bool tell(int server, char type, const void *body, size_t size)
{
    struct buffer wire = {0};
    add_message(&wire, type, body, size);
    add_message(&wire, 'Z', "I", 1);
    bool sent =
        !wire.failed && send(server, wire.data, wire.length, MSG_NOSIGNAL) == (ssize_t)wire.length;
    buffer_free(&wire);
    return sent;
}

static void await(int descriptor, short events)
{
    poll(&(struct pollfd){descriptor, events, 0}, 1, PATIENCE);
}

/* The value that undoes one from the environment or a service file. NULL keeps it: most options
 * without a default do no harm here, and libpq refuses an empty number or version. */
static const char *harmless_value(const PQconninfoOption *option)
{
    static const char *const emptied[] = {"host", "require_auth", "sslrootcert"};
    for (size_t i = 0; i < sizeof emptied / sizeof *emptied; i++)
        if (strcmp(option->keyword, emptied[i]) == 0)
            return "";
    return strcmp(option->keyword, "sslcertmode") == 0 ? "disable" : option->compiled;
}

static PGconn *start_client(const struct libpq *pq, unsigned port)
{
    struct buffer conninfo = {0};
    PQconninfoOption *defaults = pq->PQconndefaults();
    for (const PQconninfoOption *option = defaults; option && option->keyword; option++)
        if (option->val && harmless_value(option))
            options_add(&conninfo, option->keyword, harmless_value(option));
    pq->PQconninfoFree(defaults);
    buffer_format(&conninfo,
                  "hostaddr=127.0.0.1 port=%u user=pgheal password=none sslmode=disable "
                  "gssencmode=disable",
                  port);
    PGconn *client = conninfo.failed ? NULL : pq->PQconnectStart(conninfo.data);
    buffer_free(&conninfo);
    return client;
}

static bool log_in(const struct libpq *pq, PGconn *client, int server)
{
    PostgresPollingStatusType status = PGRES_POLLING_WRITING;
    if (!tell(server, 'R', "\0\0\0", 4))
        return false;
    for (int round = 0; round < MOST_ROUNDS && status != PGRES_POLLING_FAILED; round++) {
        await(pq->PQsocket(client), status == PGRES_POLLING_READING ? POLLIN : POLLOUT);
        if ((status = pq->PQconnectPoll(client)) == PGRES_POLLING_OK)
            return true;
    }
    return false;
}

static PGresult *converse(const struct libpq *pq, PGconn *client, int server, char type,
                          const void *body, size_t size)
{
    if (!log_in(pq, client, server) || !pq->PQsendQuery(client, "") ||
        !tell(server, type, body, size))
        return NULL;
    shutdown(server, SHUT_WR);
    await(pq->PQsocket(client), POLLIN);
    return pq->PQconsumeInput(client) && !pq->PQisBusy(client) ? pq->PQgetResult(client) : NULL;
}

static PGresult *forge(const struct libpq *pq, char type, const void *body, size_t size)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return NULL;
    PGconn *client = NULL;
    PGresult *result = NULL;
    if (bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, 1) == 0 &&
        getsockname(listener, (struct sockaddr *)&address, &length) == 0)
        client = start_client(pq, ntohs(address.sin_port));
    if (pq->PQstatus(client) != CONNECTION_BAD)
        await(listener, POLLIN);
    int server = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (server >= 0) {
        result = converse(pq, client, server, type, body, size);
        close(server);
    }
    pq->PQfinish(client);
    close(listener);
    return result;
}

PGresult *synthetic_success(const struct libpq *pq, const char *tag)
{
    return forge(pq, 'C', tag, strlen(tag) + 1);
}

PGresult *synthetic_fatal(const struct libpq *pq, const char *sqlstate, const char *message)
{
    struct buffer fields = {0};
    buffer_format(&fields, "SFATAL%cVFATAL%cC%s%cM%s%c", 0, 0, sqlstate, 0, message, 0);
    PGresult *result = fields.failed ? NULL : forge(pq, 'E', fields.data, fields.length + 1);
    buffer_free(&fields);
    return result;
}

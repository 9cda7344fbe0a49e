#include "handle/synthetic.h"

#include "handle/options.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE = 1000, /* ms for bytes that are already on their way over loopback */
    MOST_ROUNDS = 20,
};

void synthetic_add_message(struct buffer *wire, char type, const void *body, size_t size)
{
    uint32_t length = htonl((uint32_t)(size + sizeof length));
    buffer_append(wire, &type, 1);
    buffer_append(wire, &length, sizeof length);
    buffer_append(wire, body, size);
}

/* Sends the messages and then ReadyForQuery. */
static bool tell(int server, const struct buffer *messages)
{
    static const char ready[] = {'Z', 0, 0, 0, 5, 'I'};
    return !messages->failed &&
           send(server, messages->data, messages->length, MSG_NOSIGNAL | MSG_MORE) ==
               (ssize_t)messages->length &&
           send(server, ready, sizeof ready, MSG_NOSIGNAL) == sizeof ready;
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
    char accepted[] = {'R', 0, 0, 0, 8, 0, 0, 0, 0};
    if (!tell(server, &(struct buffer){.data = accepted, .length = sizeof accepted}))
        return false;
    for (int round = 0; round < MOST_ROUNDS && status != PGRES_POLLING_FAILED; round++) {
        await(pq->PQsocket(client), status == PGRES_POLLING_READING ? POLLIN : POLLOUT);
        if ((status = pq->PQconnectPoll(client)) == PGRES_POLLING_OK)
            return true;
    }
    return false;
}

/* A client of libpq's and the server's end of its link. */
struct dialogue {
    const struct libpq *pq;
    PGconn *client;
    int server;
};

static bool open_dialogue(struct dialogue *dialogue, const struct libpq *pq)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    *dialogue = (struct dialogue){pq, .server = -1};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return false;
    if (bind(listener, (struct sockaddr *)&address, length) == 0 && listen(listener, 1) == 0 &&
        getsockname(listener, (struct sockaddr *)&address, &length) == 0)
        dialogue->client = start_client(pq, ntohs(address.sin_port));
    if (pq->PQstatus(dialogue->client) != CONNECTION_BAD)
        await(listener, POLLIN);
    dialogue->server = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    close(listener);
    return dialogue->server >= 0 && log_in(pq, dialogue->client, dialogue->server) &&
           pq->PQsendQuery(dialogue->client, "");
}

static void close_dialogue(const struct dialogue *dialogue)
{
    dialogue->pq->PQfinish(dialogue->client);
    if (dialogue->server >= 0)
        close(dialogue->server);
}

/* Frees the message. */
static PGresult *result_of(const struct libpq *pq, struct buffer *message)
{
    struct dialogue dialogue;
    PGresult *result = NULL;
    if (open_dialogue(&dialogue, pq) && tell(dialogue.server, message)) {
        shutdown(dialogue.server, SHUT_WR);
        result = pq->PQgetResult(dialogue.client);
    }
    close_dialogue(&dialogue);
    buffer_free(message);
    return result;
}

PGresult *synthetic_success(const struct libpq *pq, const char *tag)
{
    struct buffer message = {0};
    synthetic_add_message(&message, 'C', tag, strlen(tag) + 1);
    PGresult *result = result_of(pq, &message);
    if (pq->PQresultStatus(result) == PGRES_COMMAND_OK)
        return result;
    pq->PQclear(result);
    return pq->PQmakeEmptyPGresult(NULL, PGRES_COMMAND_OK);
}

PGresult *synthetic_fatal(const struct libpq *pq, const char *sqlstate, const char *text)
{
    struct buffer fields = {0}, message = {0};
    buffer_format(&fields, "SFATAL%cVFATAL%cC%s%cM%s%c", 0, 0, sqlstate, 0, text, 0);
    synthetic_add_message(&message, 'E', buffer_text(&fields), fields.length + 1);
    message.failed |= fields.failed;
    buffer_free(&fields);
    return result_of(pq, &message);
}

void synthetic_notices(const struct libpq *pq, const struct buffer *messages,
                       void (*set_hooks)(void *context, PGconn *conn), void *context)
{
    struct dialogue dialogue;
    bool is_open = open_dialogue(&dialogue, pq);
    if (is_open)
        set_hooks(context, dialogue.client);
    /* They may be more than the link holds, so libpq reads each piece as it is sent. */
    for (size_t at = 0; is_open && at < messages->length;) {
        ssize_t sent =
            send(dialogue.server, messages->data + at, messages->length - at, MSG_NOSIGNAL);
        at += sent > 0 ? (size_t)sent : 0;
        is_open = (sent > 0 || errno == EAGAIN) && pq->PQconsumeInput(dialogue.client);
    }
    if (is_open) {
        shutdown(dialogue.server, SHUT_WR);
        pq->PQclear(pq->PQgetResult(dialogue.client));
    }
    close_dialogue(&dialogue);
}

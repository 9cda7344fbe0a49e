#include "support/observer.h"

#include "support/wire.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void append_row(struct text *rows, const char *body)
{
    unsigned columns = (unsigned char)body[0] << 8 | (unsigned char)body[1];
    body += 2;
    for (unsigned i = 0; i < columns; i++) {
        int32_t length = (int32_t)wire_number(body);
        body += 4;
        if (i > 0)
            text_append(rows, "|", 1);
        if (length > 0) {
            text_append(rows, body, (size_t)length);
            body += length;
        }
    }
}

static struct text error_message(const char *fields)
{
    while (*fields && *fields != 'M')
        fields += strlen(fields) + 1;
    return text_of("%s", *fields ? fields + 1 : "");
}

/* Reads up to ReadyForQuery. On false, answer is the reason. */
static bool read_answer(int socket, struct text *answer)
{
    answer->text[0] = '\0';
    bool is_first_row = true;
    for (char header[WIRE_HEADER]; wire_receive(socket, header, sizeof header);) {
        size_t size = wire_message_size(header) - WIRE_HEADER;
        char *body = calloc(1, size + 1);
        REQUIRE(body);
        bool is_whole = wire_receive(socket, body, size);
        if (is_whole && header[0] == 'E')
            *answer = error_message(body);
        if (is_whole && header[0] == 'D') {
            text_append(answer, ",", is_first_row ? 0 : 1);
            append_row(answer, body);
            is_first_row = false;
        }
        free(body);
        if (header[0] == 'E' || header[0] == 'Z')
            return header[0] == 'Z';
    }
    *answer = text_of("the server closed the connection");
    return false;
}

static bool send_counted(int socket, const char *body, size_t size)
{
    uint32_t length = htonl((uint32_t)(size + sizeof length));
    return wire_send(socket, &length, sizeof length) && wire_send(socket, body, size);
}

bool observer_try_open(struct observer *observer, const struct server *server)
{
    static const char login[] = "\0\3\0\0"
                                "user\0postgres\0"
                                "application_name\0observer\0";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    REQUIRE(snprintf(address.sun_path, sizeof address.sun_path, "%s/.s.PGSQL.%d", server->directory,
                     server->port) < (int)sizeof address.sun_path);
    observer->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(observer->socket >= 0);
    struct text answer;
    if (connect(observer->socket, (struct sockaddr *)&address, sizeof address) == 0 &&
        send_counted(observer->socket, login, sizeof login) &&
        read_answer(observer->socket, &answer))
        return true;
    close(observer->socket);
    return false;
}

struct observer observer_open(const struct server *server)
{
    struct observer observer;
    AWAIT(observer_try_open(&observer, server));
    return observer;
}

struct text observer_query(struct observer observer, const char *sql)
{
    struct text answer;
    REQUIRE(wire_send(observer.socket, "Q", 1));
    REQUIRE(send_counted(observer.socket, sql, strlen(sql) + 1));
    if (!read_answer(observer.socket, &answer))
        FAIL("the observer's query failed: %s\n%s", answer.text, sql);
    return answer;
}

void observer_close(struct observer observer)
{
    wire_send(observer.socket, "X\0\0\0\4", WIRE_HEADER);
    close(observer.socket);
}

struct text server_query(const struct server *server, const char *sql)
{
    struct observer observer = observer_open(server);
    struct text rows = observer_query(observer, sql);
    observer_close(observer);
    return rows;
}

void server_await(const struct server *server, const char *sql)
{
    struct observer observer = observer_open(server);
    int64_t give_up = now_ms() + PATIENCE_MS;
    for (; strcmp(observer_query(observer, sql).text, "t") != 0; sleep_ms(5))
        if (now_ms() > give_up)
            FAIL("never came true: %s", sql);
    observer_close(observer);
}

void server_await_waiting(const struct server *server, const char *text)
{
    server_await(server, text_of("SELECT count(*) > 0 FROM pg_stat_activity"
                                 " WHERE wait_event_type IN ('Lock', 'Timeout')"
                                 " AND strpos(query, $text$%s$text$) > 0",
                                 text)
                             .text);
}

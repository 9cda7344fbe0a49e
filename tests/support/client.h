/* The program under test: one set of calls over either of libpq's two faces. */
#pragma once

#include "support/check.h"

#include <libpq-fe.h>

enum face {
    BLOCKING = 1, /* PQconnectdb, PQexec*, PQreset; never asks for the socket */
    ASYNC = 2,    /* polled connect, nonblocking PQsend*, and one standing epoll registration */
    PIPELINED =
        4, /* ASYNC, with each call in a pipeline unless it has several statements or COPY */
    BOTH_FACES = BLOCKING | ASYNC,
    ALL_FACES = BOTH_FACES | PIPELINED,
};

/* The face of new clients. The runner sets it for each case. */
extern enum face client_face;

struct client {
    PGconn *conn;
    enum face face; /* BLOCKING or ASYNC */
    bool is_pipelined;
    int socket; /* ASYNC: read at connect and after a reset, never in between */
    int epoll;
    struct text notices; /* all that the notice processor was given */
};

/* What PQexec would make of a call's results: the first error, or else the last result. */
struct reply {
    bool ok;
    ExecStatusType status;
    bool connection_bad; /* PQstatus afterwards */
    unsigned errors;     /* how many error results came */
    char sqlstate[6];
    char tag[64];
    struct text rows; /* as "a|b,c|d"; NULL is empty. Single rows and chunks add up. */
    struct text message;
};

/* Fails the test if it cannot connect. Later keywords override earlier ones, so "%s user=tenant"
 * works. */
struct client *client_connect(const char *conninfo_format, ...) PRINTF_LIKE(1);
void client_finish(struct client *client);
/* PQreset, or PQresetStart and PQresetPoll. Whether the connection is good afterwards. */
bool client_reset(struct client *client);

#define PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct reply client_query(struct client *client, const char *sql);
/* parameters is PARAMETERS(...), or NULL for none. */
struct reply client_query_with(struct client *client, const char *sql,
                               const char *const *parameters);
struct reply client_prepare(struct client *client, const char *name, const char *sql);
struct reply client_execute(struct client *client, const char *name, const char *const *parameters);
/* The rows are the names of the statement's columns. */
struct reply client_describe(struct client *client, const char *name);

/* Sends each statement by itself, and stores its reply. A pipelined client sends them all, each
 * as a batch, before it reads. */
void client_script(struct client *client, char *const *statements, size_t count,
                   struct reply *replies);

/* For tests that call PQsend* themselves. sent is what that call returned. Reads results up to the
 * next NULL, pipeline sync or start of COPY. */
struct reply client_collect(struct client *client, int sent);
/* Flushes, waits as the face does, and returns PQgetResult. */
PGresult *client_next_result(struct client *client);

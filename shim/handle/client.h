/* What the program has set up on libpq's side of a connection, to be carried to the next. */
#pragma once

#include "handle/events.h"

struct client {
    const struct libpq *pq;
    PGconn *handle;
    PQnoticeReceiver filter; /* pgheal's, which libpq calls with the handle */
    PQnoticeReceiver receiver;
    void *receiver_argument;
    PQnoticeProcessor processor; /* NULL while it is libpq's own */
    void *processor_argument;
    FILE *trace;
    int trace_flags;
    bool nonblocking;
    struct buffer notifications; /* PGnotify *, unread on earlier connections */
    size_t next_notification;
    struct buffer notices; /* messages that were read during a call that may run no hook */
    struct events events;
};

/* Puts the filter between the handle's notices and the program. */
void client_init(struct client *client, const struct libpq *pq, PGconn *handle,
                 PQnoticeReceiver filter);

void client_move(struct client *client, PGconn *from, PGconn *to);

int client_register_event_proc(struct client *client, PGconn *live, PGEventProc proc,
                               const char *name, void *pass_through);

/* Turns the program's trace of this connection on or off, if it has one. */
void client_trace(const struct client *client, PGconn *conn, bool is_on);

void client_defer_notice(struct client *client, const PGresult *notice);

/* conn gives the verbosity. */
void client_deliver_notices(struct client *client, PGconn *conn);

PGnotify *client_next_notification(struct client *client, PGconn *conn);
void client_drop_notifications(struct client *client);

void client_free(struct client *client);

/* What the program has set up on libpq's side of a connection, to be carried to the next. */
#pragma once

#include "base/buffer.h"
#include "libpq/copy.h"

struct link;

struct client {
    PQnoticeReceiver receiver;
    void *receiver_argument;
    PQnoticeProcessor processor; /* NULL while it is libpq's own */
    void *processor_argument;
    FILE *trace;
    int trace_flags;
    bool nonblocking;
    struct buffer notifications; /* PGnotify *, unread on earlier connections */
    size_t next_notification;
    struct buffer events; /* see events.c */
};

/* Puts pgheal between the handle's notices and the program. */
void client_init(struct link *link);

void client_move(struct link *link, PGconn *from, PGconn *to);

PGnotify *client_next_notification(struct link *link);
void client_drop_notifications(struct link *link);

void client_free(struct link *link);

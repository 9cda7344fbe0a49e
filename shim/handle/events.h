/* Event procs. libpq is given a relay for each, which shows the program its own handle and hides
 * the results of pgheal's queries. */
#pragma once

#include "base/buffer.h"
#include "base/reason.h"
#include "libpq/copy.h"

enum {
    EVENTS_MOST_PROCS = 16 /* different functions in one process */
};

struct events {
    struct buffer registrations;
    enum reason obstacle; /* why one of them cannot be carried to a replacement */
};

/* Set while this thread fetches a result of pgheal's own. */
extern _Thread_local bool events_hide_results
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

int events_register(struct events *events, const struct libpq *pq, PGconn *handle, PGEventProc proc,
                    const char *name, void *pass_through);

/* Returns proc itself once there are too many. */
PGEventProc events_claim_relay(PGEventProc proc, const struct libpq *pq);

/* The function under which libpq knows the program's. Sets pq where it is a relay. */
PGEventProc events_relay_of(PGEventProc proc, const struct libpq **pq);

void events_attach(const struct events *events, const struct libpq *pq, PGconn *handle,
                   PGconn *replacement);
void events_fire_reset(const struct events *events, PGconn *handle);

/* Closes a replacement without telling the program's procs. */
void events_finish_replacement(const struct libpq *pq, PGconn *replacement);

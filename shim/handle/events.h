/* Event procs. libpq is given a relay for each, which shows the program its own handle and hides
 * the results of pgheal's queries. */
#pragma once

#include "heal/link.h"

enum {
    EVENTS_MOST_PROCS = 16 /* different functions in one process */
};

int events_register(struct link *link, PGEventProc proc, const char *name, void *pass_through);

/* Returns proc itself once there are too many. */
PGEventProc events_claim_relay(PGEventProc proc, const struct libpq *pq);

/* The function under which libpq knows the program's. Sets pq where it is a relay. */
PGEventProc events_relay_of(PGEventProc proc, const struct libpq **pq);

void events_attach(struct link *link, PGconn *replacement);
void events_fire_reset(struct link *link);

/* Closes a replacement without telling the program's procs. */
void events_finish_replacement(const struct libpq *pq, PGconn *replacement);

/* What is read inside a transaction, just before its COMMIT, to find out later what became of it.
 */
#pragma once

#include "query/identity.h"

struct probe {
    uint64_t xid;
    bool had_xid; /* it had written before the probe */
    uint32_t pid;
    struct server_state server;
    const char *synchronous_commit; /* static; NULL where it waits for no standby */
};

enum probe_answer {
    PROBE_OTHER_RESULT,
    PROBE_TAKEN,
    PROBE_ON_STANDBY,  /* so nothing was written */
    PROBE_NO_EVIDENCE, /* another backend answered than the one that ran the work, or may have */
};

/* One statement, in static text. */
const char *probe_query(const struct identity *identity);

enum probe_answer probe_take(struct probe *probe, struct identity *identity, const struct libpq *pq,
                             const PGresult *result);

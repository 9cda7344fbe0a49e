/* Finds the reads at the start of a transaction that a replay may leave out. Under READ COMMITTED
 * each was as good as a transaction of its own, which has ended. */
#pragma once

#include "query/read_proof.h"

struct leading_reads {
    struct session *session;
    struct read_proof proof;
    size_t from, to; /* the entries that the proof in hand is about */
    size_t end;      /* the first entry that is or may be other work */
    unsigned proofs;
    struct buffer proven; /* a bool for each entry before from */
    bool shows_clock;     /* one of those may have told the program the time of day */
};

void leading_reads_start(struct leading_reads *reads, struct session *session, PGconn *conn);

/* As for a read proof, whose take takes the answers. */
bool leading_reads_ask(struct leading_reads *reads, PGconn *conn, struct buffer *sql);

bool leading_reads_include(const struct leading_reads *reads, size_t index);
void leading_reads_free(struct leading_reads *reads);

/* Whether statements that have run were mere reads, whose rows do not depend on the transaction
 * that read them. */
#pragma once

#include "query/catalog_lookup.h"

/* Later ones are worse. */
enum read_verdict {
    READ_PROVEN,
    READ_SEES_TRANSACTION, /* its time, id, snapshot or backend; or it makes a setting */
    READ_UNPROVEN,         /* it may write or lock */
};

struct read_proof {
    struct catalog_lookup lookup;
    enum read_verdict verdict; /* final once there is nothing to ask */
    bool shows_clock;          /* the same */
};

/* It must stay at this address. */
void read_proof_start(struct read_proof *proof, struct session *session);

/* uses is as in a journal entry. */
void read_proof_add(struct read_proof *proof, PGconn *conn, const struct request *request,
                    struct prepared *const *uses);

/* Writes the next query, for use outside any transaction. False once there is nothing to ask. */
bool read_proof_ask(struct read_proof *proof, PGconn *conn, struct buffer *sql);
void read_proof_take(struct read_proof *proof, PGconn *conn, const PGresult *answer);

void read_proof_free(struct read_proof *proof);

/* Whether a parameter is 'now' or the like. */
bool request_passes_now(const struct request *request);

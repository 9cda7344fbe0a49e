/* What every style of transfer shares: its values, its statements and its entry in the journal. */
#pragma once

#include "chaos/teller.h"

struct transfer {
    struct text teller, number, amount, stamp;
};

enum outcome {
    ACKNOWLEDGED,
    IN_DOUBT,
    ABANDONED
};

/* memo is the value of a SET LOCAL that the transfer will make, or "". */
struct transfer transfer_begin(struct teller *teller, const char *memo);
void transfer_end(struct teller *teller, enum outcome outcome);
/* Ends it by the reply to the statement which commits. */
void transfer_settle(struct teller *teller, const char *tag, struct reply reply);

struct text transfer_debit_sql(const struct transfer *transfer);
struct text transfer_credit_sql(const struct transfer *transfer);

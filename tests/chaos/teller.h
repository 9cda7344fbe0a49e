/* One client of the bank: a connection, two accounts that nobody else touches, and what it believes
 * about its session. It knows nothing of pgheal. */
#pragma once

#include "chaos/dice.h"
#include "chaos/scoreboard.h"
#include "support/client.h"

#include <stdio.h>

struct settings {
    unsigned branch;
    const char *time_zone;
    const char *role;
};

struct teller {
    struct client *client;
    struct scoreboard *board;
    FILE *journal; /* teller, transfer and outcome, as COPY reads them */
    struct settings settings;
    unsigned id;
    unsigned last_transfer;
    unsigned last_acknowledged;
    struct dice dice;
    bool settings_applied;
    bool statements_prepared;
    bool failed; /* the current operation has met an error */
};

/* Every reply goes through here. Returns whether it was a success. */
bool teller_check(struct teller *teller, struct reply reply);
bool teller_run(struct teller *teller, const char *sql);
void teller_report(struct teller *teller, enum violation violation, const char *detail);
/* What the SQL function session_stamp() should give. memo is the value of a SET LOCAL, or "". */
struct text teller_stamp(const struct teller *teller, const char *memo);
/* Works until the bank closes. */
void teller_work(void *teller);

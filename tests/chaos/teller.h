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

enum teller_style {
    HAND_WRITTEN,
    ORM,
    TELLER_STYLES
};

struct teller {
    struct client *client;
    struct scoreboard *board;
    FILE *journal; /* a line for each transfer, as books_audit reads them */
    enum teller_style style;
    struct settings settings;
    unsigned id;
    unsigned last_transfer;
    unsigned last_acknowledged; /* what its reads must show, until an error warns it */
    unsigned last_durable;      /* what they must show after that too */
    unsigned long era;          /* the latest that it has read since an error */
    unsigned warnings;          /* operations that met an error */
    unsigned lossy_edges;       /* the scoreboard's, when the current transfer began */
    struct text receipt; /* the id and the time that the current transfer got, as "id|time" */
    struct dice dice;
    bool settings_applied;
    bool statements_prepared;
    bool must_reset; /* it could not leave pipeline mode */
    bool failed;     /* the current operation has met an error */
};

/* Every reply goes through here. Returns whether it was a success. */
bool teller_check(struct teller *teller, struct reply reply);
bool teller_run(struct teller *teller, const char *sql);
/* For a read which showed this as the teller's latest transfer. */
void teller_check_latest(struct teller *teller, unsigned long latest);
void teller_report(struct teller *teller, enum violation violation, const char *detail);
/* What the SQL function session_stamp() should give. memo is the value of a SET LOCAL, or "". */
struct text teller_stamp(const struct teller *teller, const char *memo);
/* Works until the bank closes. */
void teller_work(void *teller);

/* The ways in which a program commits a write under PGHEAL_RETRY=exact, and what it may be told. */
#pragma once

#include "support/case.h"

struct way {
    const char *name;
    const char *policy;
    bool is_explicit; /* between the program's own BEGIN and COMMIT */
    bool runs_again;  /* once it is known not to have committed */
};

enum {
    STANDALONE,
    TRANSACTION,
    REPLAYED,
    WAY_COUNT
};

extern const struct way ways[WAY_COUNT];

/* Sets the policy, and opens a scene whose connection has run a statement. */
struct scene way_open(const struct way *way, struct server *server);
/* Does all but the call that commits, and returns the SQL of that call. */
const char *way_begin(const struct way *way, struct client *client, const char *write);

enum verdict {
    COMMITTED,     /* success */
    NOT_COMMITTED, /* success where the way runs it again, and a plain loss elsewhere */
    UNKNOWN,       /* 08007 */
    ANY_TRUE,      /* one of the three, that the number of effects bears out */
};

bool reply_is_unknown(const struct reply *reply);

/* effects is how many times the write has been applied, now that all is over. */
#define assert_verdict(way, verdict, reply, effects)                                               \
    check_verdict(HERE, way, verdict, reply, effects)
void check_verdict(const char *file, int line, const struct way *way, enum verdict verdict,
                   struct reply reply, long effects);

long count_rows(const struct server *server, const char *from);
/* Of the one transaction that has written and not ended. */
struct text open_transaction_id(const struct server *server);
void assert_id_is_logged(struct text transaction_id);

/* The facts that a server is asked about itself. They travel in one statement. If that fails, each
 * is asked alone, so that a function which the server denies or lacks costs only its own fact. */
#pragma once

#include "base/buffer.h"
#include "libpq/copy.h"

/* In the order of their columns. The clock is read last, closest to the answer. */
enum fact {
    FACT_LOGIN,
    FACT_IN_RECOVERY,
    FACT_SEARCH_PATH,
    FACT_CLUSTER,
    FACT_DATABASE,
    FACT_PID,
    FACT_STARTED_AT,
    FACT_TIMELINE,
    FACT_STANDBY_TIMELINE,
    FACT_INSERTED,
    FACT_FLUSHED,
    FACT_REPLAYED,
    FACT_DURABILITY,
    FACT_SNAPSHOT,
    FACT_CAN_PROBE,
    FACT_CAN_RUN_BLOCKS,
    FACT_LAST_REPLAYED_AT,
    FACT_STATISTICS_RESET_AT,
    FACT_CHECKPOINT,
    FACT_PRIMARY_SINCE,
    FACT_SURVEY,
    FACT_TALLY,  /* goes with a survey */
    FACT_GLANCE, /* stands in for a first one that failed */
    FACT_CLOCK,
    FACT_COUNT,
};

#define FACT(fact) (1U << (fact))
#define FACTS_OF_RUN (FACT(FACT_CLUSTER) | FACT(FACT_TIMELINE))
#define FACTS_OF_SURVEY (FACT(FACT_SURVEY) | FACT(FACT_TALLY))

/* Each set has a FACT() for each member. */
struct facts {
    uint64_t login;        /* the address and the user, under which denials are remembered */
    struct survey *survey; /* that the next one adds to, or NULL */
    unsigned wanted;
    unsigned asked;
    unsigned told;
    unsigned denied;
    unsigned news; /* denied by the last answer, and for the first time in this process */
    bool asks_singly;
};

enum facts_answer {
    FACTS_TOLD,    /* facts_column finds them */
    FACTS_REFUSED, /* what is still wanted can be asked at once */
    FACTS_FAILED,  /* for a reason that may pass, such as a cancel */
};

/* Leaves out those that are known to be denied. */
void facts_want(struct facts *facts, unsigned wanted);

void facts_ask(struct facts *facts, struct buffer *sql);
enum facts_answer facts_take(struct facts *facts, const struct libpq *pq, const PGresult *result);

/* The fact's first column in the last answer, or -1. */
int facts_column(const struct facts *facts, enum fact fact);

/* The function that the fact rests on. */
const char *fact_name(enum fact fact);

/* A standby runs no statement in a transaction that is SERIALIZABLE, as it may be by default. */
bool is_serializable_on_standby(const struct libpq *pq, const PGresult *result);

/* Counts what happens to each connection, for pgheal-check. Every function keeps errno. */
#pragma once

#include "monitor/board.h"
#include "monitor/trial.h"

enum monitored_state {
    MONITORED_CLOSED,
    MONITORED_UP,
    MONITORED_HEALING,
    MONITORED_LOST,
    MONITORED_UNPROTECTED,
};

/* A connection's part in the counts. It starts as zeros. */
struct monitored {
    enum monitored_state state;
    enum reason obstacle; /* to healing the session, while it is up */
    unsigned generation;  /* of the board that counts it */
    uint32_t outage;      /* of a drill: the last that began before this backend did */
    uint32_t number;      /* among a trial's connections */
    struct stopwatch *stopwatch;
};

/* The program has asked for a connection. From here on the process can be asked. */
void monitor_start(void);

void monitor_set_state(struct monitored *monitored, enum monitored_state state,
                       enum reason obstacle);

/* Whether monitor_set_state would change nothing, for after each statement. */
static inline bool monitor_is_up_with(const struct monitored *monitored, enum reason obstacle)
{
    return monitored->state == MONITORED_UP && monitored->obstacle == obstacle &&
           monitored->generation == board_generation;
}

void monitor_count_heal(enum heal_moment moment, int64_t waited);
void monitor_count_refusal(enum reason reason, int64_t waited);

/* A connect or a reset that waited. failure is REASON_NONE if it got through. */
void monitor_count_connect_wait(enum reason failure, int64_t waited);

/* Outlooks are worth working out only under pgheal-check. */
static inline bool monitor_wants_coverage(void)
{
    return __builtin_expect(trial_joined != NULL, false);
}

/* The outlook holds from now until the next call of either. */
void monitor_statement(struct monitored *monitored, struct outlook outlook);
void monitor_idle(struct monitored *monitored, struct outlook outlook);

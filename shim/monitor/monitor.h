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
    enum reason obstacle;    /* to healing the session, while it is up */
    unsigned generation;     /* of the board that counts it */
    uint32_t outage;         /* of a drill: the last that began before this backend did */
    int64_t healing_since;   /* by clock_now */
    bool has_open_heal;      /* its work is being done again, which may yet end in a refusal */
    enum heal_moment moment; /* of that heal */
    struct outlook outlook;  /* of the last statement */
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

/* A heal counts once it is settled, or the connection is healed again or closed. A refusal before
 * then takes its place, so that each loss counts as hidden or as seen, and never as both. */
void monitor_open_heal(struct monitored *monitored, enum heal_moment moment);
void monitor_settle_heal(struct monitored *monitored);
void monitor_count_refusal(struct monitored *monitored, enum reason reason, bool is_liftable);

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

/* The last statement has turned out to have another outlook. */
void monitor_revise_statement(struct monitored *monitored, struct outlook outlook);

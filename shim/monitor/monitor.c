#include "monitor/monitor.h"

#include "base/clock.h"

#include <unistd.h>

/* Adds to the process's totals, and to the trial's. */
#define COUNT(total, amount)                                                                       \
    do {                                                                                           \
        board_get()->totals.total += (amount);                                                     \
        if (trial_joined)                                                                          \
            trial_joined->totals.total += (amount);                                                \
    } while (0)

void monitor_start(void)
{
    trial_join();
    board_get();
}

static void add_to_gauge(const struct monitored *monitored, int amount)
{
    struct gauges *gauges = &board_get()->gauges;
    switch (monitored->state) {
    case MONITORED_CLOSED:
        break;
    case MONITORED_UP:
        gauges->up[monitored->obstacle] += amount;
        break;
    case MONITORED_HEALING:
        gauges->healing += amount;
        break;
    case MONITORED_LOST:
        gauges->lost += amount;
        break;
    case MONITORED_UNPROTECTED:
        gauges->unprotected += amount;
        break;
    }
}

/* A connection that came through a fork counts in the child from its first use there. */
static void claim_if_inherited(struct monitored *monitored)
{
    if (monitored->generation == board_generation)
        return;
    monitored->generation = board_generation;
    monitored->stopwatch = NULL;
    monitored->has_open_heal = false;
    add_to_gauge(monitored, 1);
}

static struct stopwatch *claim_stopwatch(struct trial *trial)
{
    int32_t pid = getpid();
    for (size_t i = 0; i < TRIAL_STOPWATCHES; i++) {
        int32_t vacant = 0;
        if (atomic_compare_exchange_strong(&trial->stopwatches[i].pid, &vacant, pid))
            return &trial->stopwatches[i];
    }
    return NULL;
}

static void release_stopwatch(struct monitored *monitored)
{
    if (!monitored->stopwatch)
        return;
    stopwatch_switch(trial_joined, monitored->stopwatch, NULL);
    monitored->stopwatch->pid = 0;
    monitored->stopwatch = NULL;
}

static void time_healing(struct monitored *monitored, enum monitored_state next)
{
    if (monitored->state != MONITORED_HEALING && next != MONITORED_HEALING)
        return;
    int64_t now = clock_now();
    if (monitored->state == MONITORED_HEALING)
        COUNT(heal_wait_ms, now - monitored->healing_since);
    monitored->healing_since = now;
}

void monitor_set_state(struct monitored *monitored, enum monitored_state state,
                       enum reason obstacle)
{
    if (state == MONITORED_CLOSED && monitored->generation != board_generation)
        return; /* never counted here */
    claim_if_inherited(monitored);
    if (state == MONITORED_UP && monitored->state == MONITORED_CLOSED)
        COUNT(opened, 1);
    if (state == MONITORED_UP && monitored->state != MONITORED_UP && trial_joined)
        monitored->outage = trial_joined->drill.outage;
    if (state != MONITORED_UP)
        release_stopwatch(monitored);
    if (state == MONITORED_CLOSED)
        monitor_settle_heal(monitored);
    time_healing(monitored, state);

    add_to_gauge(monitored, -1);
    monitored->state = state;
    monitored->obstacle = obstacle;
    add_to_gauge(monitored, 1);
}

void monitor_open_heal(struct monitored *monitored, enum heal_moment moment)
{
    monitor_settle_heal(monitored);
    monitored->has_open_heal = true;
    monitored->moment = moment;
}

void monitor_settle_heal(struct monitored *monitored)
{
    claim_if_inherited(monitored);
    if (monitored->has_open_heal)
        COUNT(heals[monitored->moment], 1);
    monitored->has_open_heal = false;
}

void monitor_count_refusal(struct monitored *monitored, enum reason reason, bool is_liftable)
{
    monitored->has_open_heal = false;
    COUNT(refusals[reason], 1);
    COUNT(unliftable[reason], !is_liftable);
}

void monitor_count_connect_wait(enum reason failure, int64_t waited)
{
    COUNT(connect_waits[failure], 1);
    COUNT(connect_wait_ms, waited);
}

void monitor_idle(struct monitored *monitored, struct outlook outlook)
{
    if (!trial_joined || monitored->state != MONITORED_UP)
        return;
    claim_if_inherited(monitored);
    if (!monitored->stopwatch)
        monitored->stopwatch = claim_stopwatch(trial_joined);
    if (monitored->stopwatch)
        stopwatch_switch(trial_joined, monitored->stopwatch, &outlook);
}

static void count_statement(struct outlook outlook, int amount)
{
    if (trial_joined) {
        trial_joined->now.statements[outlook.now] += amount;
        trial_joined->at_best.statements[outlook.at_best] += amount;
    }
}

void monitor_statement(struct monitored *monitored, struct outlook outlook)
{
    monitored->outlook = outlook;
    count_statement(outlook, 1);
    monitor_idle(monitored, outlook);
}

void monitor_revise_statement(struct monitored *monitored, struct outlook outlook)
{
    count_statement(monitored->outlook, -1);
    monitor_statement(monitored, outlook);
}

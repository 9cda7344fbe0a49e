#include "reconnect/turn.h"

#include "base/alarm.h"
#include "base/clock.h"

#include <poll.h>
#include <stddef.h>
#include <unistd.h>

/* Milliseconds. A sleeper also wakes by itself, since the program may stop polling the prober. The
 * more there are, the longer each sleeps, so that all together take little CPU. */
enum {
    RENEWAL = 200,
    LONGEST_STINT = 500,
    SLEEP_PER_SLEEPER = 4,
    SLICE_PER_SLEEPER = 8,
    LONGEST_SLEEP = 2000,
    WITH_ALARM_FACTOR = 16,
    LONGEST_SLEEP_WITH_ALARM = 5000,
};

/* Higher descriptors are left to the program and the probes. */
enum {
    HIGHEST_ALARM = 255
};

static struct backoff *room_for_login(const struct turn *turn, bool adds)
{
    struct destination *destination = endpoint_destination(turn->endpoint, turn->options, adds);
    return destination ? &destination->room : NULL;
}

/* NULL for a hindrance that this connection does not share with others. */
static struct backoff *backoff_for(const struct turn *turn, enum hindrance hindrance)
{
    struct endpoint *endpoint = turn->endpoint;
    bool has_met_it = turn->last == hindrance;
    switch (hindrance) {
    case HINDRANCE_SERVER:
        return &endpoint->server;
    case HINDRANCE_KIND:
        return turn->minds_kind ? &endpoint->kind : NULL;
    case HINDRANCE_LOGIN:
        return room_for_login(turn, has_met_it);
    default:
        return has_met_it ? &endpoint->session : NULL;
    }
}

enum hindrance turn_hindrance(const struct turn *turn)
{
    for (enum hindrance hindrance = HINDRANCE_SERVER; hindrance < HINDRANCE_NONE; hindrance++) {
        const struct backoff *backoff = backoff_for(turn, hindrance);
        if (backoff && backoff_is_closed(backoff))
            return hindrance;
    }
    return HINDRANCE_NONE;
}

static struct backoff *governing_backoff(const struct turn *turn)
{
    enum hindrance hindrance = turn_hindrance(turn);
    return backoff_for(turn, hindrance == HINDRANCE_NONE ? HINDRANCE_SERVER : hindrance);
}

void turn_wake_up(struct turn *turn)
{
    if (!turn->sleeper.list)
        return;
    turn->is_next = sleepers_remove(&turn->sleeper);
    turn->awake_since = clock_now();
    if (turn->alarm_source == ALARM_OWN && turn->sleeper.alarm >= 0)
        close(turn->sleeper.alarm);
}

bool turn_take(struct turn *turn)
{
    turn_wake_up(turn);
    struct backoff *backoff = governing_backoff(turn);
    int64_t now = clock_now();
    enum admission admission = backoff_enter(backoff, turn->denied_at);
    turn->denied_at = admission == ADMISSION_DENIED ? now : 0;
    turn->held = admission == ADMISSION_ALONE ? backoff : NULL;
    /* Another connection has probed since, and goes on doing so. */
    if (turn->next_at && turn->next_at != backoff->closed_until)
        turn->is_next = false;
    turn->is_next &= !backoff_is_held(backoff);
    turn->next_at = 0;
    return admission != ADMISSION_DENIED;
}

static int open_alarm(int64_t deadline)
{
    int alarm = alarm_open(deadline);
    if (alarm <= HIGHEST_ALARM)
        return alarm;
    close(alarm);
    return -1;
}

/* The prober may be failing for a reason of its own, so the others get their turn too. */
static void hand_over(struct turn *turn, struct backoff *backoff)
{
    if (!turn->awake_since)
        turn->awake_since = clock_now();
    if (turn->is_next && clock_now() - turn->awake_since >= LONGEST_STINT)
        turn->is_next = !sleepers_wake_one(&backoff->sleepers);
}

/* The backoff may have been opened between the denial and the alarm's entry in the list. */
static void catch_up(const struct turn *turn)
{
    const struct backoff *backoff = governing_backoff(turn);
    bool has_moved = turn->sleeper.list != &backoff->sleepers;
    if (has_moved || (!backoff_is_closed(backoff) && !backoff_is_held(backoff)))
        alarm_set_off(turn->sleeper.alarm);
}

struct wait turn_await(struct turn *turn, int64_t deadline)
{
    turn_wake_up(turn);
    struct backoff *backoff = governing_backoff(turn);
    int64_t now = clock_now(), soonest = backoff_next_chance(backoff);
    hand_over(turn, backoff);
    if (turn->is_next) {
        turn->next_at = backoff->closed_until;
        return (struct wait){-1, 0, clock_earlier(soonest, deadline)};
    }
    int64_t sleep = SLEEP_PER_SLEEPER * (1 + (int64_t)backoff->sleepers.count);
    int64_t end = now + clock_earlier(WITH_ALARM_FACTOR * sleep, LONGEST_SLEEP_WITH_ALARM);
    end = clock_earlier(clock_later(end, soonest), deadline);
    int alarm = turn->alarm_source == ALARM_OWN ? open_alarm(end) : -1;
    if (alarm < 0 && turn->alarm_source != ALARM_LENT)
        end = clock_earlier(soonest + clock_earlier(sleep, LONGEST_SLEEP), deadline);
    sleepers_add(&backoff->sleepers, &turn->sleeper, alarm);
    if (alarm >= 0)
        catch_up(turn);
    return (struct wait){alarm, POLLIN, end};
}

int64_t turn_slice(const struct turn *turn, int64_t shortest)
{
    const struct sleepers *crowd = turn->sleeper.list;
    int64_t slice = crowd ? SLICE_PER_SLEEPER * (int64_t)crowd->count : 0;
    slice = clock_later(shortest, slice < LONGEST_SLEEP ? slice : LONGEST_SLEEP);
    /* In step, one turn of an event loop serves them all. */
    return slice > 0 ? slice - clock_now() % slice : 0;
}

void turn_lend_alarm(struct turn *turn, int alarm)
{
    if (!turn->sleeper.list)
        return;
    sleepers_give_alarm(&turn->sleeper, alarm);
    catch_up(turn);
}

static void release(struct turn *turn)
{
    if (turn->held)
        backoff_leave(turn->held);
    turn->held = NULL;
}

int64_t turn_renew(struct turn *turn)
{
    if (!turn->held)
        return 0;
    backoff_hold(turn->held);
    return clock_now() + RENEWAL;
}

static void open_up_to(struct turn *turn, enum hindrance limit)
{
    for (enum hindrance passed = HINDRANCE_SERVER; passed < limit; passed++) {
        struct backoff *backoff = backoff_for(turn, passed);
        bool is_news = backoff && (backoff_is_closed(backoff) || backoff->exhausted_at);
        if (is_news || (backoff && turn->held))
            backoff_open(backoff);
    }
}

/* A try made out of turn does not put off the next probe. */
static void back_off(struct turn *turn)
{
    struct endpoint *endpoint = turn->endpoint;
    turn->denied_at = clock_now();
    if (turn->last <= HINDRANCE_KIND)
        endpoint->failed_at = clock_now();
    struct backoff *backoff = turn->last < HINDRANCE_SESSION ? backoff_for(turn, turn->last) : NULL;
    if (!backoff) {
        turn->last = HINDRANCE_SESSION;
        backoff = &endpoint->session;
    }
    turn->is_next = backoff == turn->held || clock_now() >= backoff->closed_until;
    if (!turn->is_next)
        return;
    /* The first try of a process also pays for loading, so the cheaper of two counts. */
    backoff_close(backoff, turn->cost < turn->earlier_cost ? turn->cost : turn->earlier_cost);
}

void turn_end(struct turn *turn, enum hindrance hindrance)
{
    open_up_to(turn, hindrance);
    turn->last = hindrance;
    if (hindrance != HINDRANCE_NONE)
        back_off(turn);
    turn->earlier_cost = turn->cost;
    turn->cost = 0;
    release(turn);
}

void turn_share_failure(struct turn *turn, enum failure kind, const char *message)
{
    struct destination *destination = endpoint_destination(turn->endpoint, turn->options, true);
    if (!destination)
        return;
    if (message && *message && turn->last <= HINDRANCE_KIND &&
        !backoff_is_exhausted(governing_backoff(turn), 0))
        last_failure_note(&destination->last_failure, kind, message, turn->options);
    else
        destination->last_failure.noted_at = 0;
}

const struct last_failure *turn_shared_failure(const struct turn *turn)
{
    const struct destination *destination =
        endpoint_destination(turn->endpoint, turn->options, false);
    const struct backoff *backoff = governing_backoff(turn);
    bool holds =
        destination && turn_hindrance(turn) <= HINDRANCE_KIND && backoff_is_current(backoff) &&
        !backoff_is_exhausted(backoff, 0) &&
        last_failure_concerns(&destination->last_failure, turn->options, backoff->closed_since);
    return holds ? &destination->last_failure : NULL;
}

char *turn_shared_message(const struct turn *turn)
{
    const struct destination *destination =
        endpoint_destination(turn->endpoint, turn->options, false);
    return destination ? last_failure_message(&destination->last_failure) : NULL;
}

void turn_pass_login(struct turn *turn)
{
    open_up_to(turn, HINDRANCE_SESSION);
    release(turn);
}

void turn_leave(struct turn *turn)
{
    turn_wake_up(turn);
    if (turn->held || turn->is_next) {
        struct backoff *backoff = turn->held ? turn->held : governing_backoff(turn);
        release(turn);
        sleepers_wake_one(&backoff->sleepers);
    }
    turn->is_next = false;
}

bool turn_is_taken(const struct turn *turn)
{
    return backoff_is_held(governing_backoff(turn));
}

void turn_give_up(struct turn *turn, int64_t waited, int64_t timeout)
{
    struct backoff *backoff = governing_backoff(turn);
    int64_t now = clock_now();
    /* Where others got in meanwhile, this one's wait says nothing about the server. */
    bool is_in_vain = waited >= timeout && backoff->opened_at <= now - waited;
    if (backoff_is_closed(backoff) && (is_in_vain || now - backoff->closed_since >= timeout))
        backoff_exhaust(backoff);
}

bool turn_is_exhausted(const struct turn *turn, int64_t answered_at)
{
    return backoff_is_exhausted(governing_backoff(turn), answered_at);
}

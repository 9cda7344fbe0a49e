#include "reconnect/turn.h"

#include "base/clock.h"

#include <stddef.h>

enum {
    RENEWAL = 200 /* ms */
};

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
        return endpoint_login_backoff(endpoint, turn->options, has_met_it);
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

bool turn_take(struct turn *turn)
{
    struct backoff *backoff = governing_backoff(turn);
    enum admission admission = backoff_enter(backoff);
    turn->held = admission == ADMISSION_ALONE ? backoff : NULL;
    if (admission == ADMISSION_DENIED && clock_now() >= turn->wakeup)
        turn->wakeup = backoff_book_wakeup(backoff);
    return admission != ADMISSION_DENIED;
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
    if (turn->last <= HINDRANCE_KIND)
        endpoint->failed_at = clock_now();
    struct backoff *backoff = turn->last < HINDRANCE_SESSION ? backoff_for(turn, turn->last) : NULL;
    if (!backoff) {
        turn->last = HINDRANCE_SESSION;
        backoff = &endpoint->session;
    }
    if (backoff != turn->held && clock_now() < backoff->closed_until) {
        turn->wakeup = backoff_book_wakeup(backoff);
        return;
    }
    /* The first try of a process also pays for loading, so the cheaper of two counts. */
    backoff_close(backoff, turn->cost < turn->earlier_cost ? turn->cost : turn->earlier_cost);
    turn->wakeup = backoff->closed_until;
}

void turn_end(struct turn *turn, enum hindrance hindrance)
{
    open_up_to(turn, hindrance);
    turn->last = hindrance;
    if (hindrance != HINDRANCE_NONE)
        back_off(turn);
    turn->earlier_cost = turn->cost;
    turn->cost = 0;
    turn_leave(turn);
}

void turn_pass_login(struct turn *turn)
{
    open_up_to(turn, HINDRANCE_SESSION);
    turn_leave(turn);
}

void turn_leave(struct turn *turn)
{
    if (turn->held)
        backoff_leave(turn->held);
    turn->held = NULL;
}

bool turn_is_taken(const struct turn *turn)
{
    return backoff_is_held(governing_backoff(turn));
}

void turn_give_up(struct turn *turn, int64_t waited, int64_t timeout)
{
    struct backoff *backoff = governing_backoff(turn);
    if (backoff_is_closed(backoff) &&
        (waited >= timeout || clock_now() - backoff->closed_since >= timeout))
        backoff_exhaust(backoff);
}

bool turn_is_exhausted(const struct turn *turn, int64_t answered_at)
{
    return backoff_is_exhausted(governing_backoff(turn), answered_at);
}

#include "reconnect/budget.h"

#include "base/clock.h"
#include "reconnect/patience.h"

/* Milliseconds. */
enum {
    SHORTEST_HOST_TIMEOUT = 250,
    USUAL_HOST_TIMEOUT = 2000,
    SHORTEST_RESET_TIMEOUT = 10000,
    LONGEST_WAIT = 200, /* so that a caller who comes late can be told from a slow host */
};

enum {
    SLOWDOWN_ALLOWED = 4, /* times what the last connect took */
};

static bool resets(const struct pass *pass)
{
    return pass->needs.goal == SEARCH_RESET;
}

struct budget budget_start(const struct pass *pass)
{
    const struct search_needs *needs = &pass->needs;
    int64_t patience = needs->tries_once ? 0
                       : resets(pass)    ? patience_of_connect(needs->policy, pass->options)
                                         : patience_of_heal(needs->policy, pass->options);
    int64_t now = clock_now();
    return (struct budget){now, patience, .deadline = now + patience - needs->waited};
}

static int64_t shortest_host_timeout(const struct pass *pass)
{
    int64_t usual = SLOWDOWN_ALLOWED * pass->needs.lost->connect_time;
    return clock_later(SHORTEST_HOST_TIMEOUT, usual);
}

static int64_t usual_host_timeout(const struct pass *pass, int64_t timeout)
{
    int64_t share = timeout / hosts_count(&pass->hosts);
    return clock_later(shortest_host_timeout(pass), clock_earlier(share, USUAL_HOST_TIMEOUT));
}

/* A reset's first pass gives a host at least as long as libpq would. */
static int64_t host_timeout_of_reset(const struct pass *pass)
{
    int64_t asked = options_connect_timeout(pass->options);
    int64_t timeout = clock_later(pass->needs.policy->timeout, SHORTEST_RESET_TIMEOUT);
    if (asked > 0)
        return asked;
    return hosts_count(&pass->hosts) == 1 ? timeout : usual_host_timeout(pass, timeout);
}

void budget_set_first_host_timeout(const struct budget *budget, struct pass *pass)
{
    pass->host_timeout =
        resets(pass) ? host_timeout_of_reset(pass) : usual_host_timeout(pass, budget->patience);
}

void budget_set_next_host_timeout(const struct budget *budget, struct pass *pass, bool was_first)
{
    if (resets(pass) && was_first)
        pass->host_timeout = usual_host_timeout(pass, budget->patience);
    pass->host_timeout *= pass->met_slow_host ? 2 : 1;
}

void budget_hurry_hosts(struct pass *pass)
{
    pass->host_timeout = shortest_host_timeout(pass);
}

void budget_set_pass_deadline(struct budget *budget, struct pass *pass, bool is_first,
                              bool is_hurried)
{
    bool is_only_one = is_hurried || !budget->patience || (resets(pass) && is_first);
    int64_t least = is_only_one ? pass->host_timeout * (hosts_count(&pass->hosts) + 1)
                                : shortest_host_timeout(pass);
    pass->deadline = clock_later(is_hurried ? 0 : budget->deadline, clock_now() + least);
    budget->poll_due_at = 0;
}

int64_t budget_expect_poll(struct budget *budget, int64_t deadline)
{
    return budget->poll_due_at = clock_earlier(deadline, clock_now() + LONGEST_WAIT);
}

void budget_excuse_late_poll(const struct budget *budget, struct pass *pass)
{
    int64_t lateness = budget->poll_due_at ? clock_now() - budget->poll_due_at : 0;
    if (lateness > LONGEST_WAIT) {
        pass->deadline += lateness;
        pass->attempt.started_at += lateness;
    }
}

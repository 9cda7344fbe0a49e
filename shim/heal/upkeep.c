/* The steps that keep pgheal's knowledge of a healthy connection up to date. */
#include "base/clock.h"
#include "heal/loss.h"
#include "heal/record.h"
#include "heal/step.h"
#include "query/readback.h"
#include "query/volatility.h"
#include "session/result.h"

static bool may_ask(const struct link *link)
{
    return !link->session.transaction.in_block && !step_must_not_defer(&link->call) &&
           !link->call.attempt.progress.copied && !link->session.given_up;
}

static bool start_identity(struct link *link)
{
    struct buffer sql = {0};
    if (!record_wants_identity(link) || !may_ask(link))
        return false;
    identity_ask(&link->identity, &sql, true);
    return step_send_buffer(link, &sql);
}

static void finish_identity(struct link *link)
{
    link->call.attempt.position += !record_identity(link, link->call.attempt.answer);
}

const struct step identity_step = {
    start_identity, NULL, finish_identity, .repeats = true, .is_quiet = true, .is_brief = true};

static bool start_readback(struct link *link)
{
    if (!readback_is_due(&link->session) || !may_ask(link))
        return false;
    struct buffer sql = {0};
    readback_ask(&link->session, &sql);
    return step_send_buffer(link, &sql);
}

static void finish_readback(struct link *link)
{
    readback_take(&link->session, link->call.attempt.answer);
}

const struct step readback_step = {
    start_readback, NULL, finish_readback, .repeats = true, .is_quiet = true, .is_brief = true};

static bool is_risky_after_idling(const struct link *link)
{
    int64_t limit = link->policy->ping_after;
    if (limit == POLICY_OFF || clock_roughly_now() - link->heard_at < limit ||
        step_must_not_defer(&link->call))
        return false;
    return link->call.purpose != PURPOSE_STATEMENT || !loss_would_heal(link, true) ||
           (link->call.class == CLASS_READ && plan_names_routine(&link->call.plan));
}

/* Unread input is most likely a goodbye. Drawn out by a query, it comes as the very result that the
 * program is owed if the heal fails. Any query would commit an implicit transaction. */
static bool start_ping(struct link *link)
{
    if (link->call.attempt.is_checked || link->session.transaction.is_implicit ||
        (!link_is_readable(link) && !is_risky_after_idling(link)) || !loss_would_heal(link, false))
        return false;
    link_watch(link, WATCH_PING, true);
    return step_send_text(link, "");
}

static void finish_ping(struct link *link)
{
    link_watch(link, WATCH_ALL, true);
    if (link->session.transaction.in_block) /* which an error has aborted */
        step_pass_on_error(link);
}

const struct step ping_step = {start_ping, NULL, finish_ping, .is_brief = true};

static bool leave_standby(struct link *link)
{
    loss_collect(link, NULL);
    return true;
}

static bool start_visit(struct link *link)
{
    struct call *call = &link->call;
    if (!link->visit_until || (call->heals && !call->needs_primary))
        return false;
    if (!loss_accepts_standby(link) || clock_now() >= link->visit_until)
        return leave_standby(link);
    catalog_lookup_start(&call->inquiry, LOOKUP_PROOF, &link->session);
    catalog_lookup_add_request(&call->inquiry, link->live, call->request, &call->plan);
    return call->inquiry.is_stopped && leave_standby(link);
}

const struct step visit_step = {.start = start_visit};

/* Goes on with the inquiry that the step before has started. */
static bool start_inquiry(struct link *link)
{
    struct catalog_lookup *inquiry = &link->call.inquiry;
    if (!inquiry->leads.count)
        return false;
    struct buffer sql = {0};
    if (catalog_lookup_ask(inquiry, link->live, &sql))
        return step_send_buffer(link, &sql);
    buffer_free(&sql);
    catalog_lookup_free(inquiry);
    if (!inquiry->is_stopped)
        return false;
    if (inquiry->aim == LOOKUP_PROOF)
        return leave_standby(link);
    conflict_concede(link);
    return true;
}

static void finish_inquiry(struct link *link)
{
    catalog_lookup_take(&link->call.inquiry, link->live, link->call.attempt.answer);
}

const struct step inquiry_step = {
    start_inquiry, NULL, finish_inquiry, .repeats = true, .is_quiet = true, .is_brief = true};

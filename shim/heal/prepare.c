/* Gives a backend the prepared statements that it lacks, each under the settings that gave its
 * text a meaning. */
#include "heal/loss.h"
#include "heal/step.h"
#include "session/result.h"

struct request prepare_placeholder(const struct prepared *prepared)
{
    /* Should it be run after all, it fails. */
    return (struct request){REQUEST_PREPARE, .name = prepared->entry.key,
                            .sql = "SELECT pg_catalog.int4div(1, 0)"};
}

static bool send_dialect(struct link *link, const struct dialect *from, const struct dialect *to)
{
    struct buffer sql = {0};
    dialect_add_change(&sql, from, to, step_transaction_status(link) != PQTRANS_IDLE);
    if (!step_send_buffer(link, &sql))
        link_sever(link); /* rather than go on in the wrong one */
    return true;
}

static void begin(struct link *link, struct prepared *absent, bool for_its_name)
{
    struct attempt *attempt = &link->call.attempt;
    const struct dialect *current = NULL;
    if (absent->dialect && *absent->entry.key && !for_its_name)
        current = dialect_of(&link->session.dialects, link->pq, link->live);
    attempt->preparing = absent;
    attempt->dialect_to_restore = current == absent->dialect ? NULL : current;
    attempt->preparing_stage =
        attempt->dialect_to_restore ? PREPARING_DIALECT : PREPARING_STATEMENT;
}

bool prepare_continue(struct link *link, struct prepared *absent, bool for_its_name)
{
    struct attempt *attempt = &link->call.attempt;
    if (!attempt->preparing_stage && !absent)
        return false;
    if (!attempt->preparing_stage)
        begin(link, absent, for_its_name);

    const struct prepared *prepared = attempt->preparing;
    if (attempt->preparing_stage == PREPARING_DIALECT)
        return send_dialect(link, attempt->dialect_to_restore, prepared->dialect);
    if (attempt->preparing_stage == PREPARING_DIALECT_BACK)
        return send_dialect(link, prepared->dialect, attempt->dialect_to_restore);
    struct request placeholder = prepare_placeholder(prepared);
    return step_send(link,
                     for_its_name || !prepared->definition ? &placeholder : prepared->definition);
}

bool prepare_finish(struct link *link)
{
    struct attempt *attempt = &link->call.attempt;
    enum preparing_stage stage = attempt->preparing_stage;
    bool failed = result_is_error(link->pq, attempt->answer);
    bool is_aborted = step_transaction_status(link) == PQTRANS_INERROR;
    result_keep_telling(link->pq, &attempt->prepare_error, attempt->answer);
    attempt->answer = NULL;
    if (stage == PREPARING_STATEMENT && !failed)
        attempt->preparing->backend = link->session.prepared.backend;
    if (stage == PREPARING_DIALECT_BACK && failed && !is_aborted)
        link_sever(link);

    if (stage == PREPARING_DIALECT && !failed) {
        attempt->preparing_stage = PREPARING_STATEMENT;
    } else if (stage == PREPARING_STATEMENT && attempt->dialect_to_restore && !is_aborted) {
        attempt->preparing_stage = PREPARING_DIALECT_BACK;
    } else {
        attempt->preparing_stage = PREPARING_NOTHING;
        attempt->answer = attempt->prepare_error;
        attempt->prepare_error = NULL;
    }
    return result_is_error(link->pq, attempt->answer);
}

static bool start(struct link *link)
{
    const struct plan *plan = &link->call.plan;
    struct prepared *absent = plan_first_absent(plan, &link->session.prepared);
    if (absent && !absent->definition) {
        loss_report(link, REASON_STATEMENT_TOO_LARGE, NULL);
        return true;
    }
    return prepare_continue(link, absent,
                            link->call.kind != REQUEST_EXECUTE &&
                                plan->outline.kinds == KIND(SQL_DEALLOCATE));
}

/* What made it fail now would have made its use fail on the old backend. That is not so for a mere
 * listing, nor in a string, where an earlier statement might have removed the cause. */
static void finish(struct link *link)
{
    const struct outline *outline = &link->call.plan.outline;
    if (!prepare_finish(link))
        return;
    if (outline->statements > 1 || outline->traits & SQL_READS_PREPARED)
        loss_report(link, REASON_UNKNOWN_PREPARED, NULL);
    else
        step_pass_on_error(link);
}

const struct step prepare_step = {start, NULL, finish, .repeats = true, .is_quiet = true};

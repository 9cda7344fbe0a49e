#include "engine/decision.h"

enum statement_class decision_class(const struct outline *outline)
{
    unsigned rest = outline->kinds & ~(KINDS_SESSION | KINDS_SAVEPOINT | KIND(SQL_ROLLBACK));
    if (rest & KINDS_ENDING)
        return CLASS_COMMIT;
    if (!rest)
        return CLASS_SESSION;
    if (outline_is_single(outline, SQL_COPIES_OUT | SQL_DECLARES))
        return CLASS_READ;
    /* A read that crosses the edge of a transaction cannot be made read-only. */
    return rest & ~KINDS_READING || outline->endings || outline->starts_late ? CLASS_WRITE
                                                                             : CLASS_READ;
}

static struct decision report(enum reason reason)
{
    return (struct decision){.verdict = VERDICT_REPORT, .reason = reason};
}

static struct decision decide_resend(const struct situation *situation)
{
    static const struct decision send = {.verdict = VERDICT_SEND};
    bool in_block = situation->transaction != TRANSACTION_NONE;
    if (situation->replay && situation->stays_in_block &&
        (in_block || situation->retry != RETRY_UNSENT))
        return send;
    if (situation->retry == RETRY_UNSENT)
        return report(REASON_ALREADY_SENT);
    if (situation->class == CLASS_SESSION || situation->uncommitted)
        return send;
    if (situation->class == CLASS_COMMIT || (situation->hides_commit && !in_block))
        return report(REASON_COMMIT_IN_FLIGHT);
    if (situation->retry == RETRY_ALWAYS ||
        (situation->retry == RETRY_EXACT && situation->stays_in_block))
        return send;
    return situation->class == CLASS_READ ? (struct decision){.verdict = VERDICT_PROVE}
                                          : report(REASON_WRITE_IN_FLIGHT);
}

static struct decision decide_in_flight(const struct situation *situation)
{
    struct decision decision = decide_resend(situation);
    if (situation->streamed && !situation->resumable)
        return report(REASON_MID_STREAM);
    if (situation->resent)
        return report(REASON_SECOND_LOSS);
    if (decision.verdict != VERDICT_REPORT && !situation->kept)
        return report(REASON_STATEMENT_TOO_LARGE);
    /* Rows may only come twice from a statement that changes nothing. */
    if (decision.verdict == VERDICT_SEND && situation->streamed && situation->class == CLASS_READ)
        decision.verdict = VERDICT_PROVE;
    return decision;
}

struct decision decide(const struct situation *situation)
{
    if (situation->stop)
        return report(situation->stop);
    if (situation->sent && situation->traceable)
        return (struct decision){.verdict = VERDICT_ASK};
    if (situation->sent && situation->class == CLASS_COMMIT && !situation->uncommitted)
        return report(REASON_COMMIT_IN_FLIGHT);

    bool replays = situation->transaction >= TRANSACTION_WORKED && !situation->rolls_back;
    if (replays && (situation->transaction == TRANSACTION_LOST || !situation->replay))
        return report(REASON_TRANSACTION_LOST);
    if (replays && situation->unreplayable)
        return report(situation->unreplayable);

    struct decision decision =
        situation->sent ? decide_in_flight(situation) : (struct decision){.verdict = VERDICT_SEND};
    decision.replays = replays && decision.verdict != VERDICT_REPORT;
    return decision;
}

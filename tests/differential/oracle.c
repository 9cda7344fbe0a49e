/* A connection error leaves open how much of the unanswered requests the server ran. It promises
 * that they ran in order up to some statement, and that the open transaction was aborted there.
 * So a run with losses is right if some choice of those statements, acted out on bare libpq, gives
 * every other answer and the same tables. */
#include "differential/oracle.h"

#include "differential/compare.h"
#include "differential/stage.h"

#include <string.h>

/* A loss that a fault caused, and how many of its statements are supposed to have run. */
struct doubt {
    unsigned loss;
    unsigned first_step;
    unsigned statements;
    unsigned run;
};

struct doubts {
    unsigned count;
    struct doubt each[MOST_STEPS + 1];
};

static bool is_lost_to(const struct board *board, unsigned step, unsigned loss)
{
    const struct outcome *outcome = &board->transcripts[RUN_FAULTY].outcomes[step];
    return outcome->state == OUTCOME_LOST && outcome->loss == loss;
}

static void list_doubts(const struct board *board, struct doubts *doubts)
{
    const struct transcript *seen = &board->transcripts[RUN_FAULTY];
    doubts->count = 0;
    for (unsigned loss = 0; loss < seen->loss_count; loss++) {
        struct doubt doubt = {.loss = loss};
        for (unsigned i = board->script.count; i-- > 0;) {
            if (is_lost_to(board, i, loss)) {
                doubt.first_step = i;
                doubt.statements += step_statements(&board->script.steps[i]);
            }
        }
        if (seen->losses[loss].may_have_run)
            doubts->each[doubts->count++] = doubt;
    }
}

static void suppose(struct board *board, const struct doubts *doubts)
{
    memset(board->statements_run, 0, sizeof board->statements_run);
    for (const struct doubt *doubt = doubts->each; doubt < doubts->each + doubts->count; doubt++) {
        unsigned left = doubt->run;
        for (unsigned i = doubt->first_step; i < board->script.count && left > 0; i++) {
            unsigned statements = step_statements(&board->script.steps[i]);
            if (is_lost_to(board, i, doubt->loss)) {
                board->statements_run[i] = left < statements ? left : statements;
                left -= board->statements_run[i];
            }
        }
    }
}

/* Moves on to the next choice that could mend a difference at this step. False if there is none. */
static bool choose_next(struct doubts *doubts, unsigned step)
{
    for (unsigned i = doubts->count; i-- > 0;) {
        struct doubt *doubt = &doubts->each[i];
        if (doubt->first_step < step && doubt->run < doubt->statements) {
            doubt->run++;
            return true;
        }
        doubt->run = 0;
    }
    return false;
}

/* If no explanation fits, the difference from the one that fitted furthest. */
static struct difference seek_explanation(struct board *board)
{
    struct doubts doubts;
    struct difference closest = {0};
    struct difference latest;
    list_doubts(board, &doubts);
    do {
        suppose(board, &doubts);
        latest = compare_explained(&board->script, stage_run(RUN_EXPLANATION),
                                   &board->transcripts[RUN_FAULTY]);
        if (!latest.exists || !closest.exists || latest.step > closest.step)
            closest = latest;
    } while (latest.exists && choose_next(&doubts, latest.step));
    return closest;
}

static struct verdict found(enum run run, enum finding finding, struct difference difference)
{
    return (struct verdict){difference.exists ? finding : FINDING_NONE, run,
                            difference.description};
}

static struct verdict judge_run(struct board *board, enum run run)
{
    const struct script *script = &board->script;
    const struct transcript *reference = &board->transcripts[RUN_REFERENCE];
    const struct transcript *seen = stage_run(run);

    if (seen->complaint.text[0])
        return found(run, FINDING_COMPLAINT, (struct difference){true, 0, seen->complaint});
    if (seen->loss_count == 0)
        return found(run,
                     seen->strikes > 0 ? FINDING_FAULTY_RUN_DIFFERS : FINDING_HEALTHY_RUN_DIFFERS,
                     compare_whole(script, reference, seen));
    struct difference difference = compare_first_lost(script, reference, seen);
    return found(run, FINDING_LOSS_IS_UNEXPLAINED,
                 difference.exists ? difference : seek_explanation(board));
}

/* A SET that assigns a column changes nothing in the session. */
static bool mentions_setting(const struct step *step)
{
    static const char *const columns[] = {"SET v ", "SET tag ", "SET note "};
    for (const char *at = step->line; (at = strstr(at, "SET ")); at++) {
        bool is_column = false;
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            is_column |= strncmp(at, columns[i], strlen(columns[i])) == 0;
        if (!is_column)
            return true;
    }
    return false;
}

/* Nothing commits while this holds. */
static bool stays_in_block(const struct step *step, const struct outcome *outcome, bool in_block)
{
    static const char *const endings[] = {"COMMIT", "ROLLBACK", "execute commit", NULL};
    if (strstr(outcome->session, "in a block") || strstr(outcome->session, "aborted"))
        return true;
    return in_block && step->verb != VERB_RESET && !strstr(outcome->session, "idle") &&
           (step->verb == VERB_PREPARE || !step_mentions(step, endings));
}

/* A statement that failed need leave no trace on the session, even if a write that was lost with it
 * has committed. No connection that holds can act that out. Returns 1 + the first such loss, or 0.
 */
static unsigned find_mixed_loss(const struct board *board)
{
    static const char *const writes[] = {"INSERT",  "UPDATE",  "DELETE", "entry",
                                         "execute", "EXECUTE", NULL};
    static const char *const changes[] = {"set_config", "login",      "visit",   "prepare",
                                          "PREPARE",    "execute",    "EXECUTE", "close ",
                                          "CLOSE",      "DEALLOCATE", "DISCARD", "advisory",
                                          "scratch",    "LISTEN",     "held",    NULL};
    const struct transcript *seen = &board->transcripts[RUN_FAULTY];
    for (unsigned loss = 0; loss < seen->loss_count; loss++) {
        bool has_write = false; /* since the session was last seen idle */
        bool has_change = false, in_block = false;
        for (unsigned i = 0; i < board->script.count && seen->losses[loss].may_have_run; i++) {
            const struct step *step = &board->script.steps[i];
            has_write = strncmp(seen->outcomes[i].session, "idle", strlen("idle")) != 0 &&
                        (has_write || step_mentions(step, writes));
            in_block = stays_in_block(step, &seen->outcomes[i], in_block);
            has_change |= is_lost_to(board, i, loss) &&
                          (mentions_setting(step) || step_mentions(step, changes));
            if (is_lost_to(board, i, loss) && has_write && has_change && !in_block)
                return loss + 1;
        }
    }
    return 0;
}

static bool has_faults(const struct script *script)
{
    for (unsigned i = 0; i < script->count; i++)
        if (script->steps[i].verb == VERB_FAULT)
            return true;
    return false;
}

static struct verdict judge_faulty_run(struct board *board)
{
    struct verdict verdict = judge_run(board, RUN_FAULTY);
    if (verdict.finding == FINDING_LOSS_IS_UNEXPLAINED && find_mixed_loss(board)) {
        board->last_loss = find_mixed_loss(board);
        verdict = judge_run(board, RUN_FAULTY);
        board->last_loss = 0;
    }
    return verdict;
}

struct verdict judge(struct board *board)
{
    struct verdict verdict = judge_only(board, RUN_HEALTHY);
    return verdict.finding == FINDING_NONE && has_faults(&board->script) ? judge_faulty_run(board)
                                                                         : verdict;
}

struct verdict judge_only(struct board *board, enum run run)
{
    stage_run(RUN_REFERENCE);
    return run == RUN_FAULTY ? judge_faulty_run(board) : judge_run(board, run);
}

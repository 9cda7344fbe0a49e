#include "differential/explainer.h"

#include "differential/answer.h"
#include "differential/session.h"
#include "support/newer.h"

#include <string.h>

/* Reads the answer at once, so that nothing depends on how far the faulty run had read. */
static void ask(struct session *session, const struct step *step, unsigned index, const char *id)
{
    if (!session->in_pipeline && !(step->modifiers & MODIFIER_SEND)) {
        session_call(session, step, index, id);
        return;
    }
    REQUIRE(session_send(session, step, id));
    if (session->in_pipeline && step->verb != VERB_SYNC)
        REQUIRE(PQsendFlushRequest(session->conn));
    session_set_row_mode(session, step->modifiers);
    while (session_take(session, step, index))
        continue;
}

/* A request of the explainer's own. Its answer goes to a lost step, where nobody looks. */
static void ask_aside(struct session *session, const char *line, unsigned index)
{
    struct step step;
    step_parse(&step, line);
    if (step.verb != VERB_SYNC || session->in_pipeline)
        ask(session, &step, index, "");
}

static void abort_work(struct session *session, unsigned index)
{
    ask_aside(session, "describe no_such_statement", index);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A lost COMMIT or ROLLBACK ends the block, and a lost BEGIN opens one that is aborted. */
static void follow_block(struct session *session, const struct step *step, unsigned first,
                         unsigned index)
{
    for (unsigned i = first; i < step_statements(step) && step->verb != VERB_PREPARE; i++) {
        const char *sql = step_statement(step, i);
        bool ends = starts_with(sql, "COMMIT") ||
                    (starts_with(sql, "ROLLBACK") && !starts_with(sql, "ROLLBACK TO")) ||
                    (step->verb == VERB_EXECUTE && strcmp(step->name, "commit") == 0);
        bool opens = starts_with(sql, "BEGIN") || starts_with(sql, "COMMIT AND CHAIN");
        if (!ends && !opens)
            continue;
        ask_aside(session, "sync", index);
        if (ends)
            ask_aside(session, "query ROLLBACK", index);
        if (opens)
            ask_aside(session, "query BEGIN", index);
        abort_work(session, index);
    }
}

static bool is_last_of_its_loss(const struct board *board, unsigned index)
{
    const struct outcome *outcomes = board->transcripts[RUN_FAULTY].outcomes;
    for (unsigned i = index + 1; i < board->script.count; i++)
        if (outcomes[i].state == OUTCOME_LOST && outcomes[i].loss == outcomes[index].loss)
            return false;
    return true;
}

static void act_out_loss(struct session *session, const struct board *board, struct step *step,
                         unsigned index, const char *id)
{
    unsigned run = board->statements_run[index];
    const char *rest = step_statement(step, run);
    if (run > 0) {
        struct step start = *step;
        if (rest)
            snprintf(start.sql, sizeof start.sql, "%.*sSELECT 1/0", (int)(rest - step->sql),
                     step->sql);
        ask(session, &start, index, id);
    }
    if (!rest && !is_last_of_its_loss(board, index))
        return;
    abort_work(session, index);
    follow_block(session, step, run, index);
    if (step->verb == VERB_SYNC)
        ask_aside(session, "sync", index);
}

static void repeat_request(struct session *session, const struct board *board, unsigned index)
{
    const struct outcome *seen = &board->transcripts[RUN_FAULTY].outcomes[index];
    const char *id = seen->id_source ? session->ids[seen->id_source - 1] : "0";
    struct step step = board->script.steps[index];
    step.modifiers = (step.modifiers & ~(MODIFIER_SINGLE | MODIFIER_CHUNKED)) | seen->row_mode;
    if (strstr(step.sql, "FROM STDIN") && !seen->ended_copy) {
        step.value_count = 1;
        memcpy(step.values[0], "!", sizeof "!");
    }
    if (seen->state == OUTCOME_LOST) {
        act_out_loss(session, board, &step, index, id);
        return;
    }
    ask(session, &step, index, id);
    if (!session->in_pipeline)
        answer_note_session(&session->transcript->outcomes[index], session->conn);
}

static void repeat_mode_change(struct session *session, enum verb verb, unsigned index)
{
    if (verb == VERB_PIPELINE) {
        REQUIRE(PQenterPipelineMode(session->conn));
        /* libpq would keep the last query's row mode for the pipeline's first command. */
        bool is_new = !session->in_pipeline;
        session->in_pipeline = true;
        if (is_new)
            ask_aside(session, "sync", index);
    } else if (verb == VERB_LEAVE) {
        REQUIRE(PQexitPipelineMode(session->conn));
        session->in_pipeline = false;
    } else {
        PQreset(session->conn);
        session->in_pipeline = false;
    }
}

void explain(struct board *board, const char *conninfo)
{
    struct session session;
    session_open(&session, conninfo, board);
    for (unsigned i = 0; i < board->script.count; i++) {
        const struct step *step = &board->script.steps[i];
        enum outcome_state state = board->transcripts[RUN_FAULTY].outcomes[i].state;
        session.transcript->current_step = i;
        if (state == OUTCOME_OMITTED || state == OUTCOME_REFUSED)
            continue;
        if (step_is_request(step))
            repeat_request(&session, board, i);
        else
            repeat_mode_change(&session, step->verb, i);
        session.transcript->outcomes[i].state = OUTCOME_ANSWERED;
    }
    PQfinish(session.conn);
}

/* After a connection error the program gives up the answers that it was waiting for, and then goes
 * on with its next step as if nothing had happened. */
#include "differential/player.h"

#include "differential/answer.h"
#include "differential/explainer.h"
#include "differential/session.h"
#include "support/newer.h"
#include "support/wire.h"

#include <string.h>

struct player {
    struct session session;
    const struct board *board;
    int channel;
    unsigned queue[MOST_STEPS]; /* the requests that were sent */
    unsigned first_unread;
    unsigned first_unflushed; /* the server may keep back its answers from here on */
    unsigned sent;
    unsigned id_source;
    unsigned strikes_at_last_loss;
    bool is_batch_open;
    bool is_unnamed_in_doubt; /* a lost request may or may not have replaced it */
    bool has_left_unread;
    bool has_stopped;
};

static struct outcome *outcome_of(const struct player *player, unsigned index)
{
    return &player->session.transcript->outcomes[index];
}

/* Before it answers, the stage passes on what is in flight, so that faults have struck. */
static void pause_for_stage(const struct player *player)
{
    char word = PLAYER_PAUSES;
    REQUIRE(wire_send(player->channel, &word, 1) && wire_receive(player->channel, &word, 1));
}

static void mark_unread_as_lost(struct player *player, bool is_unnoticed)
{
    static const char *const drawn[] = {"; SELECT currval", "; SELECT lastval", NULL};
    struct transcript *transcript = player->session.transcript;
    bool is_midway = false; /* a string may get as far as asking for a number that a heal lost */
    for (; player->first_unread < player->sent; player->first_unread++) {
        is_midway |=
            step_mentions(&player->board->script.steps[player->queue[player->first_unread]], drawn);
        struct outcome *outcome = outcome_of(player, player->queue[player->first_unread]);
        outcome->state = OUTCOME_LOST;
        outcome->loss = transcript->loss_count;
    }
    unsigned faults = transcript->strikes - player->strikes_at_last_loss;
    transcript->losses[transcript->loss_count++] =
        (struct loss){faults, faults > 0 || is_unnoticed || is_midway};
    player->strikes_at_last_loss = transcript->strikes;
    player->is_unnamed_in_doubt = true;
}

static void accept_loss(struct player *player)
{
    struct session *session = &player->session;
    mark_unread_as_lost(player, false);

    /* A pipeline puts a NULL after each command's results. */
    for (unsigned nulls = 0, results = 0; nulls < 2; results++) {
        PGresult *result = session_next_result(session);
        nulls = result ? 0 : nulls + 1;
        PQclear(result);
        if (results > 100 * MOST_STEPS) {
            session_complain(session, "results never ended after a connection error");
            break;
        }
    }
    if (session->transcript->strikes == 0)
        session_complain(session, "a connection error came with no fault");
    session->has_loss = false;
    player->has_stopped |=
        player->board->last_loss && session->transcript->loss_count >= player->board->last_loss;
}

/* The oldest unread request has had its whole answer. */
static void complete(struct player *player)
{
    unsigned index = player->queue[player->first_unread++];
    const struct step *step = &player->board->script.steps[index];
    struct outcome *outcome = outcome_of(player, index);
    outcome->state = OUTCOME_ANSWERED;
    if (!player->session.in_pipeline)
        answer_note_session(outcome, player->session.conn);
    if (player->session.ids[index][0])
        player->id_source = index + 1;
    if (step->verb == VERB_PREPARE && !step->name[0] && strstr(outcome->answer, "[COMMAND_OK"))
        player->is_unnamed_in_doubt = false;
}

static void read_answer(struct player *player, bool is_whole)
{
    struct session *session = &player->session;
    if (player->first_unread >= player->first_unflushed)
        return;
    unsigned index = player->queue[player->first_unread];
    const struct step *step = &player->board->script.steps[index];
    if (session->in_pipeline && !outcome_of(player, index)->answer[0])
        session_set_row_mode(session, step->modifiers);
    /* libpq forgets the NULL behind a failed or skipped command if something is sent before it is
     * read. */
    bool has_more;
    do
        has_more = session_take(session, step, index);
    while (has_more && (is_whole || (session->in_pipeline &&
                                     PQpipelineStatus(session->conn) == PQ_PIPELINE_ABORTED)));
    if (session->has_loss)
        accept_loss(player);
    else if (!has_more)
        complete(player);
}

/* The server crashes if it has to describe a prepared FETCH whose cursor has been closed. */
static bool may_describe_fetch(const struct script *script, const struct step *step)
{
    for (const struct step *earlier = script->steps; earlier < step; earlier++)
        if (strstr(earlier->sql, "FETCH") && earlier->verb != VERB_QUERY &&
            ((step->verb == VERB_DESCRIBE && strcmp(earlier->name, step->name) == 0) ||
             (*earlier->name && strstr(step->sql, text_of("EXECUTE %s", earlier->name).text))))
            return true;
    return false;
}

static bool makes_sense(const struct player *player, const struct step *step)
{
    bool uses_unnamed = (step->verb == VERB_EXECUTE || step->verb == VERB_DESCRIBE) && !*step->name;
    if ((uses_unnamed && player->is_unnamed_in_doubt) ||
        may_describe_fetch(&player->board->script, step))
        return false;
    if (step->verb == VERB_CLOSE)
        return PQlibVersion() >= 170000;
    if (player->session.in_pipeline)
        return !strstr(step->sql, "COPY ") && step_statements(step) == 1;
    return step->verb != VERB_SYNC;
}

static void make_request(struct player *player, const struct step *step, unsigned index)
{
    struct session *session = &player->session;
    struct outcome *outcome = outcome_of(player, index);
    const char *id = player->id_source ? session->ids[player->id_source - 1] : "0";
    bool is_call = !session->in_pipeline && !(step->modifiers & MODIFIER_SEND);
    outcome->id_source = player->id_source;
    if (is_call) {
        session_call(session, step, index, id);
    } else if (!session_send(session, step, id)) {
        session->has_loss = PQstatus(session->conn) == CONNECTION_BAD ||
                            strstr(PQerrorMessage(session->conn), "FATAL") ||
                            strstr(PQerrorMessage(session->conn), "server closed the connection");
        if (!session->has_loss) {
            outcome->state = OUTCOME_REFUSED;
            return;
        }
    }
    /* Run again in a pipeline, it would make the server hang up. */
    player->is_unnamed_in_doubt |= step->verb == VERB_PARAMS && strstr(step->sql, "FROM STDIN");
    outcome->state = OUTCOME_UNREAD;
    player->queue[player->sent++] = index;
    player->is_batch_open = session->in_pipeline && step->verb != VERB_SYNC;
    if (!player->is_batch_open)
        player->first_unflushed = player->sent;

    if (session->has_loss) {
        accept_loss(player);
    } else if (is_call) {
        /* The call has discarded any earlier answer. */
        player->first_unread = player->sent - 1;
        complete(player);
    } else if (!player->is_batch_open) {
        if (!session->in_pipeline)
            session_set_row_mode(session, step->modifiers);
        session_flush(session);
    }
}

/* The program never learns whether a fault took what it leaves unread. */
static void abandon_unread(struct player *player)
{
    if (player->first_unread < player->sent && player->session.transcript->strikes > 0)
        mark_unread_as_lost(player, true);
    player->first_unread = player->sent;
}

static bool reset(struct player *player)
{
    PQreset(player->session.conn);
    player->has_left_unread |= player->first_unread < player->sent;
    abandon_unread(player);
    player->session.in_pipeline = player->is_batch_open = false;
    player->has_stopped = PQstatus(player->session.conn) != CONNECTION_OK;
    return !player->has_stopped;
}

static enum outcome_state change_mode(struct player *player, enum verb verb)
{
    struct session *session = &player->session;
    bool has_unread = player->first_unread < player->sent;
    bool has_worked;
    if (verb == VERB_RESET) {
        has_worked = reset(player);
    } else if (verb == VERB_PIPELINE && !has_unread && PQlibVersion() >= 140000) {
        has_worked = session->in_pipeline = PQenterPipelineMode(session->conn);
    } else if (verb == VERB_LEAVE && session->in_pipeline && !player->is_batch_open) {
        while (player->first_unread < player->sent && !player->has_stopped)
            read_answer(player, true);
        has_worked = PQexitPipelineMode(session->conn);
        session->in_pipeline = !has_worked;
        player->has_stopped |= !has_worked;
    } else {
        return OUTCOME_OMITTED;
    }
    if (!has_worked && PQstatus(session->conn) == CONNECTION_BAD)
        accept_loss(player);
    return has_worked ? OUTCOME_ANSWERED : OUTCOME_REFUSED;
}

static void play_step(struct player *player, const struct step *step, unsigned index)
{
    struct session *session = &player->session;
    switch (step->verb) {
    case VERB_PIPELINE:
    case VERB_LEAVE:
    case VERB_RESET:
        outcome_of(player, index)->state = change_mode(player, step->verb);
        break;
    case VERB_FLUSH_REQUEST:
        if (session->in_pipeline && PQsendFlushRequest(session->conn)) {
            player->first_unflushed = player->sent;
            session_flush(session);
        }
        break;
    case VERB_READ:
    case VERB_TAKE:
        read_answer(player, step->verb == VERB_READ);
        break;
    case VERB_CONSUME:
        if (player->first_unread == player->sent)
            PQconsumeInput(session->conn);
        break;
    case VERB_BLOCKING:
    case VERB_POLLING:
    case VERB_NONBLOCKING:
        session->polls = step->verb != VERB_BLOCKING;
        PQsetnonblocking(session->conn, step->verb == VERB_NONBLOCKING);
        break;
    case VERB_FAULT:
        if (player->board->run == RUN_FAULTY)
            pause_for_stage(player);
        break;
    default:
        if (makes_sense(player, step))
            make_request(player, step, index);
    }
}

static void play(struct board *board, int channel, const char *conninfo)
{
    struct transcript *transcript = &board->transcripts[board->run];
    struct player player = {.board = board, .channel = channel};
    session_open(&player.session, conninfo, board);
    for (unsigned i = 0; i < board->script.count && !player.has_stopped; i++) {
        transcript->current_step = i;
        play_step(&player, &board->script.steps[i], i);
    }
    transcript->current_step = board->script.count;
    /* What has arrived behind an unread answer depends on timing. */
    for (PGnotify *note;
         player.first_unread == player.sent && (note = PQnotifies(player.session.conn));
         PQfreemem(note))
        text_append(&transcript->notices, note->extra, strlen(note->extra));
    if (player.has_left_unread || player.first_unread < player.sent)
        transcript->notices.text[0] = '\0';
    PQfinish(player.session.conn);
    if (player.first_unread < player.sent)
        pause_for_stage(&player);
    abandon_unread(&player);
}

void player_serve(struct board *board, int channel, const char *conninfo)
{
    for (char word; wire_receive(channel, &word, 1);) {
        if (board->run == RUN_EXPLANATION)
            explain(board, conninfo);
        else
            play(board, channel, conninfo);
        word = PLAYER_DONE;
        REQUIRE(wire_send(channel, &word, 1));
    }
}

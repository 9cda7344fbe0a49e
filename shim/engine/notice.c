#include "engine/notice.h"

#include "engine/loss.h"
#include "engine/rider.h"
#include "engine/situation.h"
#include "engine/step.h"
#include "engine/steps.h"
#include "query/replay_script.h"
#include "session/result.h"

static bool announces_loss(const struct libpq *pq, const PGresult *notice)
{
    /* An immediate shutdown says goodbye in a mere warning. */
    return result_is_fatal(pq, notice) ||
           result_field_is(pq, notice, PG_DIAG_SOURCE_FUNCTION, "quickdie");
}

/* The program hears the goodbye only if it is going to see the loss. */
static bool take_goodbye(struct connection *connection, const PGresult *notice)
{
    const struct libpq *pq = connection->pq;
    connection->loss.stage = LOSS_ANNOUNCED;
    loss_note_farewell(connection, notice);
    /* libpq makes a notice of an error only between requests. */
    if (!situation_would_heal(connection,
                              situation_is_sent(connection) && !result_is_fatal(pq, notice)))
        return true;
    buffer_add(&connection->loss.message, pq->PQresultErrorMessage(notice));
    return false;
}

/* libpq reads on over the notices behind a result, and those may be the next request's. */
static bool precedes_statement(const struct connection *connection)
{
    const struct command *next = queue_next_to_answer(&connection->queue);
    return next && next->kind == COMMAND_STATEMENT;
}

/* A statement that runs again says again what the program has already heard. */
static bool is_news(struct connection *connection, const struct command *command,
                    const PGresult *notice)
{
    struct tally *handed = &connection->batch.handed, *repeated = &connection->batch.run.repeated;
    uint64_t digest = command->observation ? result_notice_digest(connection->pq, notice) : 0;
    if (command->observation)
        command->observation->notices += digest;
    repeated->notice_digest += digest;
    if (++repeated->notices <= handed->notices)
        return false;
    handed->notice_digest += digest;
    handed->notices++;
    return true;
}

static bool is_for_program(struct connection *connection, const PGresult *notice)
{
    struct batch *batch = &connection->batch;
    const struct command *command = connection->queue.sent.first;
    if (connection->state == LINK_UP && announces_loss(connection->pq, notice))
        return take_goodbye(connection, notice) && !connection->drops_notices;
    if (connection->drops_notices) {
        loss_note_farewell(connection, notice);
        return false;
    }
    if (rider_take_notice(connection, notice))
        return false;
    if (command && command->step == &replay_step && batch->run.replay &&
        !batch->run.preparing.stage)
        replay_take_notice(batch->run.replay, notice);
    if (precedes_statement(connection))
        command = queue_next_to_answer(&connection->queue);
    else if (command && command->kind == COMMAND_OWN && !command->step->has_programs_notices)
        return false;
    if (!command || (command->kind == COMMAND_OWN && !command->trails))
        return true;
    return is_news(connection, command, notice);
}

void notice_receive(void *handle, const PGresult *notice)
{
    struct connection *connection = registry_find(&connections, handle);
    if (!connection || !is_for_program(connection, notice))
        return;
    struct client *client = &connection->client;
    /* libpq runs no hook within a send, a flush or PQconsumeInput, and drivers depend on that. */
    if (connection->pace <= PACE_CONSUME || client->notices.length)
        client_defer_notice(client, notice);
    else
        client->receiver(client->receiver_argument, notice);
}

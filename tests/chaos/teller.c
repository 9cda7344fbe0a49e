#include "chaos/teller.h"

#include "chaos/operations.h"

#include <string.h>

enum {
    RECONNECT_PAUSE_MS = 20,
    LONGEST_PAUSE_MS = 6
};

void teller_report(struct teller *teller, enum violation violation, const char *detail)
{
    teller->board->violations[violation]++;
    fprintf(stderr, "teller %u: VIOLATION: %s\n", teller->id, detail);
}

/* In a COPY or a pipeline, libpq gives the server's FATAL before it has seen the link close. */
static bool is_connection_error(const struct reply *reply)
{
    return reply->connection_bad || strncmp(reply->sqlstate, "08", 2) == 0 ||
           strcmp(reply->sqlstate, "57P01") == 0;
}

bool teller_check(struct teller *teller, struct reply reply)
{
    if (reply.ok || teller->failed)
        return reply.ok;
    teller->failed = true;
    teller->board->errors++;
    fprintf(stderr, "teller %u: error [%s] %.*s\n", teller->id, reply.sqlstate,
            (int)strcspn(reply.message.text, "\n"), reply.message.text);
    if (!is_connection_error(&reply))
        teller_report(teller, strcmp(reply.sqlstate, "23505") == 0 ? DUPLICATE_KEY : WRONG_REPLY,
                      reply.message.text);
    teller->warnings++;
    teller->last_acknowledged = teller->last_durable;
    teller->era = 0;
    return false;
}

void teller_check_latest(struct teller *teller, unsigned long latest)
{
    if (latest < teller->last_acknowledged)
        teller_report(
            teller, latest < teller->last_durable ? MISSING_WRITE : UNWARNED_LOSS,
            text_of("read transfer %lu after %u", latest, teller->last_acknowledged).text);
}

bool teller_run(struct teller *teller, const char *sql)
{
    return teller_check(teller, client_query(teller->client, sql));
}

struct text teller_stamp(const struct teller *teller, const char *memo)
{
    const struct settings *settings = &teller->settings;
    return text_of("%u %s %s %s", settings->branch, settings->time_zone, settings->role, memo);
}

/* As a pool does: keep the session if a ROLLBACK works, or else start a new one. */
static void recover(struct teller *teller)
{
    if (!teller->must_reset && teller_run(teller, "ROLLBACK"))
        return;
    while (!client_reset(teller->client))
        sleep_ms(RECONNECT_PAUSE_MS);
    teller->must_reset = false;
    teller->settings_applied = false;
    teller->statements_prepared = false;
}

void teller_work(void *argument)
{
    struct teller *teller = argument;
    while (!teller->board->closing) {
        teller->failed = false;
        unsigned last_transfer = teller->last_transfer;
        operate(teller);
        if (teller->failed) {
            teller->board->errors_outside_transfers += teller->last_transfer == last_transfer;
            recover(teller);
        } else {
            teller->board->completed[teller->id]++;
        }
        /* So that faults find idle connections as well as busy ones. */
        if (dice_roll(&teller->dice, 4) == 0)
            sleep_ms(dice_roll(&teller->dice, LONGEST_PAUSE_MS));
        scoreboard_rest(teller->board, teller->id);
    }
}

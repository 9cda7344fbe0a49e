#include "live/outage/ways.h"

#include <stdlib.h>
#include <string.h>

const struct way ways[WAY_COUNT] = {
    [STANDALONE] = {"standalone", "RETRY=exact", false, true},
    [TRANSACTION] = {"transaction", "RETRY=exact", true, false},
    [REPLAYED] = {"replayed", "RETRY=exact TRANSACTIONS=replay", true, true},
};

struct scene way_open(const struct way *way, struct server *server)
{
    set_policy(way->policy);
    struct scene scene = scene_open(server);
    assert_runs(scene.client, "SELECT 1");
    return scene;
}

const char *way_begin(const struct way *way, struct client *client, const char *write)
{
    if (!way->is_explicit)
        return write;
    assert_runs(client, "BEGIN");
    assert_runs(client, write);
    return "COMMIT";
}

bool reply_is_unknown(const struct reply *reply)
{
    return strcmp(reply->sqlstate, "08007") == 0;
}

static bool reply_is_true(const struct reply *reply, long effects)
{
    return reply_is_unknown(reply) ? effects <= 1 : effects == reply->ok;
}

void check_verdict(const char *file, int line, const struct way *way, enum verdict verdict,
                   struct reply reply, long effects)
{
    if (!reply_is_true(&reply, effects) ||
        (verdict != ANY_TRUE && reply_is_unknown(&reply) != (verdict == UNKNOWN)))
        fail_at(file, line, "applied %ld times, and the program got %s, SQLSTATE \"%s\"\n%s",
                effects, PQresStatus(reply.status), reply.sqlstate, reply.message.text);
    if (verdict == COMMITTED || (verdict == NOT_COMMITTED && way->runs_again))
        check_reply(file, line, reply, NULL);
    else if (verdict != ANY_TRUE || !reply.ok)
        check_loss(file, line, reply);
    assert_logged("reason=outcome_unknown", reply_is_unknown(&reply));
}

long count_rows(const struct server *server, const char *from)
{
    return strtol(server_query(server, text_of("SELECT count(*) FROM %s", from).text).text, NULL,
                  10);
}

struct text open_transaction_id(const struct server *server)
{
    return server_query(server, "SELECT backend_xid FROM pg_stat_activity WHERE client_port > 0"
                                " AND backend_xid IS NOT NULL");
}

void assert_id_is_logged(struct text transaction_id)
{
    assert_string_not_equal(transaction_id.text, "");
    assert_int_not_equal(log_count(text_of("=%s", transaction_id.text).text), 0);
}

/* What each policy costs a healthy connection, in round trips. */
#include "live/outage/trips.h"
#include "support/newer.h"

#include <limits.h>
#include <string.h>

enum protocol {
    SIMPLE,
    EXTENDED,
    PREPARED,
};

static const struct {
    const char *name;
    const char *statements[5];
    unsigned extra; /* under exact */
} works[] = {
    {"read", {"SELECT v FROM t"}, 0},
    {"read_with_stable_functions", {"SELECT count(*), now(), lower('A'), total() FROM t"}, 0},
    {"setting", {"SET work_mem = '2MB'"}, 0},
    {"reading_transaction", {"BEGIN", "SELECT v FROM t", "COMMIT"}, 0},
    {"write", {"INSERT INTO t VALUES (1)"}, 1},
    {"write_in_a_function", {"SELECT add()"}, 1},
    {"writing_transaction", {"BEGIN", "INSERT INTO t VALUES (1)", "DELETE FROM t", "COMMIT"}, 1},
    {"rolled_back_transaction", {"BEGIN", "INSERT INTO t VALUES (1)", "ROLLBACK"}, 0},
};

static struct reply run(struct client *client, enum protocol protocol, const char *sql)
{
    return protocol == SIMPLE     ? client_query(client, sql)
           : protocol == EXTENDED ? client_query_with(client, sql, NULL)
                                  : client_execute(client, sql, NULL);
}

/* The first try also pays for the look-ups that are cached, and a busy machine may add to any. */
static void assert_costs(const char *policy, const char *const *statements, unsigned extra)
{
    set_policy(text_of("PING_AFTER=off %s", policy).text);
    struct scene scene = scene_open(server_shared());
    server_query(scene.server,
                 "CREATE FUNCTION total() RETURNS bigint STABLE LANGUAGE sql"
                 "  AS 'SELECT sum(v) FROM t';"
                 "CREATE FUNCTION add() RETURNS void LANGUAGE sql AS 'INSERT INTO t VALUES (1)'");
    unsigned count = 0;
    for (; statements[count]; count++)
        assert_ok(client_prepare(scene.client, statements[count], statements[count]));
    struct trips *trips = trips_watch(scene.proxy);
    for (enum protocol protocol = SIMPLE; protocol <= PREPARED; protocol++) {
        unsigned taken = UINT_MAX;
        for (int try = 0; try < 5 && taken > count + extra; try++) {
            for (unsigned i = 0; i < count; i++)
                assert_ok(run(scene.client, protocol, statements[i]));
            taken = trips_take(trips);
        }
        assert_in_range(taken, count, count + extra);
    }
}

TEST_ROWS(exact_adds_at_most_one_trip_and_only_to_a_write, BOTH_FACES, works)
{
    require_libpq(14);
    assert_costs("RETRY=exact TRANSACTIONS=replay", row->statements, row->extra);
}

TEST(replay_and_conflict_retries_add_no_trip, BOTH_FACES)
{
    assert_costs("TRANSACTIONS=replay CONFLICT_RETRIES=3",
                 ARGUMENTS("SELECT add()", "BEGIN", "DELETE FROM t", "COMMIT"), 0);
}

TEST_ROWS(default_policy_adds_no_trip, ALL_FACES, works)
{
    assert_costs("", row->statements, 0);
}

TEST_ROWS(exact_adds_at_most_one_trip_to_a_pipelines_batch, PIPELINED, works)
{
    /* A pipeline does not wait to look a function up, so it takes the call for a write. */
    assert_costs("RETRY=exact TRANSACTIONS=replay", row->statements,
                 row->extra || strstr(row->statements[0], "total()"));
}

TEST(listing_after_a_heal_prepares_many_statements_in_a_trip, BOTH_FACES)
{
    require_libpq(14);
    struct scene scene = scene_after("PING_AFTER=off", "PREPARE by_sql AS TABLE t");
    for (int i = 0; i < 100; i++)
        assert_ok(client_prepare(scene.client, text_of("p%d", i).text, "SELECT $1 + v FROM t"));
    scene_terminate(scene);
    assert_runs(scene.client, "SELECT 1");
    struct trips *trips = trips_watch(scene.proxy);
    assert_yields(scene.client, "SELECT count(*) FROM pg_prepared_statements", "101");
    assert_in_range(trips_take(trips), 2, 10);
}

/* Memory does not grow with the number of statements, nor by a copy of a huge one. */
#include "support/case.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    SLACK = 32 << 10, /* libpq's buffers may grow once */
    HUGE_SIZE = 100 << 20,
};

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static const struct habit {
    const char *name;
    const char *before;
    const char *statements; /* each "#" becomes a digit of the round's number */
    unsigned in_one_string;
    unsigned rounds;
} habits[] = {
    {"million_sets", "", "SET a.b=######;", 250, 4000},
    {"sets_in_one_transaction", "BEGIN", "SET a.b=######;", 100, 200},
    {"savepoints", "BEGIN", "SAVEPOINT s######; SET a.b=######; RELEASE s######;", 50, 200},
    {"prepared_statements", "", "PREPARE p###### AS SELECT 1; DEALLOCATE p######;", 1, 2000},
    {"distinct_reads", "", "SELECT abs(######) AS c######;", 1, 2000},
    {"settings_read_back", "", "SELECT set_config('a.b', abs(######)::text, false);", 1, 2000},
};

static void run_round(struct client *client, const struct habit *habit, unsigned round)
{
    struct text one = text_of("%s", habit->statements);
    for (char *digits; (digits = strchr(one.text, '#'));)
        memcpy(digits, text_of("%06u", round).text, 6);
    struct text sql = {""};
    for (size_t i = 0, length = strlen(one.text); i < habit->in_one_string; i++) {
        REQUIRE((i + 1) * length < sizeof sql.text);
        memcpy(sql.text + i * length, one.text, length);
    }
    assert_runs(client, sql.text);
}

TEST_ROWS(memory_does_not_grow_with_the_number_of_statements, BOTH_FACES, habits)
{
    struct client *client = client_connect("%s", server_shared()->conninfo);
    assert_script(client, row->before);
    run_round(client, row, 0);
    size_t after_one = heap_in_use();
    for (unsigned round = 1; round < row->rounds; round++)
        run_round(client, row, round);
    assert_in_range(heap_in_use(), 0, after_one + SLACK);

    assert_runs(client, "COMMIT");
    server_terminate(server_shared());
    assert_runs(client, "SELECT 1");
}

TEST(memory_does_not_grow_with_heals_or_connections, BOTH_FACES)
{
    set_policy("LOG=off");
    struct client *client = client_connect("%s", server_shared()->conninfo);
    size_t warm = 0;
    for (int round = 0; round < 60; round++) {
        if (round == 10)
            warm = heap_in_use();
        PGconn *passing = PQconnectdb(server_shared()->conninfo);
        PQclear(PQexec(passing, "SET a.b = 1; PREPARE p AS SELECT abs(1)"));
        PQfinish(passing);
        assert_runs(client, "SET a.b = 1");
        server_terminate(server_shared());
    }
    assert_in_range(heap_in_use(), 0, warm + SLACK / 4);
}

static const struct place {
    const char *name;
    bool is_parameter;
} places[] = {{"in_the_text", false}, {"in_a_parameter", true}};

/* Returns the peak of resident memory, in KB. */
static struct text send_huge_read(const void *row)
{
    static const char head[] = "SELECT 7 /*";
    const struct place *place = row;
    struct client *client = client_connect("%s", server_shared()->conninfo);
    char *huge = memset(allocate_for_good(HUGE_SIZE + 1), '-', HUGE_SIZE);
    memcpy(huge, head, sizeof head - 1);
    huge[HUGE_SIZE - 2] = '*';
    huge[HUGE_SIZE - 1] = '/';
    assert_rows(place->is_parameter
                    ? client_query_with(client, "SELECT 7 WHERE $1 <> ''", PARAMETERS(huge))
                    : client_query(client, huge),
                "7");
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return text_of("%ld", usage.ru_maxrss);
}

TEST_ROWS(huge_statement_is_not_copied, BOTH_FACES, places)
{
    server_shared();
    long without = strtol(story_unprotected(send_huge_read, row).text, NULL, 10);
    long with = strtol(story_in_child(send_huge_read, row).text, NULL, 10);
    assert_in_range(with, HUGE_SIZE >> 10, without + (HUGE_SIZE >> 10) / 4);
}

TEST(statement_too_large_to_keep_is_reported_when_it_is_lost, ASYNC)
{
    enum {
        SIZE = 17 << 20
    };
    struct scene scene = scene_after("", "SELECT 1");
    const char *value = memset(allocate_for_good(SIZE + 1), 'x', SIZE);
    proxy_lose_reply(scene.proxy, MARK);
    assert_loss(client_query_with(scene.client, "SELECT length($1) " MARK, PARAMETERS(value)));
    assert_logged("reason=statement_too_large", 1);
    assert_runs(scene.client, "SELECT 1");
}

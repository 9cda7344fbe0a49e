/* Each allocation that pgheal makes fails in turn. That may end healing, and harms nothing. */
#include "support/newer.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

/* Counts down to the allocation that fails. */
static _Thread_local unsigned countdown;

static bool must_fail(void *caller)
{
    Dl_info object;
    if (countdown == 0 || !dladdr(caller, &object) || !strstr(object.dli_fname, "libpgheal") ||
        --countdown > 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define UNLESS_FAILING(allocation) (must_fail(__builtin_return_address(0)) ? NULL : (allocation))

void *malloc(size_t size)
{
    return UNLESS_FAILING(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return UNLESS_FAILING(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    return UNLESS_FAILING(__libc_realloc(block, size));
}

char *strdup(const char *text)
{
    return UNLESS_FAILING(strndup(text, strlen(text)));
}

#define ADD_TENANT "INSERT INTO t VALUES (current_setting('app.tenant')::int) RETURNING v"

/* After a failed allocation the connection may be gone for good. */
static void lose_reply_if_sent(struct scene scene, const char *text)
{
    proxy_arm(scene.proxy,
              (struct fault){.effect = CUT_WHEN_ANSWERED, .text = text, .may_miss = true});
}

static void heal_a_session(struct scene scene)
{
    struct client *client = scene.client;
    assert_script(client,
                  "BEGIN; SET app.tenant = 1; SAVEPOINT s; SET app.tenant = 2\n"
                  "ROLLBACK TO s; SELECT set_config('app.other', abs(3)::text, false); COMMIT");
    assert_ok(client_prepare(client, "add", ADD_TENANT));
    assert_rows(client_execute(client, "add", NULL), "1");
    assert_connections(scene.proxy, 1);

    proxy_cut(scene.proxy);
    bool is_added = assert_rows_or_loss(client_execute(client, "add", NULL), "1");
    lose_reply_if_sent(scene, MARK);
    bool is_read =
        assert_rows_or_loss(client_query(client, "SELECT current_setting('app.other') " MARK), "3");
    assert_true(countdown == 0 || (is_added && is_read));
    assert_table(scene.server, is_added ? "1,1" : "1");
}

static void keep_a_lock(struct scene scene)
{
    assert_runs(scene.client, "DO $$BEGIN PERFORM pg_advisory_lock(pg_backend_pid()); END$$");
    proxy_cut(scene.proxy);
    assert_lost(scene.client, "INSERT INTO t VALUES (1)");
    assert_table(scene.server, "");
}

static void lose_a_transaction(struct scene scene)
{
    assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (1)");
    proxy_cut(scene.proxy);
    assert_lost(scene.client, "INSERT INTO t VALUES (2)");
    assert_lost(scene.client, "INSERT INTO t VALUES (3)");
    assert_table(scene.server, "");
}

static int note_event(PGEventId id, void *details, void *unused)
{
    (void)id, (void)details, (void)unused;
    return 1;
}

static void reset_a_session(struct scene scene)
{
    struct client *client = scene.client;
    PQregisterEventProc(client->conn, note_event, "note", NULL);
    PGcancel *cancel = PQgetCancel(client->conn);
    bool is_protected = countdown > 0;
    assert_runs(client, "SET app.tenant = 1");
    /* A connection that pgheal could not take up is reset by libpq alone. */
    if (client_reset(client) && is_protected)
        assert_rows(client_query(client, ADD_TENANT), "1");
    if (!client_reset(client))
        assert_true(client_reset(client));
    assert_yields(client, "SELECT 1", "1");
    PQfreeCancel(cancel);
}

static void run_a_pipeline(struct scene scene)
{
    struct client *client = scene.client;
    assert_true(PQenterPipelineMode(client->conn));
    assert_true(PQsendPrepare(client->conn, "set",
                              "SELECT set_config('app.tenant', $1 || '', false)", 0, NULL));
    assert_true(PQsendQueryPrepared(client->conn, "set", 1, PARAMETERS("1"), NULL, NULL, 0));
    assert_true(PQpipelineSync(client->conn));
    assert_ok(client_collect(client, 1));
    assert_rows(client_collect(client, 1), "1");
    assert_int_equal(client_collect(client, 1).status, RESULT_PIPELINE_SYNC);
    assert_true(PQexitPipelineMode(client->conn));
    proxy_cut(scene.proxy);
    assert_rows_or_loss(client_query(client, ADD_TENANT), "1");
}

static void write_exactly_once(struct scene scene)
{
    assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (1)");
    proxy_cut(scene.proxy);
    bool is_replayed =
        assert_rows_or_loss(client_query(scene.client, "INSERT INTO t VALUES (2)"), "");
    lose_reply_if_sent(scene, "COMMIT");
    bool is_committed = assert_rows_or_loss(client_query(scene.client, "COMMIT"), "");
    assert_true(is_committed || countdown == 0);
    if (is_committed || !is_replayed)
        assert_table(scene.server, is_committed ? "1,2" : "");
}

static const struct story {
    const char *name;
    void (*act)(struct scene);
    const char *policy;
    int least_libpq;
} stories[] = {
    {"session", heal_a_session, "", 12},
    {"lock", keep_a_lock, "", 12},
    {"transaction", lose_a_transaction, "", 12},
    {"reset", reset_a_session, "", 12},
    {"pipeline", run_a_pipeline, "", 14},
    {"exact_and_replay", write_exactly_once, "RETRY=exact TRANSACTIONS=replay", 12},
};

static unsigned victim;

/* Returns how many allocations it was short of the victim. */
static struct text tell(const void *row)
{
    countdown = victim;
    struct scene scene = scene_open(server_shared());
    ((const struct story *)row)->act(scene);
    client_finish(scene.client);
    return text_of("%u", countdown);
}

TEST_ROWS(failed_allocation_harms_nothing, BOTH_FACES, stories)
{
    require_libpq(row->least_libpq);
    set_policy(row->policy);
    struct observer observer = observer_open(server_shared());
    do {
        print_message("failing allocation %u\n", ++victim);
        observer_query(observer, "DELETE FROM t");
    } while (strcmp(story_in_child(tell, row).text, "0") == 0);
    assert_true(victim > 3);
}

/* Each allocation that pgheal makes fails in turn. That may end healing, and harms nothing. */
#include "support/case.h"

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
    proxy_lose_reply(scene.proxy, MARK);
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

static const struct story {
    const char *name;
    void (*act)(struct scene);
} stories[] = {
    {"session", heal_a_session},
    {"lock", keep_a_lock},
    {"transaction", lose_a_transaction},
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
    struct observer observer = observer_open(server_shared());
    do {
        print_message("failing allocation %u\n", ++victim);
        observer_query(observer, "DELETE FROM t");
    } while (strcmp(story_in_child(tell, row).text, "0") == 0);
    assert_true(victim > 3);
}

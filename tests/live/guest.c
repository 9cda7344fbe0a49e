/* pgheal takes little of the program's stack, and none of its descriptors while all is well. */
#include "support/case.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

static int lowest_free_descriptor(void)
{
    int number = open("/dev/null", O_RDONLY | O_CLOEXEC);
    close(number);
    return number;
}

static void limit_descriptors(rlim_t limit)
{
    struct rlimit limits;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &limits) == 0);
    if (limits.rlim_max < limit)
        case_skip("what needs a higher limit on descriptors");
    limits.rlim_cur = limit;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &limits) == 0);
}

TEST(healthy_connection_takes_one_descriptor, BLOCKING)
{
    struct server *server = server_shared();
    int first = lowest_free_descriptor();
    struct client *client = client_connect("%s", server->conninfo);
    assert_int_equal(PQsocket(client->conn), first);
    assert_runs(client, "SELECT 1");
    assert_true(client_reset(client));
    assert_int_equal(PQsocket(client->conn), first);
    assert_int_equal(lowest_free_descriptor(), first + 1);
}

TEST(heal_leaves_the_numbers_that_select_can_use, BLOCKING)
{
    limit_descriptors(4UL * FD_SETSIZE);
    struct server *server = server_shared();
    struct client *client = client_connect("%s", server->conninfo);
    int number = PQsocket(client->conn);
    assert_runs(client, "SELECT 1");
    server_terminate(server);
    assert_runs(client, "SELECT 1");
    assert_int_equal(PQsocket(client->conn), number);
    assert_int_equal(lowest_free_descriptor(), number + 1);
}

TEST(heal_is_refused_where_descriptors_are_scarce, BLOCKING)
{
    struct server *server = server_shared();
    struct client *client = client_connect("%s", server->conninfo);
    assert_runs(client, "SELECT 1");
    server_terminate(server);
    limit_descriptors(64);
    assert_true(PQsocket(client->conn) >= 0);
    while (open("/dev/null", O_RDONLY | O_CLOEXEC) < 56)
        continue;
    assert_lost(client, "SELECT 1");
    assert_logged("reason=limit_reached", 1);
}

enum {
    STACK_SIZE = 1 << 20,
    PAINT = 0xa5,
};

static void *run_statements(void *conn)
{
    static const char *const statements[] = {
        "DO $$BEGIN EXECUTE 'SELECT 1'; END$$",
        "SELECT set_config('app.x', 'a' || 'b', false)",
        "INSERT INTO t VALUES (1) RETURNING v",
    };
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        PQclear(PQexec(conn, statements[i]));
    return NULL;
}

/* Returns the bytes of a thread's stack that the statements touched. */
static struct text measure_stack(const void *unused)
{
    (void)unused;
    struct client *client = client_connect("%s", server_shared()->conninfo);
    unsigned char *stack = aligned_alloc(4096, STACK_SIZE);
    memset(stack, PAINT, STACK_SIZE);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    REQUIRE(pthread_create(&thread, &attributes, run_statements, client->conn) == 0);
    pthread_join(thread, NULL);
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    free(stack);
    return text_of("%zu", STACK_SIZE - untouched);
}

TEST(statements_take_under_eight_kilobytes_more_of_the_stack, BLOCKING)
{
    set_policy("RETRY=exact TRANSACTIONS=replay");
    long bare = strtol(story_unprotected(measure_stack, NULL).text, NULL, 10);
    assert_in_range(strtol(measure_stack(NULL).text, NULL, 10), 0, bare + 8192);
}

/* A loss that pgheal must report raises the error that the program already knows how to handle. */
#include "drivers/driver.h"

#include <stdlib.h>
#include <string.h>

/* Those that read results themselves choose the error by the libpq call in which the loss shows. */
static const struct {
    const char *name;
} drivers[] = {{"psql"},      {"psycopg2"}, {"psycopg2_epoll"}, {"psycopg"},
               {"psycopg_c"}, {"php_pdo"},  {"ruby_pg"},        {"psqlodbc"}};

/* All that the program prints for one statement, and its exit status. The caller frees it. */
static char *complaint(const struct driver *driver, struct proxy *proxy, const char *sql,
                       bool preloaded)
{
    driver_prepare(driver);
    set_policy("LOG=off");
    struct text script = text_of("echo \"$2\" | %s; echo \"status $?\"", driver->command);
    struct text port = text_of("%d", proxy_port(proxy));
    return output_of(ARGUMENTS("sh", "-c", script.text, "sh", port.text, sql), preloaded);
}

static void assert_same_complaint(const char *name, struct proxy *proxy, const char *sql)
{
    char *without = complaint(driver_named(name), proxy, sql, false);
    char *with = complaint(driver_named(name), proxy, sql, true);
    assert_string_equal(with, without);
    if (!strstr(with, "connection"))
        FAIL("no loss was reported:\n%s", with);
    free(with);
    free(without);
}

TEST_ROWS(terminated_write_fails_as_without_pgheal, BLOCKING, drivers)
{
    struct server *server = server_shared();
    assert_same_complaint(row->name, proxy_start(server->port),
                          "INSERT INTO t SELECT pg_terminate_backend(pg_backend_pid())::int"
                          " FROM generate_series(1, 2)");
    assert_table(server, "");
}

TEST_ROWS(write_on_a_cut_link_fails_as_without_pgheal, BLOCKING, drivers)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    proxy_arm(proxy,
              (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'C', .text = "INSERT", .times = 2});
    assert_same_complaint(row->name, proxy, "INSERT INTO t VALUES (1)");
    assert_int_equal(proxy_counts(proxy).faults, 2);
}

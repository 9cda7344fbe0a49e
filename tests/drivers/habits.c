/* What some drivers do with a connection besides sending statements. */
#include "drivers/driver.h"

/* ActiveRecord points the socket's number at /dev/null in a child, and then closes the handle. */
TEST(child_that_discards_the_connection_spares_its_parent, BLOCKING)
{
    struct session session =
        session_start_as_tenant(driver_named("active_record"), server_shared());
    for (unsigned heals = 0; heals < 2; heals++) {
        assert_reply(session, "BEGIN", "ok");
        assert_reply(session, INSERT_TENANT, "ok");
        assert_reply(session, "fork", "ok");
        assert_reply(session, "COMMIT", "ok");
        assert_connections(session.proxy, heals + 1);
        session_terminate(session);
    }
    assert_table(session.server, "7,7,7");
}

/* These print each notice as a row. Ruby aborts if its hook runs inside PQconsumeInput. */
static const struct {
    const char *name;
} listening[] = {{"psycopg"}, {"psycopg_c"}, {"ruby_pg"}};

TEST_ROWS(notice_hook_hears_the_program_and_not_the_loss, BLOCKING, listening)
{
    struct session session = session_start(driver_named(row->name), server_shared());
    assert_reply(session, "DROP TABLE IF EXISTS a", "table \"a\" does not exist, skipping ok");
    session_terminate(session);
    assert_reply(session, "DROP TABLE IF EXISTS b", "table \"b\" does not exist, skipping ok");
    assert_int_equal(dialogue_finish(session.program), 0);
    assert_connections(session.proxy, 2);
}

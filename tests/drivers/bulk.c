/* psycopg's executemany, which is a pipeline, and its COPY. */
#include "drivers/driver.h"

#define BULK(implementation)                                                                       \
    " tests/drivers/programs/bulk.py " implementation " \"host=127.0.0.1 user=postgres port=$1\""

static const struct driver drivers[] = {
    {"psycopg", "/usr/bin/python3" BULK("python"), .needs = NULL},
    {"psycopg_c", "\"$PSYCOPG_C_PYTHON\"" BULK("c"), .needs = "PSYCOPG_C_PYTHON"},
};

TEST_ROWS(bulk_operations_heal_before_they_start, BLOCKING, drivers)
{
    struct session session = session_start(row, server_shared());
    assert_reply(session, "executemany", "ok");
    session_terminate(session);
    assert_reply(session, "executemany", "ok");
    session_terminate(session);
    assert_reply(session, "copy_in", "ok");
    session_terminate(session);
    assert_reply(session, "copy_out", "1,1,1,2,2,2,3,3,3 ok");
    assert_connections(session.proxy, 4);
}

TEST_ROWS(loss_inside_executemany_is_reported_and_not_doubled, BLOCKING, drivers)
{
    struct session session = session_start(row, server_shared());
    /* Or the fault could strike the answer to pgheal's first question, which leads the pipeline. */
    assert_reply(session, "copy_in", "ok");
    proxy_arm(session.proxy,
              (struct fault){TO_CLIENT, CUT_BEFORE, .type = 'Z', .after_request = "INSERT"});
    assert_reply(session, "executemany", "error");
    dialogue_finish(session.program);
    assert_table(session.server, "1,1,2,2,3,3");
}

TEST_ROWS(loss_inside_copy_is_reported_and_leaves_nothing, BLOCKING, drivers)
{
    struct session session = session_start(row, server_shared());
    proxy_arm(session.proxy, (struct fault){TO_SERVER, CUT_AFTER, .type = 'd'});
    assert_reply(session, "copy_in", "error");
    dialogue_finish(session.program);
    assert_sends(session.proxy, "COPY t", 1);
    assert_table(session.server, "");
}

/* What some drivers do with a connection besides sending statements. */
#include "drivers/driver.h"

#include <stdlib.h>
#include <string.h>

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

static const struct {
    const char *name;
    const char *sequence;
    bool in_transaction;
} last_ids[] = {{"lastval", "", false}, {"currval_after_an_unread_draw", "u_id_seq", true}};

/* Returns how many messages went in the fault's direction. */
static unsigned add_row(struct session session, const __typeof__(last_ids[0]) *row,
                        struct fault fault, bool is_cut)
{
    static unsigned number;
    if (row->in_transaction) {
        assert_reply(session, "BEGIN", "ok");
        session_send(session, "add first");
        assert_non_null(strstr(session_reply(session).text, " ok"));
        assert_reply(session, "INSERT INTO u DEFAULT VALUES", "ok");
    }
    unsigned before = proxy_counts(session.proxy).messages[fault.direction];
    if (is_cut)
        proxy_arm(session.proxy, fault);
    session_send(session, text_of("add %u %s", ++number, row->sequence).text);
    struct text reply = session_reply(session);
    unsigned messages = proxy_counts(session.proxy).messages[fault.direction] - before;
    if (row->in_transaction)
        assert_reply(session, "COMMIT", "ok");
    assert_server(session.server,
                  text_of("SELECT id || ' ok' FROM u WHERE who = '%u'", number).text, reply.text);
    return messages;
}

TEST_ROWS(last_insert_id_names_its_row_at_any_cut, BLOCKING, last_ids)
{
    if (PQlibVersion() < 140000)
        case_skip("no pipeline mode");
    set_policy("RETRY=exact TRANSACTIONS=replay PING_AFTER=off");
    server_query(server_shared(),
                 "CREATE TABLE u (id serial, who text, at timestamptz DEFAULT now())");
    struct session session = session_start(driver_named("php_pdo"), server_shared());
    add_row(session, row, (struct fault){0}, false);
    for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
        struct fault fault = {direction, .effect = CUT_BEFORE};
        /* All the replays would take seconds. */
        unsigned step = row->in_transaction && !getenv("DRIVERS_LONG") ? 4 : 1;
        for (unsigned count = add_row(session, row, fault, false); fault.skip < count;
             fault.skip += step)
            add_row(session, row, fault, true);
    }
    assert_logged("event=refused", 0);
}

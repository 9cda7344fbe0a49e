/* Only an error tells that a heal has lost currval, so no handler may hide it. */
#include "support/case.h"
#include "support/routine.h"

#define CATCHING(condition, body)                                                                  \
    ROUTINE("catcher()", "bigint", body "; EXCEPTION WHEN " condition " THEN RETURN NULL")
#define ON_INSERT(function)                                                                        \
    "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION " function
#define READER ROUTINE("reader()", "bigint", "RETURN currval('s')")
#define DRAW "SELECT nextval('s')"

/* clang-format off */
static const struct handler {
    const char *name;
    const char *schema;
    const char *culprit; /* NULL if the session heals */
} handlers[] = {
    {"own_call", CATCHING("OTHERS", "RETURN currval('s')"), "catcher"},
    {"by_name", CATCHING("object_not_in_prerequisite_state", "RETURN lastval()"), "catcher"},
    {"by_code", CATCHING("division_by_zero OR SQLSTATE '55000'", "RETURN lastval()"), "catcher"},
    {"dynamic", CATCHING("OTHERS", "EXECUTE 'SELECT lastval()'"), "catcher"},
    {"callee", READER CATCHING("OTHERS", "RETURN reader()"), "reader"},
    {"default", "ALTER TABLE t ALTER v SET DEFAULT currval('s');"
     CATCHING("OTHERS", "INSERT INTO t DEFAULT VALUES"), "t"},
    {"trigger", ROUTINE("fill()", "trigger", "NEW.v := lastval(); RETURN NEW") ON_INSERT("fill();")
     CATCHING("OTHERS", "INSERT INTO t DEFAULT VALUES"), "fill"},
    {"raised_again", ROUTINE("f()", "bigint", "RETURN lastval(); EXCEPTION WHEN OTHERS THEN RAISE"),
     NULL},
    {"other_error", CATCHING("unique_violation /* not the others */", "RETURN currval('s')"), NULL},
    {"unrelated", READER CATCHING("OTHERS", "PERFORM pg_advisory_lock(1); RETURN nextval('s')"),
     NULL},
};
/* clang-format on */

TEST_ROWS(session_that_drew_is_not_healed_near_a_handler, BLOCKING, handlers)
{
    server_query(server_shared(), "CREATE SEQUENCE s");
    server_query(server_shared(), row->schema);
    struct scene scene = scene_after("", "TABLE t");
    assert_heals(scene);
    assert_runs(scene.client, DRAW);
    if (row->culprit) {
        assert_refused(scene, "sequence_state", row->culprit);
    } else {
        assert_heals(scene);
        assert_lost(scene.client, "SELECT lastval()");
    }
}

TEST(write_after_a_loss_stores_no_null_for_the_number, ALL_FACES)
{
    server_query(server_shared(), "CREATE SEQUENCE s;" CATCHING("OTHERS", "RETURN currval('s')"));
    struct scene scene = scene_after("", DRAW);
    scene_terminate(scene);
    assert_lost(scene.client, "INSERT INTO t VALUES (catcher())");
    assert_string_equal(server_query(scene.server, "SELECT count(*) FROM t").text, "0");
}

TEST(error_that_a_handler_raises_again_is_reported_as_the_loss, ALL_FACES)
{
    server_query(server_shared(),
                 "CREATE SEQUENCE s;" ROUTINE(
                     "f()", "bigint", "RETURN lastval(); EXCEPTION WHEN OTHERS THEN RAISE"));
    struct scene scene = scene_after("", DRAW);
    assert_heals(scene);
    assert_lost(scene.client, "SELECT f()");
    assert_logged("reason=sequence_state", 1);
}

TEST(draw_through_a_view_counts, ALL_FACES)
{
    server_query(server_shared(), "CREATE SEQUENCE s; CREATE VIEW next AS " DRAW);
    struct scene scene = scene_after("", "TABLE next");
    assert_heals(scene);
    assert_lost(scene.client, "SELECT currval('s')");
    assert_true(client_reset(scene.client));
    assert_heals(scene);
    assert_error(client_query(scene.client, "SELECT currval('s')"), "55000");

    server_query(scene.server, CATCHING("OTHERS", "RETURN currval('s')"));
    assert_script(scene.client, "TABLE next\nDISCARD ALL");
    assert_heals(scene);
    assert_runs(scene.client, "TABLE next");
    scene_terminate(scene);
    assert_lost(scene.client, "SELECT catcher()");
    assert_logged("object=catcher", 1);
}

TEST(operator_can_vouch_for_a_handler, BLOCKING)
{
    server_query(server_shared(),
                 "CREATE SEQUENCE s;" READER CATCHING("OTHERS", "RETURN reader()"));
    assert_heals(scene_after("STATELESS=catcher", DRAW));
}

/* After a restore, the session has the role that it had, and its settings take effect. */
#include "support/case.h"

#include <stdlib.h>

/* Roles outlast a case, so each makes them anew. */
static struct scene log_in_as_clerk(const char *script)
{
    server_query(server_shared(),
                 "DROP ROLE IF EXISTS clerk, chief, passing; CREATE ROLE chief SUPERUSER;"
                 "CREATE ROLE passing; CREATE ROLE clerk LOGIN IN ROLE chief, tenant, passing");
    struct scene scene = {server_shared(), proxy_start(server_shared()->port), NULL};
    scene.client = client_connect("%s user=clerk", proxy_conninfo(scene.proxy));
    assert_script(scene.client, script);
    return scene;
}

#define SET_CONFLICT "SET plpgsql.variable_conflict = use_column"
#define CONFLICT "DO 'BEGIN END'; SHOW plpgsql.variable_conflict"

static const struct change {
    const char *name;
    const char *script;
    const char *then; /* by another session */
    const char *probe;
    const char *rows; /* NULL if the heal is refused */
    int since;        /* the server's version */
} changes[] = {
    {"default_role", "SELECT 1", "ALTER ROLE clerk SET role = tenant", "SELECT 1", NULL, 0},
    {"default_of_another_role", "SELECT 1", "ALTER ROLE chief SET role = tenant",
     "SELECT current_user", "clerk", 0},
    {"promoted_login", "SELECT 1", "ALTER ROLE clerk SUPERUSER", "SELECT 1", NULL, 0},
    {"demoted_role", "SET ROLE chief", "ALTER ROLE chief NOSUPERUSER", "SELECT 1", NULL, 0},
    {"read_only", "SELECT 1", "ALTER ROLE clerk SET default_transaction_read_only = on", "SELECT 1",
     NULL, 14},
    {"read_only_by_itself", "SET default_transaction_read_only = on", "",
     "SHOW transaction_read_only", "on", 0},
    {"application_name", "SELECT 1", "ALTER ROLE clerk SET application_name = other",
     "SHOW application_name", "", 0},
    {"library_setting", "SET ROLE chief\n" SET_CONFLICT, "", CONFLICT, "use_column", 0},
    {"library_setting_of_an_earlier_role", "SET ROLE chief\n" SET_CONFLICT "\nSET ROLE tenant", "",
     CONFLICT, "use_column", 0},
    {"library_setting_of_a_local_role", "BEGIN\nSET LOCAL ROLE chief\n" SET_CONFLICT "\nCOMMIT", "",
     "SELECT 1", NULL, 0},
    {"role_that_made_a_setting_is_left", "SET ROLE passing\nSET app.x = a\nRESET ROLE", "",
     "SELECT current_user, current_setting('app.x')", "clerk|a", 0},
    {"role_that_made_a_setting_is_gone", "SET ROLE passing\nSET app.x = a\nRESET ROLE",
     "DROP ROLE passing", "SELECT current_user, current_setting('app.x')", "clerk|a", 0},
};

TEST_ROWS(session_is_as_it_was_or_the_heal_is_refused, BLOCKING | PIPELINED, changes)
{
    if (server_shared()->version < row->since)
        case_skip("an older server does not report this parameter");
    struct scene scene = log_in_as_clerk(row->script);
    server_query(scene.server, row->then);
    scene_terminate(scene);
    if (row->rows) {
        assert_yields(scene.client, row->probe, row->rows);
    } else {
        assert_lost(scene.client, row->probe);
        assert_logged("reason=restore_failed", 1);
    }
}

TEST(role_of_a_lost_transaction_is_not_expected_back, ALL_FACES)
{
    struct scene scene =
        log_in_as_clerk("BEGIN\nSET LOCAL ROLE chief\nSET LOCAL application_name = passing");
    scene_terminate(scene);
    assert_runs(scene.client, "ROLLBACK");
    assert_yields(scene.client, "SELECT current_user, current_setting('application_name')",
                  "clerk|");
}

TEST(connections_own_role_outlives_a_doubt_about_the_login, ALL_FACES)
{
    setenv("PGOPTIONS", "-c role=tenant", 1);
    struct scene scene = scene_after(
        "", "SELECT set_config('session_authorization', 'postgres', false) WHERE false");
    scene_terminate(scene);
    assert_yields(scene.client, "SELECT current_user", "tenant");
}

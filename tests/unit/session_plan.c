/* A plan says what a request would do, and changes nothing by itself. */
#include "session/plan_build.h"
#include "unit/session/story.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static struct plan plan_of(struct session *session, struct request request)
{
    struct plan plan = {0};
    plan_build(&plan, session, NULL, &request);
    return plan;
}

static void outline_adds_up_a_string(void **state)
{
    (void)state;
    static const struct {
        const char *sql;
        unsigned statements;
        unsigned endings;
        enum block_change block;
        bool starts_late;
    } strings[] = {
        {" ; -- nothing", 0, 0, BLOCK_UNCHANGED, false},
        {"SELECT ';'", 1, 0, BLOCK_UNCHANGED, false},
        {"BEGIN; SELECT 1", 2, 0, BLOCK_OPENED, false},
        {"SELECT 1; BEGIN", 2, 0, BLOCK_OPENED, true},
        {"BEGIN; DELETE FROM t; END", 3, 1, BLOCK_CLOSED, false},
        {"COMMIT AND CHAIN", 1, 1, BLOCK_OPENED, false},
        {"ROLLBACK TO s; COMMIT; ABORT", 3, 2, BLOCK_CLOSED, false},
    };
    struct session session;
    story_begin(&session, "");
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
        print_message("%s\n", strings[i].sql);
        struct plan plan = plan_of(&session, (struct request){.sql = strings[i].sql});
        assert_int_equal(plan.outline.statements, strings[i].statements);
        assert_int_equal(plan.outline.endings, strings[i].endings);
        assert_int_equal(plan.outline.block, strings[i].block);
        assert_int_equal(plan.outline.starts_late, strings[i].starts_late);
        plan_free(&plan);
    }
    session_free(&session);
}

static void execution_counts_as_what_was_prepared(void **state)
{
    (void)state;
    static const struct request requests[] = {
        {.kind = REQUEST_EXECUTE, .name = "p"},
        {.sql = "EXECUTE P"},
        {.sql = "PREPARE q AS DELETE FROM t WHERE pg_try_advisory_lock(2); EXECUTE q"},
    };
    struct session session;
    story_begin(&session, "PREPARE p AS DELETE FROM t WHERE pg_try_advisory_lock(1)");
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        struct plan plan = plan_of(&session, requests[i]);
        assert_int_equal(plan.outline.last_kind, SQL_WRITE);
        assert_int_equal(plan.outline.acquires, SQL_STATE_LOCK);
        plan_free(&plan);
    }
    session_free(&session);
}

static void new_backend_must_first_get_each_statement_that_is_named(void **state)
{
    (void)state;
    static const struct request requests[] = {
        {.kind = REQUEST_EXECUTE, .name = "p"},
        {.kind = REQUEST_DESCRIBE, .name = "p"},
        {.kind = REQUEST_PREPARE, .name = "p", .sql = "SELECT 2"},
        {.sql = "PREPARE p AS SELECT 2"},
        {.sql = "EXPLAIN EXECUTE p"},
        {.sql = "DEALLOCATE p"},
        {.sql = "TABLE pg_prepared_statements"},
    };
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        struct session session;
        story_begin(&session, "PREPARE p AS SELECT 1");
        struct plan plan = plan_of(&session, requests[i]);
        assert_null(plan_first_absent(&plan, &session.prepared));
        session.prepared.backend++;
        assert_ptr_equal(plan_first_absent(&plan, &session.prepared),
                         prepared_find(&session.prepared, "p"));
        plan_free(&plan);
        session_free(&session);
    }
}

static void parameters_decide_what_set_config_does(void **state)
{
    (void)state;
    static const struct {
        const char *values[3];
        enum setting_form form;
    } calls[] = {
        {{"App.X", "a", "false"}, SETTING_VALUE},      {{"App.X", "a", "t"}, SETTING_NAMED},
        {{"App.X", "a", " no "}, SETTING_UNKNOWN},     {{"App.X", NULL, "off"}, SETTING_UNKNOWN},
        {{"App.X", "\xc3\xa9", "0"}, SETTING_UNKNOWN},
    };
    struct session session;
    story_begin(&session, "");
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        struct plan plan = plan_of(
            &session, (struct request){REQUEST_PARAMS, 3, .sql = "SELECT set_config($1, $2, $3)",
                                       .values = calls[i].values});
        unsigned settings = 0;
        PLAN_EACH(effect, &plan)
        {
            if (effect->kind != EFFECT_SETTING)
                continue;
            settings++;
            assert_string_equal(plan_string(&plan, effect->name), "app.x");
            assert_int_equal(effect->form, calls[i].form);
        }
        assert_int_equal(settings, 1);
        plan_free(&plan);
    }
    session_free(&session);
}

static void plan_that_is_not_applied_leaves_no_trace(void **state)
{
    (void)state;
    struct session session;
    story_begin(&session, "");
    struct plan plan = plan_of(
        &session,
        (struct request){
            .sql = "BEGIN; SET app.x = 1; PREPARE p AS SELECT 1; SELECT pg_advisory_lock(1)"});
    plan_free(&plan);
    assert_int_equal(session_transaction(&session), TRANSACTION_NONE);
    assert_null(table_find(&session.settings.committed, "app.x"));
    assert_null(prepared_find(&session.prepared, "p"));
    assert_int_equal(session_obstacle(&session, true, false), REASON_NONE);
    session_free(&session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outline_adds_up_a_string),
        cmocka_unit_test(execution_counts_as_what_was_prepared),
        cmocka_unit_test(new_backend_must_first_get_each_statement_that_is_named),
        cmocka_unit_test(parameters_decide_what_set_config_does),
        cmocka_unit_test(plan_that_is_not_applied_leaves_no_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a session remembers of the names that it mentioned and the routines that it called. */
#include "query/readback.h"
#include "query/volatility.h"
#include "session/plan_build.h"
#include "unit/session/story.h"
#include "unit/sql/example.h"

#include <pthread.h>
#include <stdlib.h>

static unsigned suspicion_of(struct session *session, enum sql_mention kind, const char *name)
{
    return names_obtain(&session->names, kind, name, "UTF8")->suspected & STATE_OF_SESSION;
}

static struct plan plan_of(struct session *session, const char *sql)
{
    struct plan plan = {0};
    plan_build(&plan, session, NULL, &(struct request){.sql = sql});
    return plan;
}

TEST(only_a_statement_that_ran_raises_suspicion)
{
    struct session session;
    story_begin(&session, "BEGIN\nINSERT INTO a TABLE b\nROLLBACK\nDELETE FROM c");
    struct plan plan = plan_of(&session, "TABLE d");
    assert_int_equal(suspicion_of(&session, SQL_MENTION_INSERTED, "a"), STATE_BEYOND_ROLLBACK);
    assert_int_equal(suspicion_of(&session, SQL_MENTION_NAME, "b"), STATE_OF_SESSION);
    assert_int_equal(suspicion_of(&session, SQL_MENTION_DELETED, "c"), STATE_OF_SESSION);
    assert_int_equal(suspicion_of(&session, SQL_MENTION_NAME, "d"), 0);
    story_tell(&session, "INSERT INTO a TABLE b");
    assert_int_equal(suspicion_of(&session, SQL_MENTION_INSERTED, "a"), STATE_OF_SESSION);
    plan_free(&plan);
    session_free(&session);
}

TEST(known_shape_is_not_read_again_and_means_the_same)
{
    struct session session;
    story_begin(&session, "UPDATE t SET v = 1");
    struct plan plan = plan_of(&session, "UPDATE t SET v = 234");
    assert_true(plan.skips_names && !plan.effect_kinds);
    assert_true(outline_is_single(&plan.outline, SQL_PLAIN_WRITE));
    assert_int_equal(plan.outline.kinds, KIND(SQL_WRITE));

    /* The names are dropped between the plan and its run. */
    story_tell(&session, "DISCARD ALL");
    assert_int_equal(suspicion_of(&session, SQL_MENTION_UPDATED, "t"), SQL_STATE_LIBRARY);
    session_apply(&session, &plan, 1, false);
    assert_int_equal(suspicion_of(&session, SQL_MENTION_UPDATED, "t"), STATE_OF_SESSION);
    plan_free(&plan);
    session_free(&session);
}

TEST(literal_that_tells_what_a_statement_does_is_always_read)
{
    struct session session;
    story_begin(&session, "SELECT set_config('transaction_read_only', 'on', true) FROM t\n"
                          "SELECT set_config('a.b', 'on', true) FROM t\n"
                          "DO 'BEGIN DELETE FROM a; END'\nDO 'BEGIN DELETE FROM b; END'\n"
                          "SELECT ts_stat('TABLE c')\nSELECT ts_stat('TABLE d')");
    assert_non_null(table_find(&session.settings.committed, "a.b"));
    assert_true(suspicion_of(&session, SQL_MENTION_DELETED, "b"));
    assert_true(suspicion_of(&session, SQL_MENTION_NAME, "d"));
    session_free(&session);
}

TEST(names_are_bounded_and_the_rest_stand_for_all)
{
    struct session session;
    story_begin(&session, "");
    for (int i = 0; i < 2 * NAMES_LIMIT; i++) {
        char sql[32];
        snprintf(sql, sizeof sql, "TABLE t%d", i);
        story_tell(&session, sql);
    }
    story_tell(&session, "DELETE FROM late");
    assert_in_range(session.names.table.count, NAMES_LIMIT, NAMES_LIMIT + 2);
    assert_true(suspicion_of(&session, SQL_MENTION_NAME, SQL_HOLE));
    assert_false(suspicion_of(&session, SQL_MENTION_DELETED, SQL_HOLE));
    session_free(&session);
}

static const struct profile *publish(const struct routine *like, const char *name,
                                     enum profile_fact kind, const char *fact)
{
    struct profile draft = {.encoding = "UTF8"};
    profile_add_fact(&draft.facts, (char)kind, fact);
    const struct profile *profile = profile_publish(like->database, name, &draft);
    profile_free_draft(&draft);
    return profile;
}

TEST(call_waits_for_its_profile_and_those_of_its_callees)
{
    struct session session;
    story_begin(&session, "SELECT count(*), now(), pg_sleep(0)");
    assert_false(readback_is_due(&session));
    story_tell(&session, "SELECT outer_one()");
    const struct routine *outer = table_find(&session.routines.names, "outer_one");
    struct plan plan = plan_of(&session, "SELECT outer_one()");
    assert_true(readback_is_due(&session));

    publish(outer, "outer_one", PROFILE_CALLEE, "inner_one");
    session_settle_calls(&session);
    assert_int_equal(BUFFER_COUNT(&session.routines.queue, struct routine *), 1);
    assert_true(plan_may_change_data(&plan));

    const struct profile *inner = publish(outer, "inner_one", PROFILE_SETTING, "app.tenant");
    session_settle_calls(&session);
    assert_int_equal(session.routines.queue.length, 0);
    assert_int_equal(session_obstacle(&session, false, false), REASON_UNKNOWN_SETTING);
    assert_false(plan_may_change_data(&plan));

    profile_expire(inner);
    assert_null(profile_find(outer->database, "inner_one"));
    assert_ptr_equal(publish(outer, "inner_one", PROFILE_SETTING, "app.tenant"), inner);
    assert_null(profile_find(outer->database + 1, "inner_one"));
    plan_free(&plan);
    session_free(&session);
}

TEST(read_back_ends_when_every_question_fails)
{
    struct session session;
    story_begin(&session, "SELECT never_told(), pg_advisory_lock(1)");
    PGresult *error = PQmakeEmptyPGresult(NULL, PGRES_FATAL_ERROR);
    for (int questions = 0; readback_is_due(&session); questions++) {
        struct buffer sql = {0};
        assert_true(questions < 2);
        readback_ask(&session, &sql);
        readback_take(&session, error);
        buffer_free(&sql);
    }
    assert_int_equal(session_obstacle(&session, false, false), REASON_ADVISORY_LOCK);
    story_tell(&session, "SELECT never_told()");
    assert_false(readback_is_due(&session));
    PQclear(error);
    session_free(&session);
}

enum {
    STACK_SIZE = 256 << 10,
    PAINT = 0x5a,
};

static void *read_deep_text(void *top)
{
    static struct session session;
    *(char **)top = __builtin_frame_address(0);
    story_begin(&session, "PREPARE p AS SELECT ts_stat($a$DO $b$BEGIN DO $c$BEGIN EXECUTE 'SELECT '"
                          " || g('set_config(''a.b'', ts_stat(''''), false), U&\"f\"()');"
                          "SET a.b = 1; END$c$; END$b$ $a$)\nEXECUTE p");
    session_free(&session);
    return NULL;
}

TEST(reading_takes_little_stack_at_any_depth)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
    skip();
#endif
    char *top, *stack = memset(aligned_alloc(4096, STACK_SIZE), PAINT, STACK_SIZE);
    pthread_attr_t attributes;
    pthread_t thread;
    read_deep_text(&top); /* so that the loader has bound every function */
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    assert_int_equal(pthread_create(&thread, &attributes, read_deep_text, &top), 0);
    pthread_join(thread, NULL);
    const char *deepest = stack;
    while (*deepest == PAINT)
        deepest++;
    print_message("%td bytes\n", top - deepest);
    assert_in_range(top - deepest, 1, 6 << 10);
    free(stack);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_statement_that_ran_raises_suspicion),
        cmocka_unit_test(known_shape_is_not_read_again_and_means_the_same),
        cmocka_unit_test(literal_that_tells_what_a_statement_does_is_always_read),
        cmocka_unit_test(names_are_bounded_and_the_rest_stand_for_all),
        cmocka_unit_test(call_waits_for_its_profile_and_those_of_its_callees),
        cmocka_unit_test(read_back_ends_when_every_question_fails),
        cmocka_unit_test(reading_takes_little_stack_at_any_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

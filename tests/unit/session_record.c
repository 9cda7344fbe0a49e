/* A session takes in as much of a request as ran, and says what keeps it from being healed. */
#include "unit/session/story.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void transaction_is_followed(void **state)
{
    (void)state;
    static const struct {
        const char *story;
        enum transaction_state transaction;
        PGTransactionStatusType status;
    } stories[] = {
        {"DELETE FROM t", TRANSACTION_NONE, PQTRANS_IDLE},
        {"BEGIN\nSET TRANSACTION READ ONLY", TRANSACTION_EMPTY, PQTRANS_INTRANS},
        {"BEGIN\nSELECT 1", TRANSACTION_WORKED, PQTRANS_INTRANS},
        {"BEGIN\nSAVEPOINT s", TRANSACTION_WORKED, PQTRANS_INTRANS},
        {"BEGIN\nSET LOCAL ROLE tenant", TRANSACTION_WORKED, PQTRANS_INTRANS},
        {"DELETE FROM t; BEGIN", TRANSACTION_WORKED, PQTRANS_INTRANS},
        {"BEGIN\nDELETE FROM t\nCOMMIT AND CHAIN", TRANSACTION_EMPTY, PQTRANS_INTRANS},
        {"0SELECT 1 / 0; BEGIN", TRANSACTION_NONE, PQTRANS_IDLE},
        {"1BEGIN; SELECT 1 / 0; COMMIT", TRANSACTION_WORKED, PQTRANS_INERROR},
        {"BEGIN\nSAVEPOINT s\n0SELECT 1 / 0\nROLLBACK TO s", TRANSACTION_WORKED, PQTRANS_INTRANS},
    };
    for (size_t i = 0; i < sizeof stories / sizeof *stories; i++) {
        struct session session;
        print_message("%s\n", stories[i].story);
        story_begin(&session, stories[i].story);
        assert_int_equal(session_transaction(&session), stories[i].transaction);
        assert_int_equal(session_status(&session), stories[i].status);
        session_free(&session);
    }
}

static void held_state_is_an_obstacle_for_as_long_as_the_server_keeps_it(void **state)
{
    (void)state;
    static const struct {
        const char *story;
        enum reason obstacle;
    } stories[] = {
        {"SELECT pg_advisory_lock(1)", REASON_ADVISORY_LOCK},
        {"BEGIN\nSELECT pg_advisory_lock(1)", REASON_ADVISORY_LOCK},
        {"BEGIN\nSELECT pg_advisory_lock(1)\nROLLBACK", REASON_ADVISORY_LOCK},
        {"0SELECT pg_advisory_lock(1), 1 / 0", REASON_ADVISORY_LOCK},
        {"0SELECT 1 / 0; SELECT pg_advisory_lock(1)", REASON_NONE},
        {"BEGIN\n0SELECT 1 / 0\n0SELECT pg_advisory_lock(1)\nROLLBACK", REASON_NONE},
        {"SELECT pg_advisory_lock(1)\nDISCARD ALL", REASON_NONE},
        {"BEGIN\nSELECT pg_advisory_xact_lock(1)", REASON_REPLAY_LOCK},
        {"BEGIN\nSELECT pg_advisory_xact_lock(1)\nCOMMIT", REASON_NONE},
        {"CREATE TEMP TABLE x ()", REASON_TEMPORARY_OBJECT},
        {"BEGIN\nCREATE TEMP TABLE x ()\nROLLBACK", REASON_NONE},
        {"LISTEN news", REASON_LISTEN},
        {"LOAD 'auto_explain'\nDISCARD ALL", REASON_LOADED_LIBRARY},
        {"SELECT set_config('app.x', v, false) FROM t", REASON_UNKNOWN_SETTING},
    };
    for (size_t i = 0; i < sizeof stories / sizeof *stories; i++) {
        struct session session;
        print_message("%s\n", stories[i].story);
        story_begin(&session, stories[i].story);
        assert_int_equal(session_obstacle(&session, true, false), stories[i].obstacle);
        session_free(&session);
    }
}

static const char *work_mem_of(const struct session *session)
{
    const struct setting *setting = table_find(&session->settings.committed, "work_mem");
    return setting && setting->text ? setting->text : "";
}

static void failed_string_keeps_what_it_committed_and_what_it_prepared(void **state)
{
    (void)state;
    struct session session;
    story_begin(&session, "4SET work_mem = 100; COMMIT; SET work_mem = 200; PREPARE p AS SELECT 1; "
                          "PREPARE q AS nonsense; DEALLOCATE p");
    assert_string_equal(work_mem_of(&session), "SET work_mem = 100");
    assert_non_null(prepared_find(&session.prepared, "p"));
    assert_null(prepared_find(&session.prepared, "q"));
    session_free(&session);
}

static void lost_transaction_stays_lost_until_it_is_ended(void **state)
{
    (void)state;
    struct session session;
    story_begin(&session, "SET work_mem = 100\nBEGIN\nSET work_mem = 200");
    session_lose_transaction(&session, true);
    assert_int_equal(session_transaction(&session), TRANSACTION_LOST);
    story_tell(&session, "ROLLBACK");
    assert_int_equal(session_transaction(&session), TRANSACTION_NONE);
    assert_string_equal(work_mem_of(&session), "SET work_mem = 100");
    session_free(&session);
}

static void reset_forgets_all_but_the_settings(void **state)
{
    (void)state;
    struct session session;
    story_begin(&session, "SET work_mem = 100\nPREPARE p AS SELECT 1\nLISTEN news\nBEGIN\nSELECT "
                          "pg_advisory_lock(1)");
    session_forget_backend(&session);
    assert_int_equal(session_obstacle(&session, false, false), REASON_NONE);
    assert_int_equal(session_transaction(&session), TRANSACTION_NONE);
    assert_null(prepared_find(&session.prepared, "p"));
    assert_string_equal(work_mem_of(&session), "SET work_mem = 100");
    session_free(&session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transaction_is_followed),
        cmocka_unit_test(held_state_is_an_obstacle_for_as_long_as_the_server_keeps_it),
        cmocka_unit_test(failed_string_keeps_what_it_committed_and_what_it_prepared),
        cmocka_unit_test(lost_transaction_stays_lost_until_it_is_ended),
        cmocka_unit_test(reset_forgets_all_but_the_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

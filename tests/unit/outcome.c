/* What the answers about a probed commit and an old backend prove. */
#include "query/outcome.h"

#include "query/columns.h"
#include "query/terminate.h"
#include "unit/session/real_libpq.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static PGresult *latest;

/* Valid until the next is made. A value may be NULL. */
static const PGresult *result_of(int rows, int columns, const char *const *values)
{
    PGresAttDesc attributes[10] = {0};
    PQclear(latest);
    latest = PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);
    assert_true(PQsetResultAttrs(latest, columns, attributes));
    for (int i = 0; i < rows * columns; i++)
        assert_true(
            PQsetvalue(latest, 0, i, (char *)values[i], values[i] ? (int)strlen(values[i]) : -1));
    return latest;
}

#define ROW(...)                                                                                   \
    result_of(1, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *),                           \
              (const char *[]){__VA_ARGS__})
#define NO_ROW(columns) result_of(0, columns, NULL)

static void columns_are_read_in_either_form_of_bytea(void **state)
{
    (void)state;
    const struct libpq *pq = real_libpq();
    const PGresult *row = ROW("\\x0002ff5c41302000", "\\000\\002\\377\\\\A0 \\000", NULL, "1A/2B",
                              "0000000C000000000000001F", "\\");
    assert_int_equal(column_time(pq, row, 0), 0x0002ff5c41302000);
    assert_int_equal(column_time(pq, row, 1), 0x0002ff5c41302000);
    assert_int_equal(column_time(pq, row, 2), 0);
    assert_int_equal(column_position(pq, row, 2), 0);
    assert_int_equal(column_position(pq, row, 3), 0x1A0000002B);
    assert_int_equal(column_timeline(pq, row, 4), 12);
    assert_int_equal(column_time(pq, row, 5), 0);
}

#define SERVER(...)                                                                                \
    {                                                                                              \
        .tells_replayed = true, __VA_ARGS__                                                        \
    }

static const struct server_state own = SERVER(.timeline = 1, .started_at = 10, .clock = 20);

static void probe_is_evidence_only_from_the_sessions_backend(void **state)
{
    (void)state;
    const struct libpq *pq = real_libpq();
    struct identity identity = {.pid = 7, .server = own};
    struct probe probe;
    assert_int_equal(probe_take(&probe, &identity, pq, ROW("1")), PROBE_OTHER_RESULT);
    assert_int_equal(
        probe_take(&probe, &identity, pq, ROW("9", "9", "0/10", "0/20", "\\x30", "7", "on")),
        PROBE_TAKEN);
    assert_true(probe.xid == 9 && probe.had_xid && probe.server.started_at == own.started_at);
    assert_int_equal(probe_take(&probe, &identity, pq, NO_ROW(10)), PROBE_NO_EVIDENCE);
    assert_int_equal(probe.xid, 0);

    const char *brief = probe_query(&identity);
    assert_int_equal(
        probe_take(&probe, &identity, pq, ROW("9", "9", "0/10", "0/20", "\\x30", "8", "on")),
        PROBE_NO_EVIDENCE);
    assert_string_not_equal(probe_query(&identity), brief);
    identity = (struct identity){.server.in_recovery = true};
    assert_int_equal(probe_take(&probe, &identity, pq, NO_ROW(10)), PROBE_ON_STANDBY);
}

static const struct probe probe = {
    9, true, 7,
    SERVER(.timeline = 1, .started_at = 10, .clock = 30, .flushed = 900, .inserted = 1000), NULL};

static enum outcome after_promotion(const struct probe *probed, uint64_t replayed)
{
    struct server_state server =
        SERVER(.timeline = 2, .started_at = 5, .replayed = replayed, .last_replayed_at = 31);
    return outcome_judge(probed, &server, real_libpq(), ROW("f", "committed"));
}

static void promoted_server_proves_a_commit_only_if_the_id_cannot_be_anothers(void **state)
{
    (void)state;
    struct probe flushed = probe, unwritten = probe;
    flushed.server.flushed = flushed.server.inserted;
    unwritten.had_xid = false;
    assert_int_equal(after_promotion(&probe, 1000), OUTCOME_ABSENT);
    assert_int_equal(after_promotion(&probe, 1032), OUTCOME_COMMITTED);
    assert_int_equal(after_promotion(&probe, 1040), OUTCOME_UNKNOWN);
    assert_int_equal(after_promotion(&flushed, 90000), OUTCOME_COMMITTED);
    assert_int_equal(after_promotion(&unwritten, 1032), OUTCOME_UNKNOWN);
}

static void missing_answer_proves_nothing(void **state)
{
    (void)state;
    const struct libpq *pq = real_libpq();
    assert_int_equal(outcome_judge(&probe, &own, pq, ROW("f", "committed")), OUTCOME_COMMITTED);
    assert_int_equal(outcome_judge(&probe, &own, pq, ROW("f", NULL)), OUTCOME_UNKNOWN);
    assert_int_equal(outcome_judge(&probe, &own, pq, NO_ROW(2)), OUTCOME_UNKNOWN);
    assert_int_equal(outcome_judge_crash(&probe, pq, NO_ROW(3)), OUTCOME_UNKNOWN);
    assert_int_equal(outcome_judge_barrier(pq, NO_ROW(1)), OUTCOME_UNKNOWN);
}

static enum termination_step step_behind_pgpool(const struct identity *found, const PGresult *look)
{
    static const struct identity lost = {
        .address = 1,
        .pid = 7,
        .server.started_at = 10,
        .history = {.reading = {100, 102, 0x50}, .in_block_at = 120}};
    static const union local_address address;
    struct termination termination;
    termination_start(&termination, &lost, &address, NULL, found);
    if (termination.step == TERMINATION_LOOK)
        termination_take(&termination, real_libpq(), look);
    if (termination.step == TERMINATION_ASK_FOR_PGPOOL)
        termination_take(&termination, real_libpq(), ROW("4.3.5"));
    return termination.step;
}

static void pgpool_is_asked_to_end_only_our_own_writing_transaction(void **state)
{
    (void)state;
    struct identity found = {.address = 1, .server = own};
    assert_int_equal(step_behind_pgpool(&found, ROW(NULL, "\\x55", "t", "t")),
                     TERMINATION_PGPOOL_BEGIN);
    assert_int_equal(step_behind_pgpool(&found, ROW(NULL, "\\x70", "t", "t")), TERMINATION_OVER);
    assert_int_equal(step_behind_pgpool(&found, ROW(NULL, NULL, "t", "t")), TERMINATION_OVER);
    assert_int_equal(step_behind_pgpool(&found, ROW(NULL, "\\x55", "f", "t")), TERMINATION_OVER);
    assert_int_equal(step_behind_pgpool(&found, ROW(NULL, "\\x55", "t", "f")), TERMINATION_OVER);
    found.address = 2;
    assert_int_equal(step_behind_pgpool(&found, ROW(NULL, "\\x55", "t", "t")), TERMINATION_OVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_read_in_either_form_of_bytea),
        cmocka_unit_test(probe_is_evidence_only_from_the_sessions_backend),
        cmocka_unit_test(promoted_server_proves_a_commit_only_if_the_id_cannot_be_anothers),
        cmocka_unit_test(missing_answer_proves_nothing),
        cmocka_unit_test(pgpool_is_asked_to_end_only_our_own_writing_transaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What two readings of a server, and the times of a session's commits, prove. */
#include "query/history_check.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MS INT64_C(1000)

enum {
    STARTED = 1000 * MS, /* these are by the server's clock */
    READ = 5000 * MS,
    WRITTEN = 6000 * MS,
    LATER = 9000 * MS,
    AHEAD = 777 * MS, /* of that, our own clock */
    FLUSHED = 4000,
};

#define PRIMARY(...)                                                                               \
    {                                                                                              \
        .tells_replayed = true, .timeline = 1, __VA_ARGS__                                         \
    }
#define RESTARTED(...) PRIMARY(.started_at = LATER, .checkpoint = FLUSHED + 8, __VA_ARGS__)
#define PROMOTED(...)                                                                              \
    {                                                                                              \
        .tells_replayed = true, .timeline = 2, .started_at = 7, __VA_ARGS__                        \
    }
#define STANDBY(...)                                                                               \
    {                                                                                              \
        .in_recovery = true, .tells_replayed = true, .started_at = 7, __VA_ARGS__                  \
    }

static const struct server_state primary =
    PRIMARY(.started_at = STARTED, .clock = READ, .flushed = FLUSHED);

static void comeback_is_told_from_two_readings(void **state)
{
    (void)state;
    static const struct {
        enum comeback comeback;
        struct server_state after;
    } rows[] = {
        {COMEBACK_SAME_SERVER, PRIMARY(.started_at = STARTED)},
        {COMEBACK_CRASH, PRIMARY(.started_at = STARTED, .replayed = FLUSHED)},
        {COMEBACK_CLEAN_RESTART, RESTARTED(.statistics_reset_at = STARTED)},
        {COMEBACK_CRASH, RESTARTED(.statistics_reset_at = LATER, .replayed = FLUSHED)},
        {COMEBACK_CRASH, RESTARTED(.statistics_reset_at = WRITTEN)}, /* and then a clean restart */
        {COMEBACK_CRASH, RESTARTED()},                               /* it tells no statistics */
        {COMEBACK_PROMOTION, PROMOTED()},
        {COMEBACK_UNKNOWN, STANDBY(.timeline = 1)},
        /* A second primary, a restored snapshot, a restored cold copy, an unsignalled standby. */
        {COMEBACK_UNKNOWN, PRIMARY(.started_at = STARTED + 1, .statistics_reset_at = STARTED)},
        {COMEBACK_UNKNOWN, RESTARTED(.statistics_reset_at = LATER, .replayed = FLUSHED - 8)},
        {COMEBACK_UNKNOWN, PRIMARY(.started_at = LATER, .checkpoint = 8, .statistics_reset_at = 1)},
        {COMEBACK_UNKNOWN, RESTARTED(.statistics_reset_at = STARTED, .replayed = FLUSHED)},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (server_comeback(&primary, &rows[i].after) != rows[i].comeback)
            fail_msg("row %zu gave %d", i, server_comeback(&primary, &rows[i].after));
    assert_int_equal(server_comeback(&(struct server_state)PROMOTED(), &primary), COMEBACK_UNKNOWN);
    assert_int_equal(server_comeback(&(struct server_state){0}, &primary), COMEBACK_UNKNOWN);
}

static void crash_may_lose_a_record_that_was_half_flushed(void **state)
{
    (void)state;
    struct server_state before = PRIMARY(.started_at = STARTED, .clock = READ, .flushed = 1 << 24);
    struct server_state after = RESTARTED(.statistics_reset_at = LATER, .replayed = (1 << 24) - 40);
    assert_int_equal(server_comeback(&before, &after), COMEBACK_CRASH);
    before.flushed += 8;
    assert_int_equal(server_comeback(&before, &after), COMEBACK_UNKNOWN);
}

static struct clock_reading reading_at(int64_t clock)
{
    return (struct clock_reading){clock + AHEAD - MS, clock + AHEAD + MS, clock};
}

/* The commit is noted before the clock is first read, as in a session that begins in a pipeline. */
static struct history history_with(int slot, int64_t duration, enum durability durability)
{
    struct history history = {.durability = durability, .default_durability = durability};
    struct commit commit = {WRITTEN + AHEAD, WRITTEN + AHEAD + duration, .durability = durability};
    history.commits[slot] = commit;
    if (durability == DURABILITY_NONE)
        history.commits[LAST_UNFLUSHED] = commit;
    history_note_state(&history, &primary, reading_at(READ));
    return history;
}

static enum history_verdict after_promotion(const struct history *history, int64_t last_replayed_at)
{
    struct server_state found = PROMOTED(.replayed = FLUSHED, .last_replayed_at = last_replayed_at);
    return history_judge(history, &found, DURABILITY_FLUSHED);
}

static void promotion_must_have_replayed_something_later(void **state)
{
    (void)state;
    struct history history = history_with(LAST_COMMIT, 10 * MS, DURABILITY_FLUSHED);
    assert_int_equal(after_promotion(&history, WRITTEN + 12 * MS), HISTORY_INTACT_IF_FLUSHED);
    assert_int_equal(after_promotion(&history, WRITTEN + 11 * MS), HISTORY_LOST);
    assert_int_equal(after_promotion(&history, 0), HISTORY_LOST);
    struct server_state twice = {.timeline = 3, .last_replayed_at = LATER};
    assert_int_equal(history_judge(&history, &twice, DURABILITY_FLUSHED), HISTORY_LOST);

    history = history_with(LAST_WITHOUT_ROWS, MS, DURABILITY_FLUSHED);
    assert_int_equal(after_promotion(&history, READ), HISTORY_ASK_ABOUT_TRIGGERS);
    history = (struct history){0};
    history_note_state(&history, &primary, reading_at(READ));
    assert_int_equal(after_promotion(&history, 0), HISTORY_INTACT);
}

static void time_within_the_commit_needs_a_brief_commit_and_unbroken_replication(void **state)
{
    (void)state;
    struct history brief = history_with(LAST_COMMIT, 99 * MS, DURABILITY_REPLICATED);
    struct history slow = history_with(LAST_COMMIT, 100 * MS, DURABILITY_REPLICATED);
    struct history plain = history_with(LAST_COMMIT, 10 * MS, DURABILITY_FLUSHED);
    assert_int_equal(after_promotion(&brief, WRITTEN + MS), HISTORY_INTACT_IF_FLUSHED);
    assert_int_equal(after_promotion(&brief, WRITTEN - 2 * MS), HISTORY_LOST);
    assert_int_equal(after_promotion(&slow, WRITTEN + MS), HISTORY_LOST);
    assert_int_equal(after_promotion(&plain, WRITTEN + MS), HISTORY_LOST);
    history_note_shutdown(&plain);
    assert_int_equal(after_promotion(&plain, WRITTEN + MS), HISTORY_INTACT);
}

static void later_reading_gives_a_commit_its_position(void **state)
{
    (void)state;
    struct history history = history_with(LAST_COMMIT, MS, DURABILITY_NONE);
    struct server_state crashed = PRIMARY(.started_at = STARTED, .replayed = FLUSHED + 900);
    struct server_state now = PRIMARY(.started_at = STARTED, .clock = LATER, .flushed = FLUSHED,
                                      .inserted = FLUSHED + 100);
    history_note_state(&history, &now, reading_at(LATER));
    assert_int_equal(history_judge(&history, &crashed, DURABILITY_NONE), HISTORY_LOST);
    now.flushed = now.inserted;
    now.inserted += 100;
    history_note_state(&history, &now, reading_at(LATER));
    assert_int_equal(history_judge(&history, &crashed, DURABILITY_NONE), HISTORY_INTACT_IF_FLUSHED);

    struct server_state found = PROMOTED(.replayed = FLUSHED + 100, .last_replayed_at = READ);
    assert_int_equal(history_judge(&history, &found, DURABILITY_NONE), HISTORY_INTACT_IF_FLUSHED);
    found.replayed--;
    assert_int_equal(history_judge(&history, &found, DURABILITY_NONE), HISTORY_LOST);
}

static void clock_that_was_set_forward_widens_the_doubt(void **state)
{
    (void)state;
    struct history history = history_with(LAST_COMMIT, MS, DURABILITY_FLUSHED);
    struct server_state now = PRIMARY(.started_at = STARTED, .clock = LATER + 500 * MS);
    struct clock_reading reading = reading_at(LATER);
    reading.clock = now.clock;
    history_note_state(&history, &now, reading);
    assert_int_equal(after_promotion(&history, WRITTEN + 400 * MS), HISTORY_LOST);
    assert_int_equal(after_promotion(&history, WRITTEN + 600 * MS), HISTORY_INTACT_IF_FLUSHED);
}

static void crash_after_a_reload_that_turned_flushing_off_is_not_trusted(void **state)
{
    (void)state;
    struct history history = history_with(LAST_COMMIT, MS, DURABILITY_FLUSHED);
    struct server_state found = PRIMARY(.started_at = STARTED, .replayed = FLUSHED);
    assert_int_equal(history_judge(&history, &found, DURABILITY_FLUSHED),
                     HISTORY_INTACT_IF_FLUSHED);
    assert_int_equal(history_judge(&history, &found, DURABILITY_NONE), HISTORY_LOST);
}

static void standby_must_reach_what_was_seen_and_written(void **state)
{
    (void)state;
    struct history history = history_with(LAST_COMMIT, MS, DURABILITY_FLUSHED);
    struct server_state found = STANDBY(.timeline = 1, .replayed = FLUSHED - 1);
    found.last_replayed_at = LATER;
    assert_int_equal(history_judge(&history, &found, DURABILITY_FLUSHED), HISTORY_BEHIND);
    found.replayed = FLUSHED;
    assert_int_equal(history_judge(&history, &found, DURABILITY_FLUSHED),
                     HISTORY_INTACT_IF_FLUSHED);
    found.last_replayed_at = READ;
    assert_int_equal(history_judge(&history, &found, DURABILITY_FLUSHED), HISTORY_BEHIND);

    /* A stay on a standby leaves the commit to be proven by the next primary. */
    history_note_state(&history, &found, reading_at(LATER));
    assert_int_equal(after_promotion(&history, READ), HISTORY_LOST);
}

static void intact_time_errs_early(void **state)
{
    (void)state;
    struct history history = history_with(LAST_COMMIT, MS, DURABILITY_FLUSHED);
    struct server_state found = PROMOTED(.last_replayed_at = LATER);
    assert_in_range(history_intact_until(&history, &found), LATER + AHEAD - 3 * MS,
                    LATER + AHEAD - MS);
    assert_int_equal(history_intact_until(&history, &primary), INT64_MAX);
    found = (struct server_state)PRIMARY(.started_at = STARTED, .replayed = FLUSHED);
    assert_int_equal(history_intact_until(&history, &found), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comeback_is_told_from_two_readings),
        cmocka_unit_test(crash_may_lose_a_record_that_was_half_flushed),
        cmocka_unit_test(promotion_must_have_replayed_something_later),
        cmocka_unit_test(time_within_the_commit_needs_a_brief_commit_and_unbroken_replication),
        cmocka_unit_test(later_reading_gives_a_commit_its_position),
        cmocka_unit_test(clock_that_was_set_forward_widens_the_doubt),
        cmocka_unit_test(crash_after_a_reload_that_turned_flushing_off_is_not_trusted),
        cmocka_unit_test(standby_must_reach_what_was_seen_and_written),
        cmocka_unit_test(intact_time_errs_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The table of docs/guarantees.md, and the promises that hold in every situation. */
#include "engine/decision.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    POLICIES = RETRY_EXACT + 1,
};

static const char letters[] = {
    [VERDICT_REPORT] = '-', [VERDICT_SEND] = 's', [VERDICT_PROVE] = 'p', [VERDICT_ASK] = '?'};

#define SENT(what) .sent = true, .kept = true, .class = (what)
#define EMPTY .transaction = TRANSACTION_EMPTY
#define WORKED .transaction = TRANSACTION_WORKED
#define LOST .transaction = TRANSACTION_LOST
#define WITHIN .stays_in_block = true

/* A letter for each of unsent, safe, always and exact, and the reason under safe. */
static const struct {
    const char *name;
    const char *verdicts;
    enum reason reason;
    struct situation situation;
} table[] = {
    {"a write not yet sent", "ssss", 0, {.class = CLASS_WRITE}},
    {"a SET", "-sss", 0, {SENT(CLASS_SESSION)}},
    {"a read", "-psp", 0, {SENT(CLASS_READ)}},
    {"a write", "--s-", REASON_WRITE_IN_FLIGHT, {SENT(CLASS_WRITE)}},
    {"a DO block that may commit",
     "----",
     REASON_COMMIT_IN_FLIGHT,
     {SENT(CLASS_WRITE), .hides_commit = true}},
    {"the same as a first write",
     "--ss",
     REASON_WRITE_IN_FLIGHT,
     {SENT(CLASS_WRITE), EMPTY, WITHIN, .hides_commit = true}},
    {"a write held open", "-sss", 0, {SENT(CLASS_WRITE), .uncommitted = true}},
    {"a probed write", "????", 0, {SENT(CLASS_WRITE), .traceable = true}},
    {"a COMMIT", "----", REASON_COMMIT_IN_FLIGHT, {SENT(CLASS_COMMIT), WORKED, .replay = true}},
    {"a probed COMMIT", "????", 0, {SENT(CLASS_COMMIT), WORKED, .traceable = true}},
    {"a COMMIT that failed",
     "----",
     REASON_TRANSACTION_LOST,
     {SENT(CLASS_COMMIT), WORKED, .uncommitted = true}},
    {"a first write not yet sent", "ssss", 0, {.class = CLASS_WRITE, EMPTY, WITHIN}},
    {"a first read", "-pss", 0, {SENT(CLASS_READ), EMPTY, WITHIN}},
    {"a first write", "--ss", REASON_WRITE_IN_FLIGHT, {SENT(CLASS_WRITE), EMPTY, WITHIN}},
    {"work done", "----", REASON_TRANSACTION_LOST, {.class = CLASS_READ, WORKED, WITHIN}},
    {"work to replay", "ssss", 0, {SENT(CLASS_WRITE), WORKED, WITHIN, .replay = true}},
    {"work with a lock",
     "----",
     REASON_REPLAY_LOCK,
     {WORKED, WITHIN, .replay = true, .unreplayable = REASON_REPLAY_LOCK}},
    {"after a lost transaction", "----", REASON_TRANSACTION_LOST, {LOST, WITHIN, .replay = true}},
    {"its ROLLBACK", "ssss", 0, {LOST, .rolls_back = true}},
    {"a ROLLBACK in flight", "-sss", 0, {SENT(CLASS_SESSION), WORKED, .rolls_back = true}},
    {"rows handed over", "----", REASON_MID_STREAM, {SENT(CLASS_READ), .streamed = true}},
    {"rows that can be repeated",
     "-ppp",
     0,
     {SENT(CLASS_READ), .streamed = true, .resumable = true}},
    {"a BEGIN with a write, to replay", "-sss", 0, {SENT(CLASS_WRITE), WITHIN, .replay = true}},
    {"a second loss", "----", REASON_SECOND_LOSS, {SENT(CLASS_READ), .resent = true}},
    {"a read too large to keep",
     "----",
     REASON_STATEMENT_TOO_LARGE,
     {.sent = true, .class = CLASS_READ}},
    {"a cancelled read", "----", REASON_CANCELLED, {SENT(CLASS_READ), .stop = REASON_CANCELLED}},
};

static void each_cell_has_its_verdict(void **state)
{
    (void)state;
    for (size_t row = 0; row < sizeof table / sizeof *table; row++) {
        struct situation situation = table[row].situation;
        char verdicts[POLICIES + 1] = "";
        for (situation.retry = 0; (int)situation.retry < POLICIES; situation.retry++)
            verdicts[situation.retry] = letters[decide(&situation).verdict];
        situation.retry = RETRY_SAFE;
        print_message("%s\n", table[row].name);
        assert_string_equal(verdicts, table[row].verdicts);
        assert_int_equal(decide(&situation).reason, table[row].reason);
    }
}

/* The next of the choices that a number stands for. */
static unsigned choose(unsigned *number, unsigned choices)
{
    unsigned choice = *number % choices;
    *number /= choices;
    return choice;
}

/* False past the last situation. */
static bool situation_numbered(struct situation *situation, unsigned number)
{
    enum retry_policy retry = choose(&number, POLICIES);
    enum transaction_state transaction = choose(&number, TRANSACTION_LOST + 1);
    enum statement_class class = choose(&number, CLASS_COMMIT + 1);
    bool flags[13];
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        flags[i] = choose(&number, 2);
    /* No field is named, so that the compiler objects when the struct gains one. */
    *situation = (struct situation){retry,
                                    flags[0],
                                    transaction,
                                    flags[1] ? REASON_REPLAY_LOCK : REASON_NONE,
                                    class,
                                    flags[2],
                                    flags[3],
                                    flags[4],
                                    flags[5] ? REASON_SHUT_DOWN : REASON_NONE,
                                    flags[6],
                                    flags[7],
                                    flags[8],
                                    flags[9],
                                    flags[10],
                                    flags[11],
                                    flags[12]};
    return number == 0;
}

static void assert_safe_to_resend(struct situation given, enum verdict verdict)
{
    bool in_block = given.transaction != TRANSACTION_NONE;
    bool may_have_committed = !given.uncommitted && !given.stays_in_block;
    assert_true(given.kept);
    assert_false(given.resent);
    assert_false(given.traceable);
    assert_false(given.streamed && !given.resumable);
    assert_false(given.streamed && given.class == CLASS_READ && verdict != VERDICT_PROVE);
    assert_false(verdict == VERDICT_PROVE && given.class != CLASS_READ);
    assert_false(given.class == CLASS_COMMIT && !given.uncommitted);
    assert_false(given.retry == RETRY_UNSENT &&
                 !(given.replay && in_block && given.stays_in_block));
    if (!may_have_committed || given.class == CLASS_SESSION)
        return;
    assert_false(given.hides_commit && !in_block);
    assert_false(verdict == VERDICT_SEND && given.retry != RETRY_ALWAYS);
}

static void nothing_is_ever_doubled_or_halved(void **state)
{
    (void)state;
    struct situation given;
    for (unsigned number = 0; situation_numbered(&given, number); number++) {
        struct decision decision = decide(&given);
        assert_int_equal(decision.verdict == VERDICT_REPORT, decision.reason != REASON_NONE);
        assert_int_equal(decision.verdict == VERDICT_ASK,
                         given.sent && given.traceable && !given.stop);
        if (decision.verdict != VERDICT_SEND && decision.verdict != VERDICT_PROVE) {
            assert_false(decision.replays);
            continue;
        }
        assert_false(given.stop);
        assert_false(given.transaction == TRANSACTION_LOST && !given.rolls_back);
        assert_int_equal(decision.replays,
                         given.transaction == TRANSACTION_WORKED && !given.rolls_back);
        assert_false(decision.replays && (!given.replay || given.unreplayable));
        if (given.sent)
            assert_safe_to_resend(given, decision.verdict);
    }
}

static void nothing_harmless_is_refused(void **state)
{
    (void)state;
    struct situation given;
    for (unsigned number = 0; situation_numbered(&given, number); number++) {
        bool has_transaction =
            given.transaction <= TRANSACTION_EMPTY || given.rolls_back ||
            (given.transaction == TRANSACTION_WORKED && given.replay && !given.unreplayable);
        bool can_resend = given.kept && !given.resent && (!given.streamed || given.resumable) &&
                          given.retry != RETRY_UNSENT;
        bool is_harmless = given.class == CLASS_SESSION || given.uncommitted ||
                           (given.class == CLASS_READ && !given.hides_commit);
        if (has_transaction && !given.stop && (!given.sent || (can_resend && is_harmless)))
            assert_int_not_equal(decide(&given).verdict, VERDICT_REPORT);
    }
}

static void a_string_is_as_risky_as_its_riskiest_part(void **state)
{
    (void)state;
    static const struct {
        struct outline outline;
        enum statement_class class;
    } strings[] = {
        {{0}, CLASS_SESSION},
        {{.kinds = KIND(SQL_ROLLBACK) | KIND(SQL_DISCARD_ALL), .endings = 1}, CLASS_SESSION},
        {{.kinds = KIND(SQL_BEGIN) | KIND(SQL_SET) | KIND(SQL_READ)}, CLASS_READ},
        {{.kinds = KIND(SQL_READ) | KIND(SQL_BEGIN), .starts_late = true}, CLASS_WRITE},
        {{.kinds = KIND(SQL_SHOW) | KIND(SQL_OTHER)}, CLASS_WRITE},
        {{.kinds = KIND(SQL_READ) | KIND(SQL_COMMIT), .endings = 1}, CLASS_COMMIT},
        {{.kinds = KIND(SQL_PREPARE_TRANSACTION), .endings = 1}, CLASS_COMMIT},
    };
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
        assert_int_equal(decision_class(&strings[i].outline), strings[i].class);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cell_has_its_verdict),
        cmocka_unit_test(nothing_is_ever_doubled_or_halved),
        cmocka_unit_test(nothing_harmless_is_refused),
        cmocka_unit_test(a_string_is_as_risky_as_its_riskiest_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

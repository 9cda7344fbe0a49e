/* The table of docs/guarantees.md, and the promises that hold in every situation. */
#include "engine/decision.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    POLICIES = RETRY_EXACT + 1,
    FLAGS = 10,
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

static struct situation situation_numbered(unsigned number)
{
    unsigned rest = number >> FLAGS;
    return (struct situation){
        .retry = rest % 4,
        .transaction = rest / 4 % 4,
        .class = rest / 16 % 4,
        .replay = number & 1,
        .unreplayable = number & 2 ? REASON_REPLAY_COPY : REASON_NONE,
        .rolls_back = number & 4,
        .stays_in_block = number & 8,
        .stop = number & 16 ? REASON_SHUT_DOWN : REASON_NONE,
        .sent = number & 32,
        .resent = number & 64,
        .streamed = number & 128,
        .uncommitted = number & 256,
        .traceable = number & 512,
        .kept = true,
    };
}

static void nothing_is_ever_doubled_or_halved(void **state)
{
    (void)state;
    for (unsigned number = 0; number < 64U << FLAGS; number++) {
        struct situation given = situation_numbered(number);
        struct decision decision = decide(&given);
        assert_int_equal(decision.verdict == VERDICT_REPORT, decision.reason != REASON_NONE);
        if (decision.verdict != VERDICT_SEND && decision.verdict != VERDICT_PROVE)
            continue;
        bool may_have_committed = given.sent && !given.uncommitted;
        assert_false(given.stop);
        assert_false(given.sent && (given.resent || given.streamed));
        assert_false(may_have_committed && given.class == CLASS_COMMIT);
        assert_false(may_have_committed && given.class == CLASS_WRITE && !given.stays_in_block &&
                     given.retry != RETRY_ALWAYS);
        assert_false(given.transaction == TRANSACTION_LOST && !given.rolls_back);
        if (given.transaction == TRANSACTION_WORKED && !given.rolls_back)
            assert_true(decision.replays && given.replay && !given.unreplayable);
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
        cmocka_unit_test(a_string_is_as_risky_as_its_riskiest_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

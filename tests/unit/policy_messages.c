/* What a process logs when it first asks for its policy. */
#include "policy/policy.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define ENVIRONMENT(...) ((char *[]){__VA_ARGS__, NULL})

struct start {
    bool enabled;
    char log[4096];
};

/* The policy is read once in a process, so each start is a child. */
static struct start start_with(char **environment)
{
    FILE *errors = tmpfile();
    assert_non_null(errors);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(errors), STDERR_FILENO);
        environ = environment;
        errno = EDOM;
        const struct policy *policy = policy_get();
        _exit(errno != EDOM || policy != policy_get() ? 2 : policy->enabled);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    assert_in_range(WEXITSTATUS(status), 0, 1);

    struct start start = {.enabled = WEXITSTATUS(status)};
    assert_true(pread(fileno(errors), start.log, sizeof start.log - 1, 0) >= 0);
    fclose(errors);
    return start;
}

static void a_good_policy_is_silent(void **state)
{
    (void)state;
    struct start start = start_with(ENVIRONMENT("PGHEAL_RETRY=exact", "PGHOST=db"));
    assert_true(start.enabled);
    assert_string_equal(start.log, "");
    assert_true(start_with(NULL).enabled);
}

static void a_bad_value_logs_once_what_is_accepted_and_turns_pgheal_off(void **state)
{
    (void)state;
    struct start start = start_with(ENVIRONMENT("PGHEAL_RETRY=saef", "PGHEAL_LOG_LEVEL=info"));
    assert_false(start.enabled);
    assert_string_equal(start.log, "pgheal event=disabled reason=bad_value variable=PGHEAL_RETRY "
                                   "accepts=\"unsent, safe, always or exact\"\n");
}

static void a_bad_switch_or_log_is_still_reported(void **state)
{
    (void)state;
    struct start start = start_with(ENVIRONMENT("PGHEAL=2", "PGHEAL_LOG=pgheal.log"));
    assert_false(start.enabled);
    assert_non_null(strstr(start.log, "variable=PGHEAL accepts=\"off or on\"\n"));
    assert_non_null(strstr(start.log, "variable=PGHEAL_LOG accepts=\"stderr, syslog, off or the "));
}

static void a_bad_logging_value_leaves_pgheal_on(void **state)
{
    (void)state;
    struct start start = start_with(ENVIRONMENT("PGHEAL_LOG_LEVEL=chatty", "PGHEAL_LOG=app.log"));
    assert_true(start.enabled);
    assert_non_null(strstr(start.log, "event=ignored reason=bad_value variable=PGHEAL_LOG "));
    assert_non_null(strstr(start.log, "event=ignored reason=bad_value variable=PGHEAL_LOG_LEVEL "));
}

static void a_timeout_in_bare_milliseconds_warns(void **state)
{
    (void)state;
    struct start start = start_with(ENVIRONMENT("PGHEAL_TIMEOUT=30000"));
    assert_true(start.enabled);
    assert_non_null(strstr(start.log, "event=doubtful variable=PGHEAL_TIMEOUT problem="));
    assert_non_null(strstr(start.log, "8 hours"));
}

static void no_value_reaches_the_log(void **state)
{
    (void)state;
    struct start start =
        start_with(ENVIRONMENT("PGHEAL_HOSTS=postgres://me:secret@db", "PGHEAL_PASSWORD=secret",
                               "PGHEAL_SERIALIZE=DELETE FROM secret WHERE v = 'secret"));
    assert_non_null(strstr(start.log, "variable=PGHEAL_HOSTS problem=\"entry 1: "));
    assert_non_null(strstr(start.log, "variable=PGHEAL_SERIALIZE problem=\"line 1, column 30: "));
    assert_null(strstr(start.log, "secret"));
}

static void an_unknown_name_only_warns(void **state)
{
    (void)state;
    struct start start = start_with(ENVIRONMENT("PGHEAL_TIMOUT=5"));
    assert_true(start.enabled);
    assert_string_equal(start.log,
                        "pgheal event=ignored reason=unknown_variable variable=PGHEAL_TIMOUT\n");
}

static void switched_off_it_says_nothing_whatever_else_is_set(void **state)
{
    (void)state;
    struct start start = start_with(
        ENVIRONMENT("PGHEAL=Off", "PGHEAL_RETRY=saef", "PGHEAL_X=1", "PGHEAL_LOG_LEVEL=debug"));
    assert_false(start.enabled);
    assert_string_equal(start.log, "");
}

static void info_logs_the_policy_in_effect_without_its_sql(void **state)
{
    (void)state;
    struct start start =
        start_with(ENVIRONMENT("PGHEAL_LOG_LEVEL=info", "PGHEAL_TIMEOUT=.5",
                               "PGHEAL_SERIALIZE=DELETE FROM secret WHERE v = $1"));
    assert_non_null(strstr(start.log, "pgheal event=policy version="));
    assert_string_equal(
        strstr(start.log, " PGHEAL="),
        " PGHEAL=on PGHEAL_RETRY=safe PGHEAL_TIMEOUT=500ms PGHEAL_TRANSACTIONS=abort "
        "PGHEAL_LISTEN=fail PGHEAL_RESET=restore PGHEAL_IDENTITY=history "
        "PGHEAL_RERUN_TERMINATED=1s PGHEAL_CONNECT=known PGHEAL_READ_ONLY=fail PGHEAL_RESOLVE=on "
        "PGHEAL_STANDBY=never PGHEAL_PING_AFTER=5s PGHEAL_DEAD_PEER=30s PGHEAL_CONFLICT_RETRIES=0 "
        "PGHEAL_SERIALIZE=set PGHEAL_LOG=stderr PGHEAL_LOG_LEVEL=info\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_good_policy_is_silent),
        cmocka_unit_test(a_bad_value_logs_once_what_is_accepted_and_turns_pgheal_off),
        cmocka_unit_test(a_bad_switch_or_log_is_still_reported),
        cmocka_unit_test(a_bad_logging_value_leaves_pgheal_on),
        cmocka_unit_test(a_timeout_in_bare_milliseconds_warns),
        cmocka_unit_test(no_value_reaches_the_log),
        cmocka_unit_test(an_unknown_name_only_warns),
        cmocka_unit_test(switched_off_it_says_nothing_whatever_else_is_set),
        cmocka_unit_test(info_logs_the_policy_in_effect_without_its_sql),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

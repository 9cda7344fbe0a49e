/* Each variable, as people type it. */
#include "policy/environment.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static struct policy_reading reading;

static const struct policy *read_all(char *const *environment)
{
    policy_free(&reading.policy);
    policy_read((struct policy_sources){.current = environment}, &reading);
    return &reading.policy;
}

/* The environment is wiped afterwards, as setproctitle would do. Returns the variable's index. */
static size_t read_one(const char *name, const char *value)
{
    char assignment[8192];
    snprintf(assignment, sizeof assignment, "%s=%s", name, value);
    read_all((char *[]){assignment, NULL});
    explicit_bzero(assignment, sizeof assignment);

    size_t index = 0;
    while (strcmp(policy_variables[index].name, name) != 0)
        index++;
    return index;
}

static const struct policy *accepted(const char *name, const char *value)
{
    if (reading.findings[read_one(name, value)].bad)
        fail_msg("%s=%s was rejected", name, value);
    return &reading.policy;
}

static void assert_shown(const char *name, const char *value, const char *expected)
{
    size_t index = read_one(name, value);
    if (reading.findings[index].bad)
        fail_msg("%s=%s was rejected", name, value);
    assert_string_equal(policy_show(&policy_variables[index], &reading.policy).text, expected);
}

/* Returns the problem. */
static const char *rejected(const char *name, const char *value)
{
    const struct policy_finding *finding = &reading.findings[read_one(name, value)];
    if (!finding->bad)
        fail_msg("%s=%s was accepted", name, value);
    assert_int_equal(reading.policy.enabled, strncmp(name, "PGHEAL_LOG", 10) == 0);
    assert_false(reading.switched_off);
    return finding->problem.text;
}

static void an_empty_environment_gives_the_documented_defaults(void **state)
{
    (void)state;
    const struct policy *policy = read_all(NULL);
    assert_true(policy->enabled && policy->resolve);
    assert_int_equal(policy->retry, RETRY_SAFE);
    assert_int_equal(policy->timeout, 10000);
    assert_int_equal(policy->ping_after, 5000);
    assert_int_equal(policy->dead_peer, 30000);
    assert_false(policy->replay_transactions || policy->resume_listen || policy->clean_reset ||
                 policy->move_read_only || policy->standby_reads || policy->dead_peer_given);
    assert_int_equal(policy->identity, SAME_HISTORY);
    assert_int_equal(policy->connect, CONNECT_KNOWN);
    assert_int_equal(policy->rerun_terminated, 1000);
    assert_int_equal(policy->stateless_count, 0);
    assert_int_equal(policy->host_count, 0);
    assert_int_equal(policy->conflict_retries, 0);
    assert_null(policy->serialize);
    assert_int_equal(policy->log_target.sink, LOG_SINK_STDERR);
    assert_int_equal(policy->log_level, LOG_LEVEL_WARN);
}

static void each_word_sets_its_own_field(void **state)
{
    (void)state;
    assert_false(accepted("PGHEAL", "off")->enabled);
    assert_true(reading.switched_off);
    assert_int_equal(accepted("PGHEAL_RETRY", "unsent")->retry, RETRY_UNSENT);
    assert_int_equal(accepted("PGHEAL_RETRY", "always")->retry, RETRY_ALWAYS);
    assert_int_equal(accepted("PGHEAL_RETRY", "exact")->retry, RETRY_EXACT);
    assert_true(accepted("PGHEAL_TRANSACTIONS", "replay")->replay_transactions);
    assert_true(accepted("PGHEAL_LISTEN", "resume")->resume_listen);
    assert_true(accepted("PGHEAL_RESET", "clean")->clean_reset);
    assert_int_equal(accepted("PGHEAL_IDENTITY", "cluster")->identity, SAME_CLUSTER);
    assert_int_equal(accepted("PGHEAL_IDENTITY", "database")->identity, SAME_DATABASE);
    assert_int_equal(accepted("PGHEAL_CONNECT", "always")->connect, CONNECT_ALWAYS);
    assert_int_equal(accepted("PGHEAL_CONNECT", "off")->connect, CONNECT_OFF);
    assert_true(accepted("PGHEAL_READ_ONLY", "move")->move_read_only);
    assert_int_equal(accepted("PGHEAL_RERUN_TERMINATED", "always")->rerun_terminated,
                     POLICY_ALWAYS);
    assert_false(accepted("PGHEAL_RESOLVE", "off")->resolve);
    assert_true(accepted("PGHEAL_STANDBY", "reads")->standby_reads);
    assert_int_equal(accepted("PGHEAL_PING_AFTER", "off")->ping_after, POLICY_OFF);
    assert_int_equal(accepted("PGHEAL_DEAD_PEER", "off")->dead_peer, POLICY_OFF);
    assert_int_equal(accepted("PGHEAL_LOG", "syslog")->log_target.sink, LOG_SINK_SYSLOG);
    assert_string_equal(reading.policy.log_target.path, "/dev/log");
    assert_int_equal(accepted("PGHEAL_LOG", "off")->log_target.sink, LOG_SINK_OFF);
    assert_int_equal(accepted("PGHEAL_LOG_LEVEL", "info")->log_level, LOG_LEVEL_INFO);
    assert_int_equal(accepted("PGHEAL_LOG_LEVEL", "debug")->log_level, LOG_LEVEL_DEBUG);
}

static void every_word_is_read_in_any_case_and_spacing_but_only_whole(void **state)
{
    (void)state;
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        const char *name = policy_variables[i].name;
        for (const struct policy_choice *each = policy_variables[i].choices; each->word; each++) {
            char typed[64];
            snprintf(typed, sizeof typed, " \t%s \r\n", each->word);
            for (char *at = typed + 2; *at != ' '; at++)
                *at = (char)(*at - 'a' + 'A');
            assert_shown(name, typed, each->word);

            snprintf(typed, sizeof typed, "%sx", each->word);
            rejected(name, typed);
            snprintf(typed, sizeof typed, "\"%s\"", each->word);
            assert_shown(name, typed, each->word);
            snprintf(typed, sizeof typed, "%.*s", (int)strlen(each->word) / 2, each->word);
            rejected(name, typed);
        }
    }
}

static void empty_means_unset(void **state)
{
    (void)state;
    for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++) {
        const struct policy_variable *variable = &policy_variables[i];
        assert_shown(variable->name, "", variable->preset ? variable->preset : "");
        assert_shown(variable->name, "\"\"", variable->preset ? variable->preset : "");
        assert_shown(variable->name, " \r", variable->preset ? variable->preset : "");
        assert_false(reading.findings[i].given);
        assert_true(reading.policy.enabled);
    }
}

static void durations_are_exact_in_milliseconds(void **state)
{
    (void)state;
    static const struct {
        const char *typed;
        int64_t milliseconds;
    } cases[] = {
        {"0", 0},
        {"0.000ms", 0},
        {"7", 7000},
        {"007s", 7000},
        {"250ms", 250},
        {"250 MS", 250},
        {"1.5s", 1500},
        {"1.5", 1500},
        {".25", 250},
        {"2.", 2000},
        {"2 Min", 120000},
        {"0.1min", 6000},
        {"1.001s", 1001},
        {"0.1ms", 1},
        {"0.0000000000000000000000001s", 1},
        {"0.00001min", 1},
        {"0.333min", 19980},
        {"34560min", POLICY_MAX_DURATION},
        {"10sec", 10000},
        {"1m", 60000},
        {"1h", 3600000},
        {"1m30s", 90000},
        {"1 Hour 2 minutes", 3720000},
        {"1.5 seconds", 1500},
        {"2s500msec", 2500},
        {"1d", 86400000},
        {"'30s'", 30000},
        {"\" 30 \"\r", 30000},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(accepted("PGHEAL_TIMEOUT", cases[i].typed)->timeout,
                         cases[i].milliseconds);
    assert_shown("PGHEAL_TIMEOUT", "1.5", "1500ms");
    assert_shown("PGHEAL_TIMEOUT", "2min", "120s");
}

static void doubtful_durations_are_rejected(void **state)
{
    (void)state;
    static const char *const typed[] = {"-1",    "-0",  "+5",    "1m30", "5s1m",     "1,5s",
                                        "1,000", "1e3", "0x10",  "inf",  "s",        ".",
                                        "1.2.3", "1 0", "1_000", "1s1s", "5 months", "off"};
    for (size_t i = 0; i < COUNT(typed); i++)
        rejected("PGHEAL_TIMEOUT", typed[i]);
}

static void durations_never_overflow(void **state)
{
    (void)state;
    static const char *const typed[] = {"34560.001min", "2073600001ms",          "2073600000min",
                                        "4294967297ms", "18446744073709551617d", "24d1ms"};
    for (size_t i = 0; i < COUNT(typed); i++)
        assert_string_equal(rejected("PGHEAL_TIMEOUT", typed[i]), "longer than 24 days");
}

static const char *doubt_about(const char *name, const char *value)
{
    const struct policy_finding *finding = &reading.findings[read_one(name, value)];
    assert_true(reading.policy.enabled);
    return finding->problem.text;
}

static void a_bare_number_that_looks_like_milliseconds_is_taken_with_a_doubt(void **state)
{
    (void)state;
    assert_non_null(strstr(doubt_about("PGHEAL_TIMEOUT", "30000"), "means 8 hours 20 minutes;"));
    assert_int_equal(reading.policy.timeout, 30000000);
    assert_non_null(strstr(doubt_about("PGHEAL_DEAD_PEER", "3600"), "means 1 hour;"));
    assert_string_equal(doubt_about("PGHEAL_TIMEOUT", "30000s"), "");
    assert_string_equal(doubt_about("PGHEAL_TIMEOUT", "600"), "");
}

static void common_synonyms_mean_the_word_of_the_table(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"PGHEAL", "True", "on"},
        {"PGHEAL", "1", "on"},
        {"PGHEAL", "0", "off"},
        {"PGHEAL", "no", "off"},
        {"PGHEAL_LOG", "false", "off"},
        {"PGHEAL_LOG_LEVEL", "WARNING", "warn"},
        {"PGHEAL_STANDBY", "off", "never"},
        {"PGHEAL_CONNECT", "never", "off"},
        {"PGHEAL_PING_AFTER", "false", "off"},
        {"PGHEAL_PING_AFTER", "0", "0s"},
        {"PGHEAL_RERUN_TERMINATED", "off", "never"},
        {"PGHEAL_RERUN_TERMINATED", "0", "never"},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_shown(cases[i][0], cases[i][1], cases[i][2]);
    /* Each of these could mean two things. */
    rejected("PGHEAL_RETRY", "true");
    rejected("PGHEAL_TIMEOUT", "never");
}

static void a_variable_that_is_gone_keeps_its_value_from_startup(void **state)
{
    (void)state;
    char *startup[] = {"PGHEAL_RETRY=exact", "PGHEAL_TIMEOUT=1", "PGHEAL_LISTEN=resume", NULL};
    char *current[] = {"PGHEAL_TIMEOUT=2", "PGHEAL_LISTEN=", NULL};
    policy_free(&reading.policy);
    policy_read((struct policy_sources){current, startup}, &reading);
    assert_int_equal(reading.policy.retry, RETRY_EXACT);
    assert_int_equal(reading.policy.timeout, 2000);
    assert_false(reading.policy.resume_listen);
}

static void dead_peer_is_off_at_zero_and_knows_when_it_was_given(void **state)
{
    (void)state;
    assert_shown("PGHEAL_DEAD_PEER", "0", "off");
    assert_true(accepted("PGHEAL_DEAD_PEER", "30s")->dead_peer_given);
    assert_false(accepted("PGHEAL_PING_AFTER", "0")->dead_peer_given);
    assert_int_equal(reading.policy.ping_after, 0);
}

static void a_count_is_a_bounded_whole_number(void **state)
{
    (void)state;
    assert_int_equal(accepted("PGHEAL_CONFLICT_RETRIES", " 010 ")->conflict_retries, 10);
    assert_shown("PGHEAL_CONFLICT_RETRIES", "1000000", "1000000");
    static const char *const typed[] = {"-1", "1.5", "3x", "1000001", "4294967297", "off"};
    for (size_t i = 0; i < COUNT(typed); i++)
        rejected("PGHEAL_CONFLICT_RETRIES", typed[i]);
}

static void hosts_are_split_into_host_and_port(void **state)
{
    (void)state;
    static const struct policy_host expected[] = {{"Db-2.internal", NULL}, {"10.0.0.3", "5433"},
                                                  {"::1", NULL},           {"fe80::1%eth0", "1"},
                                                  {"/run/my db", "6432"},  {"pg_4", "65535"}};
    assert_shown("PGHEAL_HOSTS",
                 " Db-2.internal , 10.0.0.3:5433,[::1],, [fe80::1%eth0]:1,\n/run/my db:6432,"
                 "pg_4 : 65535",
                 "Db-2.internal,10.0.0.3:5433,[::1],[fe80::1%eth0]:1,/run/my db:6432,pg_4:65535");
    assert_int_equal(reading.policy.host_count, COUNT(expected));
    for (size_t i = 0; i < COUNT(expected); i++) {
        assert_string_equal(reading.policy.hosts[i].host, expected[i].host);
        if (expected[i].port)
            assert_string_equal(reading.policy.hosts[i].port, expected[i].port);
        else
            assert_null(reading.policy.hosts[i].port);
    }
    assert_int_equal(accepted("PGHEAL_HOSTS", "a,")->host_count, 1);
    assert_int_equal(accepted("PGHEAL_HOSTS", ",")->host_count, 0);
}

static void a_bad_host_is_named_by_its_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a,b:0", "entry 2: the port"},
        {"a:65536", "entry 1: the port"},
        {"a:", "entry 1: the port"},
        {"a:-1", "entry 1: the port"},
        {"a:1 b:2", "entry 1: the port"},
        {"[::1]:x", "entry 1: the port"},
        {"postgres://me:secret@a/db", "entry 1: the port"},
        {"a,,::1", "entry 3: an IPv6 address needs brackets"},
        {"fd00::4:5432", "entry 1: an IPv6 address needs brackets"},
        {"[::1", "entry 1: brackets must hold"},
        {"[]", "entry 1: brackets must hold"},
        {"[db]:1", "entry 1: brackets must hold"},
        {"[::1%]", "entry 1: brackets must hold"},
        {"[::1]5432", "entry 1: only a colon"},
        {":5432", "entry 1: not a host"},
        {"a b", "entry 1: not a host"},
        {"a;b", "entry 1: not a host"},
        {"host=a", "entry 1: not a host"},
        {"a,'b'", "entry 2: not a host"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *problem = rejected("PGHEAL_HOSTS", cases[i][0]);
        if (strncmp(problem, cases[i][1], strlen(cases[i][1])) != 0)
            fail_msg("%s gave: %s", cases[i][0], problem);
    }
}

static void stateless_names_are_read_as_sql_reads_them(void **state)
{
    (void)state;
    assert_shown("PGHEAL_STATELESS", " My_Func() ,, uuid-ossp,geo.\"LookUp\",",
                 "my_func,uuid-ossp,geo.LookUp");
    assert_int_equal(reading.policy.stateless_count, 3);
    assert_non_null(strstr(rejected("PGHEAL_STATELESS", "a,b c"), "entry 2"));
    rejected("PGHEAL_STATELESS", "f(int)");
    rejected("PGHEAL_STATELESS", "a.\"b");
}

static void rules_are_kept_but_never_shown(void **state)
{
    (void)state;
    assert_shown("PGHEAL_SERIALIZE", " DELETE FROM T WHERE id = $1\n", "set");
    assert_string_equal(reading.policy.serialize, "DELETE FROM T WHERE id = $1");
}

static void a_bad_rule_is_pointed_at_by_line_and_character(void **state)
{
    (void)state;
    const char *problem = rejected(
        "PGHEAL_SERIALIZE", "DELETE FROM t WHERE id = $1;\nDELETE FROM \xc3\xa9 WHERE v = 'secret");
    assert_non_null(strstr(problem, "line 2, column 25: "));
    assert_null(strstr(problem, "secret"));
}

static void a_pasted_rule_that_could_never_match_is_rejected(void **state)
{
    (void)state;
    assert_string_equal(rejected("PGHEAL_SERIALIZE", "DELETE FROM t WHERE\u00a0id = $1"),
                        "line 1, column 20: this is not a plain space or a straight quote");
    rejected("PGHEAL_SERIALIZE", "DELETE FROM t WHERE id = $1 AND kind = \u2018page\u2019");
    accepted("PGHEAL_SERIALIZE", "DELETE FROM caf\u00e9 WHERE id = $1 AND name = 'd\u2019or'");
}

static void quotes_are_removed_only_as_a_pair(void **state)
{
    (void)state;
    accepted("PGHEAL_SERIALIZE", "\"DELETE FROM t WHERE id = $1 AND kind = 'a'\"");
    assert_string_equal(reading.policy.serialize, "DELETE FROM t WHERE id = $1 AND kind = 'a'");
    assert_shown("PGHEAL_STATELESS", "\"A\",\"B\"", "A,B");
    static const char *const typed[] = {"\"5", "\"5'", "'", "'5' '6'"};
    for (size_t i = 0; i < COUNT(typed); i++)
        assert_non_null(strstr(rejected("PGHEAL_TIMEOUT", typed[i]), "the quotes"));
}

static void a_comment_after_a_value_is_dropped_but_not_from_sql_or_a_path(void **state)
{
    (void)state;
    assert_shown("PGHEAL_TIMEOUT", "\"30s\"\t# for failovers", "30s");
    assert_shown("PGHEAL_LOG", "/var/log/app #2", "/var/log/app #2");
    accepted("PGHEAL_SERIALIZE", "DELETE FROM t WHERE doc #> '{a}' = $1");
    assert_non_null(strstr(reading.policy.serialize, "$1"));
    rejected("PGHEAL_TIMEOUT", "30#s");
}

static void a_log_file_is_an_absolute_path_that_keeps_its_case(void **state)
{
    (void)state;
    assert_shown("PGHEAL_LOG", " /var/log/My App.log ", "/var/log/My App.log");
    assert_int_equal(reading.policy.log_target.sink, LOG_SINK_FILE);
    rejected("PGHEAL_LOG", "pgheal.log");
    rejected("PGHEAL_LOG", "~/pgheal.log");
    assert_int_equal(reading.policy.log_target.sink, LOG_SINK_STDERR);
}

static void only_names_with_the_prefix_and_a_value_are_unknown(void **state)
{
    (void)state;
    struct policy_text name;
    assert_true(policy_is_unknown("PGHEAL_RETRY_COUNT=a=b", &name));
    assert_string_equal(name.text, "PGHEAL_RETRY_COUNT");
    assert_true(policy_is_unknown("PGHEAL_RETR=1", &name));
    static const char *const others[] = {"PGHEAL_RETRY=x", "PGHEAL=on",  "PGHEALTH=1",
                                         "LIBPGHEAL_X=1",  "PGHEAL_X= ", "PGHEAL_X"};
    for (size_t i = 0; i < COUNT(others); i++)
        assert_false(policy_is_unknown(others[i], &name));
}

/* Under the sanitizers, this also shows that no value is read out of bounds. */
static void whatever_is_accepted_is_shown_in_a_form_that_reads_back(void **state)
{
    (void)state;
    static const char *const pieces[] = {"0", "1", "99", ".",   " ",   "ms", "s", "min", ",",
                                         ":", "[", "]",  "::1", "off", "a",  "/", "%",   "\xff"};
    static const char *const names[] = {"PGHEAL_PING_AFTER", "PGHEAL_HOSTS", "PGHEAL_LOG"};
    unsigned seed = 1;
    unsigned good = 0;
    for (unsigned round = 0; round < 30000; round++) {
        struct policy_text typed = {0};
        for (int left = rand_r(&seed) % 6; left >= 0; left--)
            policy_text_add(&typed, "%s", pieces[(size_t)rand_r(&seed) % COUNT(pieces)]);
        const char *name = names[round % COUNT(names)];
        size_t index = read_one(name, typed.text);
        if (reading.findings[index].bad)
            continue;
        struct policy_text shown = policy_show(&policy_variables[index], &reading.policy);
        assert_shown(name, shown.text, shown.text);
        good++;
    }
    assert_in_range(good, 3000, 27000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_environment_gives_the_documented_defaults),
        cmocka_unit_test(each_word_sets_its_own_field),
        cmocka_unit_test(every_word_is_read_in_any_case_and_spacing_but_only_whole),
        cmocka_unit_test(empty_means_unset),
        cmocka_unit_test(durations_are_exact_in_milliseconds),
        cmocka_unit_test(doubtful_durations_are_rejected),
        cmocka_unit_test(durations_never_overflow),
        cmocka_unit_test(a_bare_number_that_looks_like_milliseconds_is_taken_with_a_doubt),
        cmocka_unit_test(common_synonyms_mean_the_word_of_the_table),
        cmocka_unit_test(a_variable_that_is_gone_keeps_its_value_from_startup),
        cmocka_unit_test(dead_peer_is_off_at_zero_and_knows_when_it_was_given),
        cmocka_unit_test(a_count_is_a_bounded_whole_number),
        cmocka_unit_test(hosts_are_split_into_host_and_port),
        cmocka_unit_test(a_bad_host_is_named_by_its_place),
        cmocka_unit_test(stateless_names_are_read_as_sql_reads_them),
        cmocka_unit_test(rules_are_kept_but_never_shown),
        cmocka_unit_test(a_bad_rule_is_pointed_at_by_line_and_character),
        cmocka_unit_test(a_pasted_rule_that_could_never_match_is_rejected),
        cmocka_unit_test(quotes_are_removed_only_as_a_pair),
        cmocka_unit_test(a_comment_after_a_value_is_dropped_but_not_from_sql_or_a_path),
        cmocka_unit_test(a_log_file_is_an_absolute_path_that_keeps_its_case),
        cmocka_unit_test(only_names_with_the_prefix_and_a_value_are_unknown),
        cmocka_unit_test(whatever_is_accepted_is_shown_in_a_form_that_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

static char directory[64];
static char path[96];
static int real_stderr;
/* stderr is a datagram socket during a test, so one read gives exactly one write. */
static int stderr_reader;
static char received[2 * LOG_MAX_LINE];

static int capture_stderr(void **state)
{
    (void)state;
    strcpy(directory, "/tmp/pgheal-log.XXXXXX");
    int ends[2];
    if (!mkdtemp(directory) || socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) != 0)
        return -1;
    snprintf(path, sizeof path, "%s/log", directory);
    real_stderr = dup(STDERR_FILENO);
    dup2(ends[0], STDERR_FILENO);
    stderr_reader = ends[1];
    log_configure((struct log_target){LOG_SINK_STDERR, NULL}, LOG_LEVEL_WARN);
    return close(ends[0]);
}

static int restore_stderr(void **state)
{
    (void)state;
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    close(stderr_reader);
    unlink(path);
    return rmdir(directory);
}

static const char *read_from(int descriptor)
{
    ssize_t length = read(descriptor, received, sizeof received - 1);
    received[length > 0 ? length : 0] = '\0';
    return received;
}

static const char *read_file(void)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    assert_true(file >= 0);
    read_from(file);
    close(file);
    return received;
}

static int lowest_free_descriptor(void)
{
    int descriptor = dup(stderr_reader);
    close(descriptor);
    return descriptor;
}

static void log_number(int number)
{
    errno = EDOM;
    log_event(LOG_LEVEL_WARN, "e", LOG_NUMBER("n", number));
    assert_int_equal(errno, EDOM);
}

static void a_line_is_one_write_of_its_fields(void **state)
{
    (void)state;
    log_event(LOG_LEVEL_WARN, "healed", LOG_TEXT("host", "db:5432"), LOG_TEXT("hint", NULL),
              LOG_NUMBER("attempts", 0), LOG_NUMBER("least", LLONG_MIN));
    assert_string_equal(read_from(stderr_reader),
                        "pgheal event=healed host=db:5432 attempts=0 least=-9223372036854775808\n");
    assert_string_equal(read_from(stderr_reader), "");
}

static void any_text_stays_one_field_on_one_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "\"\""},
        {"a b", "\"a b\""},
        {"a=b", "\"a=b\""},
        {"a\" event=\"b", "\"a\\\" event=\\\"b\""},
        {"a\\", "\"a\\\\\""},
        {"a\npgheal", "\"a\\npgheal\""},
        {"\r\x1b[0m\x7f", "\"\\u000d\\u001b[0m\\u007f\""},
        {"caf\xc3\xa9", "\"caf\xc3\xa9\""},
        {"%s%n", "%s%n"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char expected[128];
        snprintf(expected, sizeof expected, "pgheal event=e v=%s\n", cases[i][1]);
        log_event(LOG_LEVEL_WARN, "e", LOG_TEXT("v", cases[i][0]));
        assert_string_equal(read_from(stderr_reader), expected);
    }
}

static void a_long_value_is_cut_between_characters(void **state)
{
    (void)state;
    char value[LOG_MAX_VALUE + 2] = "";
    memset(value, 'x', LOG_MAX_VALUE);
    log_event(LOG_LEVEL_WARN, "e", LOG_TEXT("v", value));
    assert_null(strstr(read_from(stderr_reader), "..."));

    memcpy(value + LOG_MAX_VALUE - 1, "\xc3\xa9", 3);
    log_event(LOG_LEVEL_WARN, "e", LOG_TEXT("v", value), LOG_NUMBER("n", 1));
    assert_non_null(strstr(read_from(stderr_reader), "xx... n=1\n"));
}

static void a_field_that_does_not_fit_is_left_out_whole(void **state)
{
    (void)state;
    char value[LOG_MAX_VALUE + 1] = "";
    memset(value, '\1', LOG_MAX_VALUE);
    log_event(LOG_LEVEL_WARN, "e", LOG_TEXT("first", value), LOG_TEXT("second", value),
              LOG_NUMBER("n", 1));
    assert_non_null(strstr(read_from(stderr_reader), "\\u0001\" n=1\n"));
    assert_null(strstr(received, "second"));
    assert_true(strlen(received) <= PIPE_BUF);
}

static void nothing_is_logged_above_the_level_or_when_off(void **state)
{
    (void)state;
    log_configure((struct log_target){LOG_SINK_STDERR, NULL}, LOG_LEVEL_INFO);
    log_event(LOG_LEVEL_DEBUG, "debug", LOG_NUMBER("n", 1));
    log_event(LOG_LEVEL_INFO, "info", LOG_NUMBER("n", 1));
    assert_string_equal(read_from(stderr_reader), "pgheal event=info n=1\n");

    log_configure((struct log_target){LOG_SINK_OFF, NULL}, LOG_LEVEL_DEBUG);
    log_number(1);
    assert_string_equal(read_from(stderr_reader), "");
}

static void a_file_is_appended_to_with_time_and_pid(void **state)
{
    (void)state;
    log_configure((struct log_target){LOG_SINK_FILE, path}, LOG_LEVEL_WARN);
    time_t before = time(NULL);
    log_number(1);
    log_number(2);

    struct tm parts = {0};
    const char *rest = strptime(read_file(), "pgheal event=e n=1 time=%Y-%m-%dT%H:%M:%SZ", &parts);
    assert_non_null(rest);
    assert_in_range(timegm(&parts), before, time(NULL));
    char expected[64];
    snprintf(expected, sizeof expected, " pid=%d\npgheal event=e n=2 time=", (int)getpid());
    assert_memory_equal(rest, expected, strlen(expected));
    assert_string_equal(read_from(stderr_reader), "");
}

static void a_file_is_not_held_open_so_it_can_be_rotated(void **state)
{
    (void)state;
    log_configure((struct log_target){LOG_SINK_FILE, path}, LOG_LEVEL_WARN);
    int free_before = lowest_free_descriptor();
    log_number(1);
    assert_int_equal(lowest_free_descriptor(), free_before);
    assert_int_equal(unlink(path), 0);
    log_number(2);
    assert_non_null(strstr(read_file(), "n=2"));
}

static void syslog_gets_a_datagram_with_priority_name_and_pid(void **state)
{
    (void)state;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int daemon = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(daemon, (struct sockaddr *)&address, sizeof address), 0);
    int free_before = lowest_free_descriptor();

    log_configure((struct log_target){LOG_SINK_SYSLOG, path}, LOG_LEVEL_WARN);
    log_number(1);
    char expected[64];
    snprintf(expected, sizeof expected, "<12>pgheal[%d]: event=e n=1", (int)getpid());
    assert_string_equal(read_from(daemon), expected);
    assert_int_equal(lowest_free_descriptor(), free_before);
    close(daemon);
}

static void a_line_that_cannot_be_delivered_goes_to_stderr(void **state)
{
    (void)state;
    log_configure((struct log_target){LOG_SINK_SYSLOG, path}, LOG_LEVEL_WARN);
    log_number(1);
    assert_string_equal(read_from(stderr_reader), "pgheal event=e n=1\n");
    log_configure((struct log_target){LOG_SINK_FILE, directory}, LOG_LEVEL_WARN);
    log_number(2);
    assert_string_equal(read_from(stderr_reader), "pgheal event=e n=2\n");
}

static void a_socket_that_took_the_number_of_stderr_gets_nothing(void **state)
{
    (void)state;
    fcntl(STDERR_FILENO, F_SETFD, FD_CLOEXEC); /* as libpq makes its sockets */
    log_number(1);
    assert_string_equal(read_from(stderr_reader), "");
}

static void make_stderr_a_broken_pipe(void)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    dup2(ends[1], STDERR_FILENO);
    close(ends[0]);
    close(ends[1]);
}

static void a_broken_pipe_raises_no_signal(void **state)
{
    (void)state;
    make_stderr_a_broken_pipe();
    signal(SIGPIPE, SIG_DFL);
    log_number(1);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGPIPE));
}

static void a_sigpipe_that_the_program_is_owed_stays_pending(void **state)
{
    (void)state;
    make_stderr_a_broken_pipe();
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    sigprocmask(SIG_BLOCK, &only, NULL);
    log_number(1);
    assert_int_equal(sigtimedwait(&only, NULL, &(struct timespec){0}), -1);
    raise(SIGPIPE);
    log_number(2);
    assert_int_equal(sigtimedwait(&only, NULL, &(struct timespec){0}), SIGPIPE);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

static void a_file_size_limit_raises_no_signal(void **state)
{
    (void)state;
    log_configure((struct log_target){LOG_SINK_FILE, path}, LOG_LEVEL_WARN);
    signal(SIGXFSZ, SIG_DFL);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, limit.rlim_max});
    log_number(1);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_string_equal(read_from(stderr_reader), "pgheal event=e n=1\n");
}

#define CAPTURED(test) cmocka_unit_test_setup_teardown(test, capture_stderr, restore_stderr)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CAPTURED(a_line_is_one_write_of_its_fields),
        CAPTURED(any_text_stays_one_field_on_one_line),
        CAPTURED(a_long_value_is_cut_between_characters),
        CAPTURED(a_field_that_does_not_fit_is_left_out_whole),
        CAPTURED(nothing_is_logged_above_the_level_or_when_off),
        CAPTURED(a_file_is_appended_to_with_time_and_pid),
        CAPTURED(a_file_is_not_held_open_so_it_can_be_rotated),
        CAPTURED(syslog_gets_a_datagram_with_priority_name_and_pid),
        CAPTURED(a_line_that_cannot_be_delivered_goes_to_stderr),
        CAPTURED(a_socket_that_took_the_number_of_stderr_gets_nothing),
        CAPTURED(a_broken_pipe_raises_no_signal),
        CAPTURED(a_sigpipe_that_the_program_is_owed_stays_pending),
        CAPTURED(a_file_size_limit_raises_no_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

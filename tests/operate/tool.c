#include "operate/tool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct output shell(const char *format, ...)
{
    struct text line;
    va_list arguments;
    va_start(arguments, format);
    REQUIRE(vsnprintf(line.text, sizeof line.text, format, arguments) < (int)sizeof line.text);
    va_end(arguments);

    struct text path = scratch_path("shell.out");
    unlink(path.text);
    int status = process_wait(process_start(
        (struct command){.arguments = ARGUMENTS("sh", "-c", line.text), .output = path.text}));
    return (struct output){status, file_read(path.text)};
}

/* What follows the label, or NULL. */
static const char *after_label(const char *report, const char *label)
{
    for (const char *line = report; *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \n");
        if (strncmp(line, label, strlen(label)) == 0 && line[strlen(label)] == ' ')
            return line + strlen(label);
    }
    return NULL;
}

long report_count(const char *report, const char *label)
{
    long count = 0;
    for (const char *rest = report; (rest = after_label(rest, label)); rest += strcspn(rest, "\n"))
        count += strtol(rest, NULL, 10);
    return count;
}

double report_time_share(const char *report, const char *label)
{
    const char *rest = after_label(report, label);
    if (!rest)
        FAIL("no line starts with \"%s\" in:\n%s", label, report);
    rest = strchr(rest, '%') + 1;
    return strtod(rest + strspn(rest, " <>"), NULL);
}

double metric_sum(const char *metrics, const char *name, const char *label)
{
    double sum = 0;
    for (const char *at = metrics; *at; at += strcspn(at, "\n"), at += *at == '\n') {
        struct text line = text_of("%.*s", (int)strcspn(at, "\n"), at);
        if (strstr(line.text, text_of("%s{", name).text) == line.text && strstr(line.text, label))
            sum += strtod(strrchr(line.text, ' '), NULL);
    }
    return sum;
}

const char *metrics_of(pid_t pid)
{
    struct output output = shell("pgheal-check --pid %d --prometheus", pid);
    if (output.status != 0)
        FAIL("process %d cannot be asked: %s", pid, output.text);
    return output.text;
}

void check_says(const char *file, int line, const char *text, const char *part, bool expected)
{
    if ((strstr(text, part) != NULL) != expected)
        fail_at(file, line, "\"%s\" should%s be in:\n%s", part, expected ? "" : " not", text);
}

void check_count(const char *file, int line, const char *report, const char *label, long count)
{
    if (report_count(report, label) != count)
        fail_at(file, line, "\"%s\" should be %ld in:\n%s", label, count, report);
}

void check_metric(const char *file, int line, const char *metrics, const char *name,
                  const char *label, long sum)
{
    if (metric_sum(metrics, name, label) != (double)sum)
        fail_at(file, line, "%s with %s should be %ld in:\n%s", name, label, sum, metrics);
}

struct dialogue driver_start(const char *prefix, const struct driver *driver, struct proxy *proxy)
{
    struct text line = text_of("exec %s %s %d 2>%s", prefix, driver->command, proxy_port(proxy),
                               scratch_path("driver.err").text);
    return dialogue_start(ARGUMENTS("sh", "-c", line.text));
}

bool driver_runs(struct dialogue program, const char *sql)
{
    dialogue_say(program, sql);
    for (;;) {
        struct text line = dialogue_hear(program);
        if (strcmp(line.text, "exited") == 0)
            FAIL("the program ended:\n%s", file_read(scratch_path("driver.err").text));
        if (strcmp(line.text, "ok") == 0 || strcmp(line.text, "error") == 0)
            return line.text[0] == 'o';
    }
}

const char *driver_finish(struct dialogue program)
{
    assert_int_equal(dialogue_finish(program), 0);
    return file_read(scratch_path("driver.err").text);
}

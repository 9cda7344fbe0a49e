/* Runs pgheal-check, and reads what it says. */
#pragma once

#include "support/case.h"
#include "support/dialogue.h"

struct output {
    int status;
    const char *text; /* stdout and stderr */
};

/* Runs a line of sh, without pgheal preloaded. */
struct output shell(const char *format, ...) PRINTF_LIKE(1);

/* Adds up the numbers that follow the label, on the lines of a report that start with it. */
long report_count(const char *report, const char *label);
/* The last percentage on the first such line. */
double report_time_share(const char *report, const char *label);

/* Adds up the samples whose line starts with name and holds label. */
double metric_sum(const char *metrics, const char *name, const char *label);
const char *metrics_of(pid_t pid);

#define assert_says(text, part) check_says(HERE, text, part, true)
#define assert_never_says(text, part) check_says(HERE, text, part, false)
#define assert_count(report, label, count) check_count(HERE, report, label, count)
#define assert_metric(metrics, name, label, sum) check_metric(HERE, metrics, name, label, sum)
void check_says(const char *file, int line, const char *text, const char *part, bool expected);
void check_count(const char *file, int line, const char *report, const char *label, long count);
void check_metric(const char *file, int line, const char *metrics, const char *name,
                  const char *label, long sum);

/* The programs of tests/drivers, which take a port and then a statement a line. */
struct driver {
    const char *name;
    const char *command;
    bool uses_transactions; /* wraps each statement in BEGIN and COMMIT */
};

#define PROGRAMS "tests/drivers/programs/"
static const struct driver drivers[] = {
    {"psycopg2", "/usr/bin/python3 " PROGRAMS "statements.py psycopg2", true},
    {"psycopg2_epoll", "/usr/bin/python3 " PROGRAMS "statements.py psycopg2_epoll", false},
    {"php_pgsql", "php " PROGRAMS "statements.php pgsql", false},
    {"ruby_pg", "ruby " PROGRAMS "statements.rb pg", false},
};

/* This one goes on with its handle after a loss. */
static const struct driver *const php_pgsql = &drivers[2];

/* Starts the driver's program after this prefix, such as "pgheal-check --drill". */
struct dialogue driver_start(const char *prefix, const struct driver *driver, struct proxy *proxy);
/* Whether the statement succeeded. */
bool driver_runs(struct dialogue program, const char *sql);
/* Ends the program, and returns all that it and pgheal-check wrote to stderr. */
const char *driver_finish(struct dialogue program);

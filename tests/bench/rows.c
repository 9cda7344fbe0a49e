#include "bench/rows.h"

enum {
    POLICIES = 1U << SAFE | 1U << EXACT | 1U << REPLAY,
    CONTROLS = 1U << BARE | 1U << CONTROL,
    EVERYONE = (1U << CONTENDERS) - 1
};

static const struct unit nanoseconds = {"ns", 1, 1};
static const struct unit microseconds = {"µs", 1e3, 1};
static const struct unit milliseconds = {"ms", 1e6, 3};
static const struct unit whole_milliseconds = {"ms", 1e6, 0};
static const struct unit bytes = {"bytes", 1, 0};
static const struct unit kilobytes = {"KB", 1024, 2};
static const struct unit throughput = {"tps", 1, 0};

#define STATEMENT(row, kind, times)                                                                \
    .name = (row), .work = (kind), .sit = sit_workers, .contenders = EVERYONE,                     \
    .sittings = (times), .rounds = 12, .unit = &microseconds

#define READ(row, kind, ratio) STATEMENT(row, kind, 41), .goal = AT_MOST, .target = (ratio)

#define COLD(row, ratio)                                                                           \
    .name = "cold-" row, .work = "cold-" row, .sit = sit_workers, .size = 200, .is_cold = true,    \
    .contenders = CONTROLS | POLICIES, .sittings = 9, .rounds = 20, .unit = &microseconds,         \
    .goal = AT_MOST, .target = (ratio)

#define HEAL(row, kind, times)                                                                     \
    .name = (row), .work = (kind), .bare_work = "reconnect", .sit = sit_workers,                   \
    .sittings = (times), .rounds = 8, .unit = &milliseconds

/* The figure is for one of the size's many items. */
#define LARGE(row, count)                                                                          \
    .name = (row), .work = (row), .sit = sit_workers, .size = (count), .sittings = 6, .rounds = 1

const struct row rows[] = {
    {READ("simple", "simple", 1.02), .title = "Indexed SELECT, simple protocol, one CPU"},
    {READ("simple-2", "simple", 1.02), .title = "Indexed SELECT, simple protocol, two CPUs",
     .placement = TWO_CPUS},
    {READ("prepared", "prepared", 1.03), .title = "The same, prepared, blocking, one CPU"},
    {READ("prepared-2", "prepared", 1.03), .title = "The same, prepared, blocking, two CPUs",
     .placement = TWO_CPUS},
    {READ("async", "async", 1.03), .title = "The same, prepared, asynchronous, one CPU"},
    {READ("async-2", "async", 1.03), .title = "The same, prepared, asynchronous, two CPUs",
     .placement = TWO_CPUS},
    {STATEMENT("function", "function", 15), .title = "Indexed SELECT that calls a function"},
    {STATEMENT("write", "write", 15), .title = "Standalone UPDATE", .goal = AT_MOST,
     .target = 1.03},
    {STATEMENT("transaction", "transaction", 15), .title = "BEGIN, SELECT, UPDATE, COMMIT",
     .goal = AT_MOST, .target = 1.03},
    {COLD("simple", 1.02), .title = "Cold: indexed SELECT, simple protocol"},
    {COLD("prepared", 1.03), .title = "Cold: the same, prepared, blocking"},
    {COLD("async", 1.03), .title = "Cold: the same, prepared, asynchronous"},
    {COLD("write", 1.03), .title = "Cold: standalone UPDATE"},
    {COLD("transaction", 1.03), .title = "Cold: BEGIN, SELECT, UPDATE, COMMIT"},
    {.name = "connect",
     .title = "Connect, one statement, finish",
     .sit = sit_workers,
     .work = "connect",
     .contenders = CONTROLS | POLICIES,
     .sittings = 9,
     .rounds = 12,
     .unit = &milliseconds,
     .goal = AT_MOST,
     .target = 1.08},
    {.name = "pgbench",
     .title = "pgbench select-only, eight threads",
     .sit = sit_pgbench,
     .work = "pgbench",
     .contenders = EVERYONE,
     .sittings = 9,
     .rounds = 20,
     .placement = ANY_CPU,
     .unit = &throughput,
     .goal = AT_LEAST,
     .target = 0.97},
    {HEAL("heal-built-in", "heal-built-in", 11),
     .title = "First statement after an idle loss, 20 settings, 200 prepared", .size = 200,
     .contenders = EVERYONE, .goal = AT_MOST, .target = 2},
    {HEAL("heal", "heal", 11), .title = "The same, where 15 of the settings are custom",
     .size = 200, .contenders = EVERYONE, .goal = AT_MOST, .target = 2},
    {HEAL("heal-2000", "heal", 7), .title = "The same with 2,000 prepared, against 200",
     .size = 2000, .baseline_size = 200, .contenders = 1U << CONTROL | POLICIES,
     .goal = NOT_SHOWN_ABOVE, .target = 1},
    {HEAL("heal-function", "heal-after-function", 7),
     .title = "The same with 200 prepared, after a call of a function", .size = 200,
     .contenders = CONTROLS | POLICIES},
    {.name = "ready",
     .title = "Server ready again to first result",
     .sit = sit_through_outage,
     .work = "moment",
     .bare_work = "moment-by-retrying",
     .contenders = EVERYONE,
     .sittings = 15,
     .rounds = 1,
     .placement = ANY_CPU,
     .unit = &whole_milliseconds,
     .comparison = WORST,
     .goal = AT_MOST,
     .target = 120},
    {.name = "start",
     .title = "Start of a process that never uses libpq",
     .sit = sit_process_start,
     .work = "start",
     .contenders = CONTROLS | POLICIES,
     .sittings = 31,
     .rounds = 30,
     .unit = &milliseconds,
     .comparison = DIFFERENCE,
     .goal = AT_MOST,
     .target = 0.15},
    {.name = "memory",
     .title = "Heap for an idle connection",
     .sit = sit_workers,
     .work = "memory",
     .size = 50,
     .contenders = CONTROLS | POLICIES,
     .sittings = 6,
     .rounds = 1,
     .unit = &kilobytes,
     .comparison = DIFFERENCE,
     .goal = AT_MOST,
     .target = 8},
    {.name = "crowd",
     .title = "Indexed SELECT with 1,000 connections open, against 10",
     .sit = sit_workers,
     .work = "crowd-statement",
     .size = 1000,
     .baseline_size = 10,
     .contenders = 1U << CONTROL | POLICIES,
     .sittings = 9,
     .rounds = 30,
     .unit = &microseconds,
     .goal = NOT_SHOWN_ABOVE,
     .target = 1},
    {.name = "crowd-call",
     .title = "`PQtransactionStatus` with 1,000 open, against 10",
     .sit = sit_workers,
     .work = "crowd-call",
     .size = 1000,
     .baseline_size = 10,
     .contenders = 1U << CONTROL | POLICIES,
     .sittings = 6,
     .rounds = 30,
     .unit = &nanoseconds,
     .comparison = DIFFERENCE,
     .goal = AT_MOST,
     .target = 5},
    {LARGE("pipeline", 100000), .title = "A request in a pipeline 100,000 deep, against 10,000",
     .baseline_size = 10000, .contenders = 1U << CONTROL | POLICIES, .unit = &microseconds},
    {LARGE("pipeline-memory", 100000), .title = "Heap for a request in a pipeline 100,000 deep",
     .contenders = CONTROLS | POLICIES, .unit = &bytes, .comparison = DIFFERENCE},
    {LARGE("listing", 30000),
     .title = "Listing 30,000 prepared after a loss, for each, against 3,000",
     .baseline_size = 3000, .contenders = 1U << SAFE, .unit = &microseconds},
};

const size_t row_count = COUNT_OF(rows);

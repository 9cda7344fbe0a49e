/* pgbench cannot run for less than a second, and a machine's speed drifts faster than that. So all
 * the entrants' pgbenches run at once, stopped but for short turns, and their logs tell afterwards
 * how many transactions ended within each turn. */
#include "bench/clock.h"
#include "bench/sitting.h"
#include "support/process.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WARM_UP_MS = 100,
    SETTLE_MS = 3, /* for the threads to wake, and the last entrant's backends to finish */
    TURN_MS = 17,
    LOG_FIELDS = 6 /* client, transaction, latency, script, seconds, microseconds */
};

static struct window {
    double start, end;
} windows[CONTENDERS][MOST_ROUNDS];

static struct text log_prefix(const struct entrant *entrant)
{
    return scratch_path(text_of("pgbench-%d", entrant->contender).text);
}

static void suspend(const struct entrant *entrant)
{
    int status = 0;
    REQUIRE(kill(entrant->pid, SIGSTOP) == 0);
    REQUIRE(waitpid(entrant->pid, &status, WUNTRACED) == entrant->pid && WIFSTOPPED(status));
}

/* Each thread has a log, which gets its first bytes after some hundred transactions. */
static bool is_under_way(const struct entrant *entrant)
{
    struct stat first;
    struct text path = text_of("%s.%d", log_prefix(entrant).text, entrant->pid);
    return stat(path.text, &first) == 0 && first.st_size > 0;
}

/* The built-in select-only script at scale 1, with an empty query before its statement. */
static struct text script_with_ping(void)
{
    struct text path = scratch_path("ping.sql");
    file_write(path.text, "w",
               "\\set aid random(1, 100000)\n;\n"
               "SELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n");
    return text_of("--file=%s", path.text);
}

static void start(struct entrant *entrant, const struct stage *stage)
{
    struct text script = entrant->contender == PING ? script_with_ping() : text_of("--select-only");
    entrant_start(entrant, ARGUMENTS(server_program("pgbench").text, script.text, "--no-vacuum",
                                     "--client=8", "--jobs=8", "--time=600", "--log",
                                     "--log-prefix", log_prefix(entrant).text,
                                     contender_conninfo(entrant->contender, stage)));
    AWAIT(is_under_way(entrant));
    sleep_ms(WARM_UP_MS);
    suspend(entrant);
}

static double turn(struct entrant *entrant, size_t round)
{
    struct window *window = &windows[entrant->contender][round];
    REQUIRE(kill(entrant->pid, SIGCONT) == 0);
    sleep_ms(SETTLE_MS);
    window->start = clock_ns(CLOCK_REALTIME);
    sleep_ms(TURN_MS);
    window->end = clock_ns(CLOCK_REALTIME);
    suspend(entrant);
    return 0;
}

static void tally_log(struct entrant *entrant, const char *path, size_t rounds)
{
    char *text = file_read(path);
    for (char *rest = text; *rest != '\0'; rest++) {
        long long fields[LOG_FIELDS];
        for (size_t i = 0; i < LOG_FIELDS; i++)
            fields[i] = strtoll(rest, &rest, 10);
        REQUIRE(*rest == '\n');
        double ended = (double)fields[4] * 1e9 + (double)fields[5] * 1e3;
        for (size_t round = 0; round < rounds; round++) {
            struct window window = windows[entrant->contender][round];
            if (ended >= window.start && ended < window.end)
                entrant->samples[round] += 1e9 / (window.end - window.start);
        }
    }
    free(text);
}

/* The alarm is how pgbench learns that its time is up. */
static void finish(struct entrant *entrant, size_t rounds)
{
    REQUIRE(kill(entrant->pid, SIGALRM) == 0 && kill(entrant->pid, SIGCONT) == 0);
    entrant_finish(entrant);
    glob_t logs;
    REQUIRE(glob(text_of("%s.*", log_prefix(entrant).text).text, 0, NULL, &logs) == 0);
    for (size_t i = 0; i < logs.gl_pathc; i++) {
        tally_log(entrant, logs.gl_pathv[i], rounds);
        REQUIRE(unlink(logs.gl_pathv[i]) == 0);
    }
    globfree(&logs);
}

void sit_pgbench(struct sitting *sitting)
{
    for (size_t i = 0; i < sitting->count; i++)
        start(&sitting->entrants[i], sitting->stage);
    sitting_interleave(sitting, turn);
    for (size_t i = 0; i < sitting->count; i++)
        finish(&sitting->entrants[i], sitting->rounds);
}

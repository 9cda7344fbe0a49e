#include "bench/sitting.h"

#include "bench/clock.h"
#include "support/process.h"

#include <errno.h>
#include <libgen.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Long enough for the backoff to reach its ceiling, and then varied to sample its phases. */
    SHORTEST_OUTAGE_MS = 500,
    OUTAGE_SPREAD_MS = 250
};

static void shuffle(size_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = (size_t)random() % (i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

void sitting_interleave(struct sitting *sitting, double (*turn)(struct entrant *, size_t round))
{
    size_t order[COUNT_OF(sitting->entrants)];
    size_t count = sitting->count;
    for (size_t pass = 0; pass <= sitting->rounds; pass++) {
        size_t round = pass > 0 ? pass - 1 : 0;
        shuffle(order, count);
        for (size_t i = 0; i < count; i++) {
            struct entrant *entrant = &sitting->entrants[order[i]];
            entrant->samples[round] = turn(entrant, round);
        }
    }
}

static void cue(const struct entrant *worker)
{
    REQUIRE(write(worker->socket, "", 1) == 1);
}

static double await_answer(const struct entrant *worker)
{
    double value = 0;
    if (read(worker->socket, &value, sizeof value) != sizeof value)
        FAIL("%s failed at %s", contender_name(worker->contender), worker->work);
    return value;
}

static void start_workers(struct sitting *sitting)
{
    const struct stage *stage = sitting->stage;
    struct text program =
        text_of("%s/worker", dirname(text_of("%s", program_invocation_name).text));
    size_t order[COUNT_OF(sitting->entrants)];
    size_t count = sitting->count;
    shuffle(order, count);
    for (size_t i = 0; i < count; i++) {
        struct entrant *worker = &sitting->entrants[order[i]];
        entrant_start(worker,
                      ARGUMENTS(program.text, worker->work, text_of("%u", worker->size).text,
                                worker->contender == PING ? "ping" : "plain",
                                contender_conninfo(worker->contender, stage),
                                stage->server->conninfo, stage->crowd_conninfo.text));
        await_answer(worker);
    }
}

static void finish_workers(struct sitting *sitting)
{
    for (size_t i = 0; i < sitting->count; i++)
        entrant_finish(&sitting->entrants[i]);
}

static double worker_turn(struct entrant *worker, size_t round)
{
    (void)round;
    cue(worker);
    return await_answer(worker);
}

void sit_workers(struct sitting *sitting)
{
    start_workers(sitting);
    sitting_interleave(sitting, worker_turn);
    finish_workers(sitting);
}

void sit_through_outage(struct sitting *sitting)
{
    struct server *server = sitting->stage->server;
    start_workers(sitting);
    for (size_t round = 0; round < sitting->rounds; round++) {
        server_stop(server);
        for (size_t i = 0; i < sitting->count; i++)
            cue(&sitting->entrants[i]);
        sleep_ms(SHORTEST_OUTAGE_MS + random() % OUTAGE_SPREAD_MS);
        server_start(server);
        double ready = now_ns();
        for (size_t i = 0; i < sitting->count; i++)
            sitting->entrants[i].samples[round] = await_answer(&sitting->entrants[i]) - ready;
    }
    finish_workers(sitting);
}

static double process_start_turn(struct entrant *entrant, size_t round)
{
    (void)round;
    char *const *environment = contender_environment(entrant->contender);
    char *const *arguments = (char *const *)ARGUMENTS("/bin/true");
    pid_t pid = 0;
    int status = 0;
    double start = now_ns();
    REQUIRE(posix_spawn(&pid, arguments[0], NULL, NULL, arguments, environment) == 0);
    REQUIRE(waitpid(pid, &status, 0) == pid && status == 0);
    return now_ns() - start;
}

void sit_process_start(struct sitting *sitting)
{
    sitting_interleave(sitting, process_start_turn);
}

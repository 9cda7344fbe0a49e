#include "chaos/trial.h"

#include "support/process.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Operations that each teller completes between faults. At least two, since the first may have
     * had its answer before the fault; after the second no further error can be due to it. */
    SHORTEST_CALM = 2,
    CALM_SPREAD = 4,
    /* Then the books are audited and all starts anew, so that a late fault costs no more than an
     * early one. */
    FAULTS_PER_ROUND = 250,
    PROGRESS_EVERY_MS = 5000
};

struct bank {
    pid_t pid;
    struct text journal;
};

/* In memory that its process shares with the trial's. */
struct round {
    pid_t pid; /* 0 unless it runs */
    unsigned first_fault;
    struct plan plan;
    struct text log;
    struct trial found;
};

static struct text file_of(const struct round *round, const char *name)
{
    return scratch_path(text_of("%s.%u", name, round->first_fault).text);
}

static const char *name_of(struct plan plan)
{
    return plan.with_pgheal ? "with pgheal" : "without pgheal";
}

static struct bank bank_start(const struct cluster *cluster, const char *board,
                              const struct round *round)
{
    struct plan plan = round->plan;
    struct bank bank = {.journal = file_of(round, "journal")};
    file_write(bank.journal.text, "w", "");
    struct text program = text_of("%s/bank", dirname(text_of("%s", program_invocation_name).text));
    bank.pid = process_start((struct command){
        .arguments = ARGUMENTS(program.text, cluster->conninfo.text, board, bank.journal.text,
                               text_of("%u", plan.seed).text, text_of("%u", plan.orm_tellers).text),
        .output = plan.log,
        .preloaded = plan.with_pgheal,
    });
    return bank;
}

static void await_calm(struct cluster *cluster, const struct bank *bank)
{
    unsigned operations = SHORTEST_CALM + dice_roll(&cluster->dice, CALM_SPREAD + 1);
    if (!scoreboard_await_every_teller(cluster->board, operations))
        FAIL("the bank program %s", process_is_alive(bank->pid) ? "hangs" : "died");
}

static void add_tally(struct fault_tally *sum, struct fault_tally more)
{
    sum->injected += more.injected;
    sum->unseen += more.unseen;
    sum->errors += more.errors;
}

static void close_and_audit(struct trial *trial, const struct bank *bank,
                            const struct cluster *cluster, const char *log)
{
    cluster->board->closing = true;
    scoreboard_wake(cluster->board);
    if (process_wait(bank->pid) != 0)
        FAIL("the bank program failed");
    trial->errors_outside_transfers += cluster->board->errors_outside_transfers;
    books_audit(&trial->audit, cluster->primary.server, bank->journal.text, log);
    for (size_t kind = 0; kind < VIOLATION_KINDS; kind++)
        trial->audit.violations[kind] += cluster->board->violations[kind];
}

static bool is_late(struct plan plan, int64_t start)
{
    return (now_ms() - start) / 1000 >= plan.seconds;
}

static void run_round(struct round *round, int64_t start)
{
    struct plan plan = round->plan;
    struct trial *found = &round->found;
    struct text board = file_of(round, "scoreboard");
    unlink(board.text);
    struct cluster cluster = cluster_start(plan.replication, scoreboard_map(board.text), plan.seed);
    cluster.board->tellers = plan.tellers;
    found->server_version = cluster.primary.server->version;
    struct bank bank = bank_start(&cluster, board.text, round);
    await_calm(&cluster, &bank);
    do {
        unsigned number = round->first_fault + found->all.injected;
        size_t kind = fault_choose(&cluster, number);
        file_write(plan.log, "a",
                   text_of("fault %u: %s\n", number + 1, fault_kinds[kind].name).text);
        int64_t began = now_ms();
        fault_inject(&cluster, kind);
        await_calm(&cluster, &bank);
        file_write(plan.log, "a",
                   text_of("over after %jd ms\n", (intmax_t)(now_ms() - began)).text);

        unsigned errors = cluster.board->errors - found->all.errors;
        add_tally(&found->by_kind[kind], (struct fault_tally){1, errors == 0, errors});
        add_tally(&found->all, (struct fault_tally){1, errors == 0, errors});
    } while (found->all.injected < plan.faults && !is_late(plan, start));
    close_and_audit(found, &bank, &cluster, plan.log);
    cluster_remove(&cluster);
}

/* A round's proxies and reserved ports end only with its process. */
static void start_round(struct round *round, struct plan plan, unsigned first_fault, int64_t start)
{
    *round = (struct round){.first_fault = first_fault, .plan = plan};
    round->log = file_of(round, "log");
    round->plan.log = round->log.text;
    if ((round->plan.faults -= first_fault) > FAULTS_PER_ROUND)
        round->plan.faults = FAULTS_PER_ROUND;
    file_write(round->log.text, "w", "");
    pid_t parent = getpid();
    fflush(NULL);
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0) {
        REQUIRE(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent);
        run_round(round, start);
        _exit(EXIT_SUCCESS);
    }
    round->pid = pid;
}

static void add_findings(struct trial *trial, const struct trial *found)
{
    for (size_t kind = 0; kind < FAULT_KINDS; kind++)
        add_tally(&trial->by_kind[kind], found->by_kind[kind]);
    add_tally(&trial->all, found->all);
    for (size_t kind = 0; kind < VIOLATION_KINDS; kind++) {
        trial->audit.violations[kind] += found->audit.violations[kind];
        trial->violations += found->audit.violations[kind];
    }
    trial->audit.acknowledged += found->audit.acknowledged;
    trial->audit.in_doubt += found->audit.in_doubt;
    trial->audit.lost_in_failover += found->audit.lost_in_failover;
    trial->errors_outside_transfers += found->errors_outside_transfers;
    trial->server_version = found->server_version;
    trial->rounds++;
}

static void collect_if_over(struct trial *trial, struct round *round, const char *log)
{
    int status;
    if (!round->pid || waitpid(round->pid, &status, WNOHANG) != round->pid)
        return;
    round->pid = 0;
    char *lines = file_read(round->log.text);
    file_write(log, "a", lines);
    free(lines);
    if (status != 0) {
        process_wait(
            process_start((struct command){.arguments = ARGUMENTS("tail", "-n", "30", log)}));
        FAIL("the run could not finish; the end of its log is above");
    }
    add_findings(trial, &round->found);
}

static void show_progress(const struct trial *trial, const struct round *rounds, struct plan plan)
{
    struct fault_tally all = trial->all;
    for (const struct round *round = rounds; round < rounds + plan.jobs; round++)
        if (round->pid)
            add_tally(&all, round->found.all);
    fprintf(stderr, "%s: %u s, %u faults, %u errors seen\n", name_of(plan), trial->seconds,
            all.injected, all.errors);
}

struct trial trial_run(struct plan plan)
{
    file_write(plan.log, "a", text_of("run %s\n", name_of(plan)).text);
    struct round *rounds = mmap(NULL, plan.jobs * sizeof *rounds, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(rounds != MAP_FAILED);
    struct trial trial = {0};
    struct dice seeds = dice_seeded(plan.seed, 0);
    int64_t start = now_ms(), last_progress = start;
    for (unsigned started = 0; !started || started > trial.rounds; sleep_ms(50)) {
        for (struct round *round = rounds; round < rounds + plan.jobs; round++) {
            collect_if_over(&trial, round, plan.log);
            if (round->pid || (uint64_t)started * FAULTS_PER_ROUND >= plan.faults ||
                is_late(plan, start))
                continue;
            plan.seed = dice_roll(&seeds, UINT_MAX);
            start_round(round, plan, started++ * FAULTS_PER_ROUND, start);
        }
        trial.seconds = (unsigned)((now_ms() - start) / 1000);
        if (now_ms() - last_progress >= PROGRESS_EVERY_MS) {
            last_progress = now_ms();
            show_progress(&trial, rounds, plan);
        }
    }
    return trial;
}

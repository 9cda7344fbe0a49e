#include "chaos/trial.h"

#include "support/process.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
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

static const char *name_of(struct plan plan)
{
    return plan.with_pgheal ? "with pgheal" : "without pgheal";
}

static struct bank bank_start(const struct cluster *cluster, const char *board, struct plan plan)
{
    struct bank bank = {.journal = scratch_path("journal")};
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

static void tally_fault(struct fault_tally *tally, unsigned errors)
{
    tally->injected++;
    tally->unseen += errors == 0;
    tally->errors += errors;
}

static void close_and_audit(struct trial *trial, const struct bank *bank,
                            const struct cluster *cluster, const char *log)
{
    cluster->board->closing = true;
    if (process_wait(bank->pid) != 0)
        FAIL("the bank program failed");
    trial->errors_outside_transfers += cluster->board->errors_outside_transfers;
    books_audit(&trial->audit, cluster->primary.server, bank->journal.text, log);
    trial->violations = 0;
    for (size_t kind = 0; kind < VIOLATION_KINDS; kind++) {
        trial->audit.violations[kind] += cluster->board->violations[kind];
        trial->violations += trial->audit.violations[kind];
    }
}

static bool is_over(const struct trial *trial, struct plan plan)
{
    return trial->all.injected >= plan.faults || trial->seconds >= plan.seconds;
}

static void run_round(struct trial *trial, struct plan plan, int64_t start)
{
    struct text board = scratch_path("scoreboard");
    unlink(board.text);
    struct cluster cluster = cluster_start(plan.replication, scoreboard_map(board.text), plan.seed);
    trial->server_version = cluster.primary.server->version;
    struct bank bank = bank_start(&cluster, board.text, plan);
    await_calm(&cluster, &bank);

    int64_t last_progress = now_ms();
    unsigned errors_before = 0;
    do {
        size_t kind = fault_choose(&cluster, trial->all.injected);
        file_write(plan.log, "a",
                   text_of("fault %u: %s\n", trial->all.injected + 1, fault_kinds[kind].name).text);
        int64_t began = now_ms();
        fault_kinds[kind].inject(&cluster);
        await_calm(&cluster, &bank);
        file_write(plan.log, "a",
                   text_of("over after %jd ms\n", (intmax_t)(now_ms() - began)).text);

        unsigned errors = cluster.board->errors - errors_before;
        errors_before += errors;
        tally_fault(&trial->by_kind[kind], errors);
        tally_fault(&trial->all, errors);
        trial->seconds = (unsigned)((now_ms() - start) / 1000);
        if (now_ms() - last_progress >= PROGRESS_EVERY_MS) {
            last_progress = now_ms();
            fprintf(stderr, "%s: %u s, %u faults, %u errors seen\n", name_of(plan), trial->seconds,
                    trial->all.injected, trial->all.errors);
        }
    } while (!is_over(trial, plan) && trial->all.injected % FAULTS_PER_ROUND != 0);
    close_and_audit(trial, &bank, &cluster, plan.log);
    cluster_remove(&cluster);
}

struct trial trial_run(struct plan plan)
{
    file_write(plan.log, "a", text_of("run %s\n", name_of(plan)).text);
    struct trial *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    struct dice seeds = dice_seeded(plan.seed, 0);
    pid_t parent = getpid();
    for (int64_t start = now_ms(); !is_over(shared, plan);) {
        plan.seed = dice_roll(&seeds, UINT_MAX);
        /* A round's proxies and reserved ports end only with its process. */
        fflush(NULL);
        pid_t round = fork();
        REQUIRE(round >= 0);
        if (round == 0) {
            REQUIRE(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent);
            run_round(shared, plan, start);
            _exit(EXIT_SUCCESS);
        }
        if (process_wait(round) != 0) {
            process_wait(process_start(
                (struct command){.arguments = ARGUMENTS("tail", "-n", "30", plan.log)}));
            FAIL("the run could not finish; the end of its log is above");
        }
    }
    return *shared;
}

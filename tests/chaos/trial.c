#include "chaos/trial.h"

#include "support/process.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>

enum {
    /* Operations that each teller completes between faults. At least two, since the first may have
     * had its answer before the fault; after the second no further error can be due to it. */
    SHORTEST_CALM = 10,
    CALM_SPREAD = 10,
    PROGRESS_EVERY_MS = 5000
};

struct bank {
    pid_t pid;
    struct scoreboard *board;
    struct text journal;
};

static const char *name_of(struct plan plan)
{
    return plan.with_pgheal ? "with pgheal" : "without pgheal";
}

static struct bank bank_start(const struct cluster *cluster, struct plan plan)
{
    struct text board = scratch_path(text_of("scoreboard-%d", plan.with_pgheal).text);
    struct bank bank = {.board = scoreboard_map(board.text),
                        .journal = scratch_path(text_of("journal-%d", plan.with_pgheal).text)};
    file_write(bank.journal.text, "w", "");
    struct text program = text_of("%s/bank", dirname(text_of("%s", program_invocation_name).text));
    bank.pid = process_start((struct command){
        .arguments = ARGUMENTS(program.text, cluster->conninfo.text, board.text, bank.journal.text,
                               text_of("%u", plan.seed).text),
        .output = plan.log,
        .preloaded = plan.with_pgheal,
    });
    return bank;
}

static _Noreturn void fail_with_log(const char *problem, const char *log)
{
    process_wait(process_start((struct command){.arguments = ARGUMENTS("tail", "-n", "30", log)}));
    FAIL("the bank program %s; the end of its log is above", problem);
}

static void await_every_teller(const struct bank *bank, unsigned operations, const char *log)
{
    unsigned before[TELLERS];
    for (size_t id = 0; id < TELLERS; id++)
        before[id] = bank->board->completed[id];
    int64_t give_up = now_ms() + PATIENCE_MS;
    for (size_t id = 0; id < TELLERS; id++) {
        while (bank->board->completed[id] < before[id] + operations) {
            if (!process_is_alive(bank->pid))
                fail_with_log("died", log);
            if (now_ms() > give_up)
                fail_with_log("hangs", log);
            sleep_ms(2);
        }
    }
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
    bank->board->closing = true;
    if (process_wait(bank->pid) != 0)
        fail_with_log("failed", log);
    trial->errors_outside_transfers = bank->board->errors_outside_transfers;
    trial->audit = books_audit(cluster->primary.server, bank->journal.text, log);
    for (size_t kind = 0; kind < VIOLATION_KINDS; kind++) {
        trial->audit.violations[kind] += bank->board->violations[kind];
        trial->violations += trial->audit.violations[kind];
    }
}

struct trial trial_run(struct cluster *cluster, struct plan plan)
{
    file_write(plan.log, "a", text_of("run %s\n", name_of(plan)).text);
    books_open(cluster->primary.server);
    struct bank bank = bank_start(cluster, plan);
    await_every_teller(&bank, SHORTEST_CALM, plan.log);

    struct trial trial = {0};
    struct dice dice = dice_seeded(plan.seed, TELLERS);
    int64_t start = now_ms();
    int64_t last_progress = start;
    while (trial.all.injected < plan.faults && trial.seconds < plan.seconds) {
        size_t kind = fault_choose(&dice, trial.all.injected);
        file_write(plan.log, "a",
                   text_of("fault %u: %s\n", trial.all.injected + 1, fault_kinds[kind].name).text);
        fault_kinds[kind].inject(cluster);
        await_every_teller(&bank, SHORTEST_CALM + dice_roll(&dice, CALM_SPREAD + 1), plan.log);

        unsigned errors = bank.board->errors - trial.all.errors;
        tally_fault(&trial.by_kind[kind], errors);
        tally_fault(&trial.all, errors);
        trial.seconds = (unsigned)((now_ms() - start) / 1000);
        if (now_ms() - last_progress >= PROGRESS_EVERY_MS) {
            last_progress = now_ms();
            fprintf(stderr, "%s: %u s, %u faults, %u errors seen\n", name_of(plan), trial.seconds,
                    trial.all.injected, trial.all.errors);
        }
    }
    close_and_audit(&trial, &bank, cluster, plan.log);
    return trial;
}

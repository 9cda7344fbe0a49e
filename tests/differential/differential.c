/* The program behind scripts/differential. */
#include "differential/generator.h"
#include "differential/shrink.h"
#include "differential/stage.h"
#include "differential/tangle.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: scripts/differential [OPTION...] [PROGRAMS [FIRST-SEED]]\n"
    "       scripts/differential [OPTION...] --run FILE...\n"
    "Runs random programs on bare libpq, and under pgheal with and without faults. Prints each "
    "that\n"
    "came out wrong as a short script. By default there are 10000, from seed 1.\n"
    "  --policy=NAME   unsent, safe, always, exact, safe+replay, exact+replay, safe+options or\n"
    "                  exact+replay+options; default: each in turn\n"
    "  --findings=N    stop after this many; default: 1\n"
    "  --seconds=N     stop after this time\n"
    "  --patience=N    the seconds after which a program has hung; default: 30\n"
    "  --odd           give each program a few kinds of SQL, the rare as often as the common\n"
    "  --tangled       make each program one short pipeline that redefines its statements\n"
    "  --fresh         start a backend for every connection, which is several times slower\n"
    "  --restarts      restart or crash the server in place of ending one backend, also slower\n"
    "  --without=TEXT  delete each step that holds the text, to see past a known finding; "
    "repeatable\n"
    "  --run           run the scripts in these files instead\n"
    "  --sweep         with --run: also move each script's last fault over the nearby messages\n"
    "  --show          print every program, and what it saw\n"
    "  --control       break the condition of the policy always, which must give findings\n"
    "Exits with 3 if there was a finding.\n";

enum {
    EXIT_USAGE = 2,
    EXIT_FINDING = 3,
    SHRINKING_PATIENCE_MS = 1500,
    CONFIRMATIONS = 5,
    SWEPT_MESSAGES = 12,
    MOST_UNWANTED = 20,
};

static struct {
    int policy; /* -1: each in turn */
    unsigned most_findings;
    int64_t give_up;
    bool runs_files;
    bool sweeps;
    const char *unwanted[MOST_UNWANTED + 1];
    size_t unwanted_count;
    bool shows;
    bool restarts;
    bool is_control;
    bool is_tangled;
    enum mix mix;
} options = {.policy = -1, .most_findings = 1, .give_up = INT64_MAX};

static struct {
    unsigned programs;
    unsigned findings;
    unsigned strikes[POLICY_COUNT];
    unsigned losses[POLICY_COUNT]; /* strikes that the program came to know of */
} tally;

static _Noreturn void reject(const char *argument)
{
    fprintf(stderr, "%sdifferential: cannot use \"%s\"\n", usage, argument);
    exit(EXIT_USAGE);
}

static unsigned number_of(const char *text, unsigned most)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (*end || number == 0 || number > most)
        reject(text);
    return (unsigned)number;
}

static void read_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"policy", required_argument, NULL, 'p'},
        {"findings", required_argument, NULL, 'n'},
        {"seconds", required_argument, NULL, 't'},
        {"patience", required_argument, NULL, 'w'},
        {"odd", no_argument, NULL, 'd'},
        {"fresh", no_argument, NULL, 'f'},
        {"run", no_argument, NULL, 'r'},
        {"sweep", no_argument, NULL, 'e'},
        {"show", no_argument, NULL, 's'},
        {"control", no_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},
        {"restarts", no_argument, NULL, 'o'},
        {"without", required_argument, NULL, 'x'},
        {"tangled", no_argument, NULL, 'g'},
        {NULL, 0, NULL, 0},
    };
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'p')
            options.policy = (int)policy_named(optarg);
        if (option == 'n')
            options.most_findings = number_of(optarg, UINT_MAX);
        if (option == 't')
            options.give_up = now_ms() + 1000 * (int64_t)number_of(optarg, UINT_MAX);
        if (option == 'w')
            stage_options.patience_ms = 1000 * (int)number_of(optarg, INT_MAX / 1000);
        if (option == 'x' && options.unwanted_count == MOST_UNWANTED)
            reject(optarg);
        if (option == 'x')
            options.unwanted[options.unwanted_count++] = optarg;
        if (option == 'd')
            options.mix = MIX_ODD;
        stage_options.has_fresh_backends |= option == 'f';
        options.runs_files |= option == 'r';
        options.sweeps |= option == 'e';
        options.restarts |= option == 'o';
        options.shows |= option == 's';
        options.is_tangled |= option == 'g';
        options.is_control |= option == 'c';
        if (option == 'h')
            exit(fputs(usage, stdout) < 0);
        if (option == '?')
            reject(argv[optind - 1]);
    }
    if (options.runs_files ? optind == argc : optind + 2 < argc)
        reject(argv[argc - 1]);
}

static void print_as_comment(const char *text)
{
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        printf("# %.*s\n", (int)length, text);
    }
}

/* The whole is a script that --run takes. */
static void print_run(const struct board *board, const struct verdict *verdict, const char *title)
{
    static const char *const findings[] = {
        [FINDING_NONE] = "No finding",
        [FINDING_HEALTHY_RUN_DIFFERS] = "With no fault, pgheal made a difference",
        [FINDING_FAULTY_RUN_DIFFERS] = "A heal made a difference, and no call failed",
        [FINDING_LOSS_IS_UNEXPLAINED] = "The connection errors do not explain the outcome",
        [FINDING_COMPLAINT] = "The program was let down",
    };
    static const char *const states[] = {"", "refused ", "unread ", "", "LOST "};
    printf("\n# %s. %s.\n", title, findings[verdict->finding]);
    print_as_comment(verdict->difference.text);
    printf("policy %s\n", policies[board->script.policy].name);
    for (unsigned i = 0; i < board->script.count; i++) {
        const struct outcome *outcome = &board->transcripts[verdict->run].outcomes[i];
        puts(board->script.steps[i].line);
        if (*states[outcome->state] || *outcome->answer)
            printf("    # %s%.150s\n", states[outcome->state], outcome->answer);
    }
    print_as_comment(board->transcripts[verdict->run].log.text);
    fflush(stdout);
}

/* Shrinks it, and shows that it does not come from the reuse of backends or from impatience. */
static void report_finding(struct board *board, struct verdict verdict, const char *title)
{
    struct stage_options usual = stage_options;
    stage_options.patience_ms = SHRINKING_PATIENCE_MS;
    verdict = shrink(board, verdict);
    static struct board last_seen;
    last_seen = *board;
    stage_options = usual;
    for (unsigned tries = 0; tries < 2 * CONFIRMATIONS; tries++) {
        stage_options.has_fresh_backends = tries < CONFIRMATIONS;
        struct verdict shrunk = judge_only(board, verdict.run);
        stage_options = usual;
        if (shrunk.finding != FINDING_NONE) {
            print_run(
                board, &shrunk,
                text_of("%s%s", title, tries < CONFIRMATIONS ? "" : ", only on reused backends")
                    .text);
            return;
        }
    }
    print_run(&last_seen, &verdict, text_of("%s, not seen again", title).text);
}

static void test(struct board *board, const char *title)
{
    struct verdict verdict = judge(board);
    tally.programs++;
    tally.findings += verdict.finding != FINDING_NONE;
    const struct transcript *seen = &board->transcripts[verdict.run];
    tally.strikes[board->script.policy] += seen->strikes;
    for (unsigned i = 0; i < seen->loss_count; i++)
        tally.losses[board->script.policy] += seen->losses[i].faults > 0;
    if (options.shows || (verdict.finding != FINDING_NONE && options.runs_files))
        print_run(board, &verdict, title);
    else if (verdict.finding != FINDING_NONE)
        report_finding(board, verdict, title);
}

static bool goes_on(void)
{
    return tally.findings < options.most_findings && now_ms() < options.give_up;
}

/* A change to pgheal's own queries moves the message at which a fault did its harm. */
static void sweep_last_fault(struct board *board, const char *path)
{
    struct step *step = board->script.steps + board->script.count;
    while (step > board->script.steps && (--step)->fault.timing == STRIKE_NOW)
        continue;
    struct planned_fault fault = step->fault;
    unsigned findings = tally.findings;
    for (fault.number = 1;
         fault.timing != STRIKE_NOW && fault.number <= SWEPT_MESSAGES && tally.findings == findings;
         fault.number++) {
        step_parse(step, fault_line(fault).text);
        test(board, path);
    }
}

static void run_files(struct board *board, char **paths)
{
    for (; *paths && goes_on(); paths++) {
        unsigned findings = tally.findings;
        script_read(&board->script, *paths);
        if (options.policy >= 0)
            board->script.policy = options.policy;
        test(board, *paths);
        if (options.sweeps && tally.findings == findings)
            sweep_last_fault(board, *paths);
    }
}

static void turn_terminations_into_restarts(struct script *script)
{
    for (unsigned i = 0; i < script->count; i++) {
        struct planned_fault fault = script->steps[i].fault;
        if (fault.harm == HARM_TERMINATE) {
            fault.harm = i % 2 ? HARM_RESTART : HARM_CRASH;
            step_parse(&script->steps[i], fault_line(fault).text);
        }
    }
}

static void delete_unwanted_steps(struct script *script)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < script->count; i++)
        if (!step_mentions(&script->steps[i], options.unwanted))
            script->steps[kept++] = script->steps[i];
    script->count = kept;
}

static void run_generated(struct board *board, unsigned count, unsigned first_seed)
{
    for (unsigned seed = first_seed; seed - first_seed < count && goes_on(); seed++) {
        enum policy policy = options.policy >= 0 ? (unsigned)options.policy : seed % POLICY_COUNT;
        if (options.is_tangled)
            tangle_generate(&board->script, seed, policy);
        else
            generate(&board->script, seed, options.is_control ? POLICY_SAFE : policy, options.mix);
        if (options.is_control)
            board->script.policy = POLICY_ALWAYS;
        delete_unwanted_steps(&board->script);
        if (options.restarts)
            turn_terminations_into_restarts(&board->script);
        test(board, text_of("Seed %u", seed).text);
    }
}

int main(int argc, char **argv)
{
    if (argc == 5 && strcmp(argv[1], "--player") == 0)
        return stage_be_player(argv + 2);
    read_options(argc, argv);
    bool has_count = !options.runs_files && optind < argc;
    unsigned count = has_count ? number_of(argv[optind], UINT_MAX) : 10000;
    unsigned seed = has_count && optind + 1 < argc ? number_of(argv[optind + 1], UINT_MAX) : 1;

    struct board *board = stage_open();
    int64_t start = now_ms();
    if (options.runs_files)
        run_files(board, argv + optind);
    else
        run_generated(board, count, seed);

    printf("\n%-20s %8s %8s\n", "policy", "faults", "hidden");
    for (enum policy policy = 0; policy < POLICY_COUNT; policy++)
        if (tally.strikes[policy] > 0)
            printf("%-20s %8u %8u\n", policies[policy].name, tally.strikes[policy],
                   tally.strikes[policy] - tally.losses[policy]);
    printf("%u programs in %.1f s, %u with a finding\n", tally.programs,
           (double)(now_ms() - start) / 1000, tally.findings);
    return tally.findings > 0 ? EXIT_FINDING : EXIT_SUCCESS;
}

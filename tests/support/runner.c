/* main for live tests. Each cmocka test starts this program again, preloaded, for one case. */
#include "support/newer.h"

#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_CASES = 2048,
    SKIPPED = 77,
    USUAL_SECONDS = 120,
};

struct test_case {
    char name[160];
    enum face face;
    void (*run)(const void *);
    const void *row;
};

static struct test_case cases[MOST_CASES];
static size_t case_count;

void case_add(const char *test, const char *row_name, enum face faces, void (*run)(const void *),
              const void *row)
{
    for (enum face face = BLOCKING; face <= PIPELINED; face *= 2) {
        if (!(faces & face))
            continue;
        REQUIRE(case_count < MOST_CASES);
        struct test_case *added = &cases[case_count++];
        *added = (struct test_case){.face = face, .run = run, .row = row};
        snprintf(added->name, sizeof added->name, "%s%s%s/%s", test, row_name ? "/" : "",
                 row_name ? row_name : "",
                 face == BLOCKING ? "blocking"
                 : face == ASYNC  ? "async"
                                  : "pipelined");
    }
}

void case_skip(const char *reason)
{
    printf("skipped: %s\n", reason);
    exit(SKIPPED);
}

void case_allow_seconds(unsigned seconds)
{
    alarm(seconds);
}

static int run_here(const char *number)
{
    size_t index = strtoul(number, NULL, 10);
    REQUIRE(index < case_count);
    setvbuf(stdout, NULL, _IOLBF, 0);
    case_allow_seconds(USUAL_SECONDS);
    client_face = cases[index].face;
    if (client_face == PIPELINED)
        require_libpq(14);
    cases[index].run(cases[index].row);
    proxy_require_strikes();
    return EXIT_SUCCESS;
}

static void run_in_new_process(void **state)
{
    const struct test_case *chosen = *state;
    struct text output = scratch_path("case.log");
    unlink(output.text);
    int status = process_wait(process_start((struct command){
        .arguments = ARGUMENTS("/proc/self/exe", "--case", text_of("%td", chosen - cases).text),
        .output = output.text,
        .preloaded = true,
    }));
    if (status != 0 || getenv("TEST_VERBOSE")) {
        char *printed = file_read(output.text);
        puts(printed);
        fflush(stdout);
        free(printed);
    }
    if (status == SKIPPED)
        skip();
    if (status == 128 + SIGALRM)
        fail_msg("%s ran out of time", chosen->name);
    if (status != 0)
        fail_msg("%s ended with status %d", chosen->name, status);
}

/* The user's own PGHOST or PGHEAL_RETRY must not reach a test. */
static void prepare_environment(void)
{
    for (char **entry = environ; *entry;) {
        if (strncmp(*entry, "PG", 2) == 0 && strncmp(*entry, "PG_", 3) != 0)
            unsetenv(text_of("%.*s", (int)strcspn(*entry, "="), *entry).text);
        else
            entry++;
    }
    /* Freed chunks in a thread's cache would count as heap in use. */
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
    setenv("LIBPGHEAL", BUILT_LIBRARY, 0);
    const char *library = getenv("LIBPGHEAL");
    REQUIRE(library);
    if (access(library, R_OK) != 0)
        FAIL("%s: %m", library);
}

static bool is_chosen(const struct test_case *candidate, char **patterns)
{
    bool chosen = !patterns[0];
    for (; *patterns; patterns++)
        chosen |= fnmatch(*patterns, candidate->name, FNM_LEADING_DIR) == 0;
    return chosen;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "--case") == 0) {
        /* Makes a failed assertion print its message, although no cmocka test runs here. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        return run_here(argv[2]);
    }

    static struct CMUnitTest tests[MOST_CASES];
    size_t count = 0;
    for (size_t i = 0; i < case_count; i++)
        if (is_chosen(&cases[i], argv + 1))
            tests[count++] = (struct CMUnitTest){
                .name = cases[i].name, .test_func = run_in_new_process, .initial_state = &cases[i]};
    if (count == 0)
        FAIL("no case matches");

    prepare_environment();
    server_share(server_new());
    return _cmocka_run_group_tests(argv[0], tests, count, NULL, NULL) ? EXIT_FAILURE : EXIT_SUCCESS;
}

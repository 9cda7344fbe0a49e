/* The loader gives a program the same answers with pgheal as without. */
#include "loader/fixture.h"

#include <stdlib.h>
#include <string.h>

/* Takes ownership of both outputs. */
static void assert_same(char *with, char *without, const char *landmark)
{
    assert_string_equal(with, without);
    if (!strstr(with, landmark))
        FAIL("\"%s\" is not in:\n%s", landmark, with);
    free(with);
    free(without);
}

/* Every module here is named without a directory, and is found by the program's RUNPATH. */
static const struct probe {
    const char *name;
    const char *topic;
    const char *file;
    const char *landmark;
} probes[] = {
    {"dlerror_and_errno", "errors", "module.so", "undefined symbol: PQnoSuchName"},
    {"dlerror_without_libpq", "errors", "libm.so.6", "undefined symbol: PQexec"},
    {"functions_of_a_handle", "handle", "libpq.so.5", "PQexec found\n"},
    {"functions_of_the_program_without_libpq", "handle", NULL, "PQexec missing with an error"},
    {"global_functions", "default", "libpq.so.5", "PQexec found\n"},
    {"global_functions_without_libpq", "default", "libm.so.6", "PQexec missing with an error"},
    {"read_only_pages_of_a_deep_module", "protection", "module.so", "r--p\nrw-p\n"},
    {"racing_threads_and_forks", "race", "layered.so", "250 found"},
};

static const struct probe musl_probes[] = {
    {"dlerror_and_errno", "errors", "module.so", "Symbol not found: PQnoSuchName"},
    {"dlerror_without_libpq", "errors", "libm.so.6", "Symbol not found: PQexec"},
    {"functions_of_a_handle", "handle", "libpq.so.5", "PQexec found\n"},
    {"functions_of_the_program_without_libpq", "handle", NULL, "PQexec missing with an error"},
    {"global_functions", "default", "libpq.so.5", "PQexec found\n"},
    {"racing_threads_and_forks", "race", "layered.so", "250 found"},
};

static void assert_probe_unchanged(const struct probe *row)
{
    struct text probe = fixture("probe");
    const char *const *command = ARGUMENTS(probe.text, row->topic, row->file);
    assert_same(output_of(command, true), output_of(command, false), row->landmark);
}

TEST_ROWS(loader_answers_as_without_pgheal, BLOCKING, probes)
{
    assert_probe_unchanged(row);
}

TEST_ROWS(musl_answers_as_without_pgheal, BLOCKING, musl_probes)
{
    use_musl();
    assert_probe_unchanged(row);
}

static char *probe_under(const char *first, const char *second)
{
    return output_of(ARGUMENTS("env", text_of("LD_PRELOAD=%s %s", first, second).text,
                               fixture("probe").text, "errors", "module.so"),
                     false);
}

TEST(allocator_preloaded_first_finds_the_next_malloc, BLOCKING)
{
    struct text allocator = fixture("allocator.so");
    assert_same(probe_under(allocator.text, getenv("LIBPGHEAL")), probe_under(allocator.text, ""),
                "/libc.so.6\n");
}

TEST(allocator_preloaded_last_finds_the_next_malloc, BLOCKING)
{
    struct text allocator = fixture("allocator.so");
    assert_same(probe_under(getenv("LIBPGHEAL"), allocator.text), probe_under(allocator.text, ""),
                "/libc.so.6\n");
}

TEST(allocator_finds_the_next_malloc_under_musl, BLOCKING)
{
    use_musl();
    struct text allocator = fixture("allocator.so");
    assert_same(probe_under(getenv("LIBPGHEAL"), allocator.text), probe_under(allocator.text, ""),
                "ld-musl");
}

TEST(program_built_with_a_sanitizer_starts, BLOCKING)
{
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0", 1);
    struct text probe = fixture("probe-asan");
    const char *const *command = ARGUMENTS(probe.text, "handle", "libpq.so.5");
    assert_same(output_of(command, true), output_of(command, false), "PQexec found\n");
}

TEST(pgheal_can_be_opened_as_a_module, BLOCKING)
{
    char *output =
        output_of(ARGUMENTS(fixture("probe").text, "handle", getenv("LIBPGHEAL")), false);
    assert_non_null(strstr(output, "PQexec found\n"));
    assert_null(strstr(output, "missing"));
    free(output);
}

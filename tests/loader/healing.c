/* However a program comes by its libpq, its connections heal, each through the right copy. */
#include "loader/fixture.h"

#include <stdlib.h>
#include <string.h>

#define SYSTEM "acme@libpq.so.5"
#define BUNDLED "acme@libpq-bundled.so.5"
#define READ_TENANT "SELECT current_setting('app.tenant')"

static void assert_answer(struct dialogue host, const char *sql, const char *expected)
{
    dialogue_say(host, sql);
    struct text answer = dialogue_hear(host);
    assert_string_equal(answer.text, expected);
}

/* expected has one word for each of the host's connections. */
static void assert_host_heals(struct dialogue host, struct proxy *proxy, const char *expected)
{
    unsigned sessions = 1;
    for (const char *space = expected; (space = strchr(space, ' ')); space++)
        sessions++;

    assert_answer(host, "SELECT set_config('app.tenant', 'acme', false)", expected);
    server_terminate(server_shared());
    proxy_await_closed(proxy);
    assert_answer(host, READ_TENANT, expected);
    assert_int_equal(dialogue_finish(host), 0);
    assert_int_equal(log_count("event=healed"), sessions);
}

/* The letters before the colon are explained in fixtures/host.c. */
static const struct loading {
    const char *name;
    const char *files[3];
    const char *expected;
} loadings[] = {
    {"local_module", {":module.so"}, SYSTEM},
    {"local_lazy_module", {"z:lazy.so"}, SYSTEM},
    {"global_module", {"g:module.so"}, SYSTEM},
    {"module_that_connects_by_a_tail_call", {":tail-calling.so"}, SYSTEM},
    {"deep_module", {"d:module.so"}, SYSTEM},
    {"deep_lazy_module", {"dz:lazy.so"}, SYSTEM},
    {"deep_global_module", {"dg:module.so"}, SYSTEM},
    {"deep_module_with_a_library_of_its_own", {"d:layered.so"}, SYSTEM},
    {"handle", {"h:libpq.so.5"}, SYSTEM},
    {"two_local_copies",
     {":module.so", ":bundled.so", ":layered.so"},
     SYSTEM " " BUNDLED " " SYSTEM},
    {"two_lazy_copies", {"z:lazy.so", "z:bundled-lazy.so"}, SYSTEM " " BUNDLED},
    {"two_handles", {"h:libpq.so.5", "h:libpq-bundled.so.5"}, SYSTEM " " BUNDLED},
    {"handle_beside_a_global_copy", {"g:module.so", "h:libpq-bundled.so.5"}, SYSTEM " " BUNDLED},
    {"deep_copy_beside_a_global_one", {"g:module.so", "d:bundled.so"}, SYSTEM " " BUNDLED},
    {"global_copy_hides_a_local_one", {"g:module.so", ":bundled.so"}, SYSTEM " " SYSTEM},
    {"global_copy_hides_a_lazy_one", {"g:module.so", "z:bundled-lazy.so"}, SYSTEM " " SYSTEM},
    {"local_copy_outlasts_a_later_global_one", {":bundled.so", "g:module.so"}, BUNDLED " " SYSTEM},
    {"module_loaded_again", {"u:module.so", ":module.so"}, SYSTEM},
    {"deep_module_loaded_again", {"du:module.so", "d:module.so"}, SYSTEM},
    {"other_copy_after_an_unload", {"u:module.so", ":bundled.so"}, BUNDLED},
};

/* musl ignores RTLD_DEEPBIND, binds at once and never unloads. */
static const struct loading musl_loadings[] = {
    {"local_module", {":module.so"}, SYSTEM},
    {"global_module", {"g:module.so"}, SYSTEM},
    {"module_that_connects_by_a_tail_call", {":tail-calling.so"}, SYSTEM},
    {"deep_module_with_a_library_of_its_own", {"d:layered.so"}, SYSTEM},
    {"two_local_copies", {":module.so", "z:bundled-lazy.so"}, SYSTEM " " BUNDLED},
    {"two_handles", {"h:libpq.so.5", "h:libpq-bundled.so.5"}, SYSTEM " " BUNDLED},
    {"global_copy_hides_a_local_one", {"g:module.so", ":bundled.so"}, SYSTEM " " SYSTEM},
    {"local_copy_outlasts_a_later_global_one", {":bundled.so", "g:module.so"}, BUNDLED " " SYSTEM},
};

static void assert_loading_heals(const struct loading *row)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct dialogue host = dialogue_start(ARGUMENTS(fixture("host").text, proxy_conninfo(proxy),
                                                    row->files[0], row->files[1], row->files[2]));
    assert_host_heals(host, proxy, row->expected);
}

TEST_ROWS(connections_heal_through_their_own_libpq, BLOCKING, loadings)
{
    assert_loading_heals(row);
}

TEST_ROWS(connections_heal_under_musl, BLOCKING, musl_loadings)
{
    use_musl();
    assert_loading_heals(row);
}

TEST(ctypes_keeps_two_copies_apart, BLOCKING)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct dialogue host = dialogue_start(
        ARGUMENTS("/usr/bin/python3", "tests/loader/fixtures/host.py", proxy_conninfo(proxy),
                  "libpq.so.5", fixture("libpq-bundled.so.5").text));
    assert_host_heals(host, proxy, SYSTEM " " BUNDLED);
}

static struct dialogue start_with_preloads(const char *first, const char *second,
                                           struct proxy *proxy, const char *file)
{
    struct text preloads = text_of("LD_PRELOAD=%s %s", first, second);
    return dialogue_start(
        ARGUMENTS("env", preloads.text, fixture("host").text, proxy_conninfo(proxy), file));
}

static const struct {
    const char *name;
    const char *file;
    unsigned traced; /* Only calls that are bound in the global scope pass other preloads. */
} scopes[] = {
    {"global_module", "g:module.so", 1},
    {"local_module", ":module.so", 1},
    {"deep_module", "d:module.so", 0},
    {"handle", "h:libpq.so.5", 0},
};

TEST_ROWS(earlier_wrapper_of_libpq_sees_the_calls_it_would_see_alone, BLOCKING, scopes)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct text tracer = fixture("tracer.so");
    assert_host_heals(start_with_preloads(tracer.text, getenv("LIBPGHEAL"), proxy, row->file),
                      proxy, SYSTEM);
    assert_int_equal(log_count("tracer saw PQexec " READ_TENANT), row->traced);
}

TEST_ROWS(later_wrapper_of_libpq_sees_what_pgheal_sends, BLOCKING, scopes)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct text tracer = fixture("tracer.so");
    assert_host_heals(start_with_preloads(getenv("LIBPGHEAL"), tracer.text, proxy, row->file),
                      proxy, SYSTEM);
    assert_int_equal(log_count("tracer saw PQsendQuery " READ_TENANT), row->traced);
}

TEST(later_wrapper_of_libpq_sees_what_pgheal_sends_under_musl, BLOCKING)
{
    use_musl();
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct text tracer = fixture("tracer.so");
    assert_host_heals(start_with_preloads(getenv("LIBPGHEAL"), tracer.text, proxy, ":module.so"),
                      proxy, SYSTEM);
    assert_int_equal(log_count("tracer saw PQsendQuery " READ_TENANT), 1);
}

TEST_ROWS(second_pgheal_stays_out_of_the_way, BLOCKING, scopes)
{
    struct text twin = scratch_path("twin.so");
    process_run(
        (struct command){.arguments = ARGUMENTS("patchelf", "--set-soname", "twin.so", "--output",
                                                twin.text, getenv("LIBPGHEAL"))});
    set_policy("LOG_LEVEL=info");
    struct proxy *proxy = proxy_start(server_shared()->port);
    assert_host_heals(start_with_preloads(getenv("LIBPGHEAL"), twin.text, proxy, row->file), proxy,
                      SYSTEM);
    assert_int_equal(log_count("event=protected"), 1);
    assert_connections(proxy, 2);
}

TEST(switched_off_pgheal_keeps_two_copies_apart, BLOCKING)
{
    setenv("PGHEAL", "off", 1);
    struct dialogue host = dialogue_start(ARGUMENTS(fixture("host").text, server_shared()->conninfo,
                                                    "g:module.so", "h:libpq-bundled.so.5"));
    assert_answer(host, "SELECT 'acme'", SYSTEM " " BUNDLED);
    assert_int_equal(dialogue_finish(host), 0);
}

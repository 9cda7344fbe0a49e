/* With no fault, PostgreSQL's own tools do just what they do without pgheal. */
#include "drivers/driver.h"

#include <stdlib.h>
#include <string.h>

#define STRICTEST "RETRY=exact TRANSACTIONS=replay"

static const struct {
    const char *name;
    const char *script; /* in tools/ */
    const char *policy;
    const char *landmark; /* near the end of the output */
} jobs[] = {
    {"psql_script", "script", "", "the end of the script"},
    {"psql_script_under_exact_and_replay", "script", STRICTEST, "the end of the script"},
    {"dump_and_restore", "dump", "", "the restored copy is the same"},
    {"dump_and_restore_under_exact_and_replay", "dump", STRICTEST, "the restored copy is the same"},
    {"base_backup", "backup", "", "the copied table is the same"},
    {"base_backup_under_exact_and_replay", "backup", STRICTEST, "the copied table is the same"},
};

static void run_job(const char *script, const char *output, bool preloaded)
{
    struct text directory = scratch_path(preloaded ? "work-with" : "work-without");
    struct text path = text_of("tests/drivers/tools/%s", script);
    process_run((struct command){.arguments = ARGUMENTS(path.text, directory.text),
                                 .output = output,
                                 .preloaded = preloaded});
}

static void assert_file_holds(const char *path, const char *text)
{
    char *content = file_read(path);
    if (!strstr(content, text))
        FAIL("\"%s\" is not in:\n%s", text, content);
    free(content);
}

TEST_ROWS(output_is_the_same_as_without_pgheal, BLOCKING, jobs)
{
    struct text log = scratch_path("pgheal.log");
    struct text with = scratch_path("with");
    struct text without = scratch_path("without");

    use_server_programs();
    setenv("PGHOST", "127.0.0.1", 1);
    setenv("PGPORT", text_of("%d", server_shared()->port).text, 1);
    setenv("PGUSER", "postgres", 1);
    set_policy(text_of("LOG=%s LOG_LEVEL=info %s", log.text, row->policy).text);

    run_job(row->script, without.text, false);
    run_job(row->script, with.text, true);
    process_run((struct command){.arguments = ARGUMENTS("diff", "-u", without.text, with.text)});
    assert_file_holds(with.text, row->landmark);
    assert_file_holds(log.text, "event=protected");
}

/* The queries that read a session back from one backend and restore it on another. */
#include "query/readback.h"
#include "query/restore.h"
#include "unit/session/story.h"

#include <pg_query.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static void assert_parses(const char *sql)
{
    PgQueryParseResult parsed = pg_query_parse(sql);
    if (parsed.error)
        fail_msg("%s in %s", parsed.error->message, sql);
    pg_query_free_parse_result(parsed);
}

/* Asks, and answers with these rows of one column. NULL ends them; with none, it is an error. */
static void read_back(struct session *session, const char *const *rows)
{
    struct buffer sql = {0};
    assert_true(readback_is_due(session));
    readback_ask(session, &sql);
    assert_parses(buffer_text(&sql));
    buffer_free(&sql);

    PGresult *result = PQmakeEmptyPGresult(NULL, rows[0] ? PGRES_TUPLES_OK : PGRES_FATAL_ERROR);
    assert_true(PQsetResultAttrs(result, 1, &(PGresAttDesc){.name = "unnest"}));
    for (int row = 0; rows[row]; row++)
        assert_true(PQsetvalue(result, row, 0, (char *)rows[row], (int)strlen(rows[row])));
    readback_take(session, result);
    PQclear(result);
    assert_false(readback_is_due(session));
}

#define ROWS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define HOLDS_NOTHING "false", "false", "false"

/* Each request on a line, followed by its values in angle brackets. */
static struct buffer restoration_of(const struct session *session, struct restoration restoration)
{
    struct script script = {0};
    struct buffer text = {0};
    restore_write(&script, session, restoration);
    for (const struct request *request; (request = script_next(&script));) {
        assert_parses(request->sql);
        buffer_add(&text, request->sql);
        for (int i = 0; i < request->count; i++)
            buffer_format(&text, " <%s>", request->values[i] ? request->values[i] : "null");
        buffer_add(&text, "\n");
    }
    script_free(&script);
    return text;
}

static void plain_session_needs_no_query(void **state)
{
    (void)state;
    struct session session;
    story_begin(&session, "SELECT 1\nBEGIN\nSET work_mem = 100\nROLLBACK");
    assert_false(readback_is_due(&session));
    assert_int_equal(restoration_of(&session, (struct restoration){0}).length, 0);
    session_free(&session);
}

static void role_is_restored_last_or_first_and_after_the_authorization(void **state)
{
    (void)state;
    struct session session;
    story_begin(&session, "SET SESSION AUTHORIZATION a\nSET ROLE b\nSET work_mem = 100");
    struct buffer last = restoration_of(&session, (struct restoration){0});
    struct buffer first = restoration_of(&session, (struct restoration){.roles_first = true});
    assert_string_equal(buffer_text(&last),
                        "SET work_mem = 100;\nSET SESSION AUTHORIZATION a;\nSET ROLE b;\n");
    assert_string_equal(buffer_text(&first),
                        "SET SESSION AUTHORIZATION a;\nSET ROLE b;\nSET work_mem = 100;\n");
    buffer_free(&last);
    buffer_free(&first);
    session_free(&session);
}

static void value_that_was_read_back_returns_as_a_parameter(void **state)
{
    (void)state;
    struct session session;
    story_begin(&session, "SELECT pg_catalog.set_config('app.x', v, false) FROM t");
    read_back(&session, ROWS(HOLDS_NOTHING, "273b2d2d"));
    assert_int_equal(session_obstacle(&session, false, false), REASON_NONE);
    struct buffer text = restoration_of(&session, (struct restoration){0});
    assert_ptr_equal(strstr(buffer_text(&text), "';--"), strstr(buffer_text(&text), "<';-->") + 1);
    buffer_free(&text);
    session_free(&session);
}

static void many_values_are_all_restored(void **state)
{
    (void)state;
    enum {
        COUNT = 2000
    }; /* more than a query has columns */
    struct session session;
    story_begin(&session, "");
    for (int i = 0; i < COUNT; i++) {
        char sql[64];
        snprintf(sql, sizeof sql, "SELECT set_config('app.x%d', 'v', false)", i);
        story_tell(&session, sql);
    }
    struct buffer text = restoration_of(&session, (struct restoration){0});
    int values = 0;
    for (const char *at = buffer_text(&text); (at = strstr(at, "<v>")); at++)
        values++;
    assert_int_equal(values, COUNT);
    assert_true(strchr(buffer_text(&text), '\n') < strrchr(buffer_text(&text), '\n'));
    buffer_free(&text);
    session_free(&session);
}

static void only_the_server_can_clear_a_doubt(void **state)
{
    (void)state;
    const struct {
        const char *story;
        const char *const *answer;
        enum reason obstacle;
    } stories[] = {
        {"CREATE TEMP TABLE x ()", ROWS("false", "true", "false"), REASON_TEMPORARY_OBJECT},
        {"CREATE TEMP TABLE y ()\nDROP TABLE y", ROWS(HOLDS_NOTHING), REASON_NONE},
        {"CREATE TEMP TABLE x ()\nDROP TABLE x", ROWS(NULL), REASON_TEMPORARY_OBJECT},
        {"LISTEN news", ROWS(HOLDS_NOTHING, "6e657773"), REASON_LISTEN},
        {"LISTEN news\nUNLISTEN *", ROWS(HOLDS_NOTHING), REASON_NONE},
        {"SET DateStyle = DMY", ROWS(NULL), REASON_UNKNOWN_SETTING},
    };
    for (size_t i = 0; i < sizeof stories / sizeof *stories; i++) {
        struct session session;
        print_message("%s\n", stories[i].story);
        story_begin(&session, stories[i].story);
        read_back(&session, stories[i].answer);
        assert_int_equal(session_obstacle(&session, false, false), stories[i].obstacle);
        session_free(&session);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_session_needs_no_query),
        cmocka_unit_test(role_is_restored_last_or_first_and_after_the_authorization),
        cmocka_unit_test(value_that_was_read_back_returns_as_a_parameter),
        cmocka_unit_test(many_values_are_all_restored),
        cmocka_unit_test(only_the_server_can_clear_a_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

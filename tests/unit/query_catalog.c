/* A lookup in the catalog, given made-up answers. */
#include "query/catalog_lookup.h"
#include "query/definition.h"
#include "unit/session/story.h"
#include "unit/sql/example.h"

#include <pg_query.h>

#define ROW(...) ((const char *const[]){__VA_ARGS__})

/* The next query must parse and hold the text. It is answered by one row, or by none for NULL. */
static void answer(struct catalog_lookup *lookup, const char *text, const char *const *row)
{
    struct buffer sql = {0};
    assert_true(catalog_lookup_ask(lookup, NULL, &sql));
    PgQueryParseResult parsed = pg_query_parse(sql.data);
    if (parsed.error || !strstr(sql.data, text))
        fail_msg("wanted %s in %s", text, sql.data);
    pg_query_free_parse_result(parsed);
    buffer_free(&sql);

    PGresult *result = PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);
    PGresAttDesc columns[OBJECT_TEXT + 1];
    for (size_t i = 0; i < COUNT(columns); i++)
        columns[i] = (PGresAttDesc){.name = "column"};
    assert_true(PQsetResultAttrs(result, COUNT(columns), columns));
    for (int i = 0; row && i <= OBJECT_TEXT; i++)
        assert_true(PQsetvalue(result, 0, i, (char *)row[i], (int)strlen(row[i])));
    catalog_lookup_take(lookup, NULL, result);
    PQclear(result);
}

static void begin(struct catalog_lookup *lookup, struct session *session, const char *lines,
                  unsigned of_use)
{
    *lookup = (struct catalog_lookup){0};
    story_begin(session, lines);
    catalog_lookup_start(lookup, LOOKUP_STATE, session);
    catalog_lookup_add_session(lookup, of_use);
}

static void end(struct catalog_lookup *lookup, enum reason reason, const char *culprit)
{
    struct buffer sql = {0};
    assert_false(catalog_lookup_ask(lookup, NULL, &sql));
    assert_int_equal(lookup->is_stopped, reason != REASON_NONE);
    assert_int_equal(lookup->reason, reason);
    assert_string_equal(lookup->culprit ? lookup->culprit : "", culprit);
    session_free(lookup->session);
    catalog_lookup_free(lookup);
}

TEST(session_that_named_nothing_asks_nothing)
{
    struct session session;
    struct catalog_lookup lookup;
    begin(&lookup, &session, "SELECT 1\nSET a = b\nSHOW pools\nBEGIN\nCOMMIT", 0);
    end(&lookup, REASON_NONE, "");
}

TEST(plain_table_that_was_read_takes_one_query)
{
    struct session session;
    struct catalog_lookup lookup;
    begin(&lookup, &session, "TABLE t", 0);
    answer(&lookup, "ARRAY['t']", ROW("n", "t", "r", "0", "0", "rutffft20000 20002 0 t"));
    end(&lookup, REASON_NONE, "");

    begin(&lookup, &session, "TABLE t", FINDING_UNLOGGED);
    answer(&lookup, "ARRAY['t']", ROW("n", "t", "r", "0", "0", "rutffft20000 20002 0 t"));
    end(&lookup, REASON_UNLOGGED_TABLE, "t");
}

TEST(trigger_counts_only_for_its_own_events)
{
    for (int fires = 0; fires < 2; fires++) {
        struct session session;
        struct catalog_lookup lookup;
        begin(&lookup, &session, fires ? "DELETE FROM t" : "TRUNCATE t", 0);
        answer(&lookup, "pg_class", ROW("n", "t", "r", "0", "0", "rptffff20000 20002 0 t"));
        answer(&lookup, "pg_trigger", ROW("G", "20000", "t", "8", "1", "{FUNCEXPR :funcid 2882 }"));
        if (fires)
            answer(&lookup, "{2882}", ROW("B", "2882", "b", "0", "0", "vpg_try_advisory_lock"));
        end(&lookup, fires ? REASON_HIDDEN_STATE : REASON_NONE, fires ? "t" : "");
    }
}

TEST(view_that_leads_to_itself_is_asked_once)
{
    struct session session;
    struct catalog_lookup lookup;
    begin(&lookup, &session, "TABLE v", 0);
    answer(&lookup, "pg_class", ROW("n", "v", "r", "0", "0", "vpftfff20000 20002 0 v"));
    answer(&lookup, "pg_rewrite", ROW("U", "20000", "t", "0", "0", ":relid 20000"));
    answer(&lookup, "pg_class", ROW("R", "20000", "r", "0", "0", "vpftfff20000 20002 0 v"));
    end(&lookup, REASON_NONE, "");
}

TEST(names_travel_as_text_and_holes_as_patterns)
{
    struct session session;
    struct catalog_lookup lookup;
    begin(&lookup, &session, "TABLE \"a'b\"", 0);
    answer(&lookup, "decode('612762'", NULL);
    end(&lookup, REASON_NONE, "");

    begin(&lookup, &session, "DO $$BEGIN EXECUTE format('TABLE a%Ib', x); END$$", 0);
    answer(&lookup, "LIKE pg_catalog.convert_from(pg_catalog.decode('612562'", NULL);
    end(&lookup, REASON_NONE, "");
}

TEST(code_that_cannot_be_read_is_judged_by_what_it_is)
{
    static const struct {
        char *language, *extension, *name, *symbol;
        bool is_volatile, is_opaque;
    } routines[] = {
        {"plpgsql", "", "crosstab", "", true, false},
        {"plperl", "", "f", "", true, true},
        {"c", "", "f", "f", false, false},
        {"c", "pgcrypto", "gen_salt", "pg_gen_salt", true, false},
        {"c", "crypto", "gen_salt", "pg_gen_salt", true, true},
        {"c", "tablefunc", "crosstab", "crosstab", false, true},
        {"c", "refint", "check_foreign_key", "check_foreign_key", true, true},
        {"c", "", "pivot", "crosstab", false, true},
        {"internal", "", "f", "pg_advisory_lock_int8", false, true},
    };
    for (size_t i = 0; i < COUNT(routines); i++) {
        struct definition definition = {
            .language = routines[i].language,
            .extension = routines[i].extension,
            .name = routines[i].name,
            .symbol = routines[i].symbol,
            .is_volatile = routines[i].is_volatile,
        };
        assert_int_equal(definition_is_opaque(&definition), routines[i].is_opaque);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(session_that_named_nothing_asks_nothing),
        cmocka_unit_test(plain_table_that_was_read_takes_one_query),
        cmocka_unit_test(trigger_counts_only_for_its_own_events),
        cmocka_unit_test(view_that_leads_to_itself_is_asked_once),
        cmocka_unit_test(names_travel_as_text_and_holes_as_patterns),
        cmocka_unit_test(code_that_cannot_be_read_is_judged_by_what_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

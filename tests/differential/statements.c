#include "differential/statements.h"

#include <string.h>

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

const char session_probe[] = "SELECT context(), session_user, current_setting('work_mem'), name,"
                             " timestamptz '1999-01-02 03:04+00', length('\xc3\xa9') FROM place";

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long patterns take two lines */
static const char *const *const patterns[TOPIC_COUNT] = {
    [TOPIC_READS] = PATTERNS(
        session_probe, session_probe, "SELECT k, v FROM item ORDER BY k",
        "SELECT v FROM item WHERE k = $1 | @", "SELECT v FROM item WHERE k = $1 FOR UPDATE | @",
        "SELECT count(*), sum(tag) FROM entry",
        "SELECT extract(epoch FROM timestamptz '1999-01-02 03:04')::int, date '01/02/1999', "
        "$1::text | #",
        "SELECT g, warn(g) FROM generate_series(1, $1::int) g | @",
        "SELECT generate_series(1, {5~5~5~900})",
        "SHOW {TimeZone~transaction_isolation~transaction_read_only~lock_timeout}",
        "{VALUES (#)~TABLE place~-- nothing}"),
    [TOPIC_WRITES] = PATTERNS(
        "INSERT INTO entry VALUES ($1, context()) | #",
        "INSERT INTO entry VALUES ($1), ($2) RETURNING tag | # | #",
        "INSERT INTO entry VALUES ($1, timestamptz '1999-01-02 03:04' AT TIME ZONE 'UTC') | #",
        "UPDATE item SET v = v + $1 WHERE k = $2{~ RETURNING v} | # | @",
        "DELETE FROM item WHERE k = $1{~ RETURNING v} | @",
        "INSERT INTO item VALUES ($1, 1) ON CONFLICT (k) DO UPDATE SET v = item.v + 1 | @",
        "WITH added AS (INSERT INTO entry VALUES ($1) RETURNING tag) SELECT * FROM added | #",
        "SELECT add_entry($1) | #",
        "MERGE INTO item USING (SELECT @) s (n) ON k = n WHEN MATCHED THEN UPDATE SET v = v + #",
        "{CALL put_entry(#)~DO 'BEGIN PERFORM add_entry(#);END'}",
        "INSERT INTO late VALUES ({0~#~#})"),
    /* No program reads this table, since a second run would see the first one's row. */
    [TOPIC_IDEMPOTENT_WRITES] = PATTERNS(
        "INSERT INTO mark VALUES ($1, 'x') ON CONFLICT (tag) DO UPDATE SET note = 'x' | #"),
    [TOPIC_GENERATED_VALUES] = PATTERNS(
        "INSERT INTO parent (tag) VALUES ($1) RETURNING {id~id~id, token~*~made, id~id, began} | #",
        "INSERT INTO \"public\".\"parent\" (\"tag\") VALUES ($1), ($2) RETURNING \"parent\".\"id\" "
        "| # | #",
        "INSERT INTO parent {DEFAULT VALUES~(id, tag) VALUES (DEFAULT, #)} RETURNING id",
        "INSERT INTO parent (tag) SELECT p0::int FROM (VALUES ($1, 0), ($2, 1)) AS sen (p0, n) "
        "ORDER BY n RETURNING id | # | #",
        "INSERT INTO parent (tag) VALUES ($1) | #",
        "INSERT INTO child (parent_id, tag) VALUES ($1, $2){~ RETURNING number} | $id | #",
        "INSERT INTO child (parent_id, tag) VALUES ($1, $2) | $id | #",
        "UPDATE parent SET tag = $1 WHERE id = $2 | # | $id",
        "SELECT id, tag, token FROM parent WHERE id = $1 | $id",
        "SELECT {nextval('ticket')~nextval('ticket')~currval('ticket')~lastval()} AS number",
        "SELECT currval('parent_id_seq') AS number", "SELECT now() AS began"),
    [TOPIC_SETTINGS] = PATTERNS("SET {~~LOCAL }TIME ZONE '{UTC~Asia/Tokyo~America/Lima}'",
                                "SET {~~LOCAL }app.tenant = #",
                                "SET {work_mem = '@MB'~search_path = other, public~DateStyle = "
                                "'SQL, DMY'~lock_timeout = '@min'}",
                                "SELECT set_config('app.tenant', $1, {false~false~true}) | #",
                                "SELECT set_config($1, $2 || 'MB', false) | work_mem | @",
                                "RESET {ALL~TIME ZONE~app.tenant~search_path~work_mem}",
                                "SET {default_transaction_isolation = 'repeatable "
                                "read'~default_transaction_read_only = {on~off}}",
                                session_probe),
    [TOPIC_ENCODING] = PATTERNS("SET {~~LOCAL }client_encoding = '{LATIN1~UTF8}'",
                                "SET standard_conforming_strings = {on~off}",
                                "SET app.tenant = '{\xc3\xa9~a\\\\b}#'",
                                "SELECT length('\xc3\xa9\\\\'), length($1), chr(233) | \xc3\xa9"),
    [TOPIC_ROLES] = PATTERNS("SET {~~LOCAL }ROLE tenant",
                             "{RESET ROLE~SET ROLE NONE~RESET SESSION AUTHORIZATION}",
                             "SET SESSION AUTHORIZATION tenant",
                             "SELECT set_config('role', $1, false) | {tenant~none}", session_probe),
    [TOPIC_HIDDEN_STATE] =
        PATTERNS("SELECT login($1) | #", "INSERT INTO visit VALUES ($1) | #",
                 "DO 'BEGIN {SET app.tenant = #~PERFORM login(''#'')};END'", session_probe),
    [TOPIC_LOCKS] =
        PATTERNS("SELECT pg_{advisory~try_advisory~advisory_xact}_lock($1) | {1~2}",
                 "SELECT pg_advisory_unlock($1) | {1~2}", "SELECT pg_advisory_unlock_all()",
                 "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = "
                 "pg_backend_pid() AND objid IN (1, 2) ORDER BY 1"),
    [TOPIC_TEMPORARY_TABLES] = PATTERNS(
        "CREATE TEMP TABLE IF NOT EXISTS scratch {~~ON COMMIT DROP }AS SELECT # AS tag",
        "{DROP TABLE IF EXISTS scratch~DISCARD TEMP}", "SELECT to_regclass('scratch') IS NULL"),
    [TOPIC_NOTIFICATIONS] = PATTERNS("{LISTEN news~UNLISTEN news~UNLISTEN *}", "NOTIFY news, '#'",
                                     "SELECT pg_listening_channels()"),
    [TOPIC_HELD_CURSORS] =
        PATTERNS("DECLARE held CURSOR WITH HOLD FOR SELECT k, v FROM item ORDER BY k",
                 "FETCH {1~2} FROM held", "FETCH {1~2} FROM held", "CLOSE {held~ALL}"),
    /* The protocol's statements have these names too. */
    [TOPIC_SQL_PREPARE] = PATTERNS(
        "PREPARE p{1~2} AS SELECT $1::int, timestamptz '1999-01-02 03:04' AT TIME ZONE 'UTC'",
        "PREPARE p{1~2} AS INSERT INTO mark VALUES ($1) ON CONFLICT (tag) DO UPDATE SET tag = $1",
        "PREPARE p{1~2} AS SELECT set_config('app.tenant', $1, false)", "EXECUTE p{1~2}('#')",
        "EXECUTE p{1~2}('#')", "EXECUTE p{1~2}('#')",
        "SELECT name FROM pg_prepared_statements ORDER BY 1", "DEALLOCATE {p1~p2~ALL}"),
    [TOPIC_DISCARD] = PATTERNS("DISCARD {ALL~ALL~PLANS~SEQUENCES}"),
    [TOPIC_ERRORS] = PATTERNS(
        "SELECT 6 / (3 - g) FROM generate_series(1, 4) g", "SELECT collide()",
        "{SELECT FROM nowhere~SELEKT~SET work_mem = 'much'~INSERT INTO item VALUES (NULL)}"),
    [TOPIC_STRAY_CONTROL] = PATTERNS(
        "{BEGIN~COMMIT~ROLLBACK~COMMIT AND CHAIN}", "{SAVEPOINT~RELEASE~ROLLBACK TO} s{1~2}",
        "SET TRANSACTION {ISOLATION LEVEL SERIALIZABLE~READ ONLY}", "VACUUM place"),
    [TOPIC_COPY_OUT] = PATTERNS("COPY (SELECT {k, v FROM item ORDER BY k~generate_series(1, "
                                "{5~900})~6 / (3 - generate_series(1, 4))}) TO STDOUT"),
    [TOPIC_COPY_IN] =
        PATTERNS("COPY entry (tag) FROM STDIN | #{~ | #~ | # | #~ | # | #~ | !~ | x}"),
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

const char *statement_pattern(struct dice *dice, enum topic topic)
{
    unsigned count = 0;
    while (patterns[topic][count])
        count++;
    return patterns[topic][dice_roll(dice, count)];
}

/* The '~' or '}' that ends the choice which starts here. */
static const char *end_of_choice(const char *choice)
{
    for (int depth = 0; depth > 0 || (*choice != '~' && *choice != '}'); choice++)
        depth += (*choice == '{') - (*choice == '}');
    return choice;
}

struct text pattern_expand(struct dice *dice, const char *pattern, unsigned *numbers)
{
    struct text text = {""};
    for (const char *at = pattern; *at; at++) {
        if (*at == '{') {
            unsigned count = 1;
            for (const char *end = end_of_choice(at + 1); *end == '~'; end = end_of_choice(end + 1))
                count++;
            for (unsigned skipped = dice_roll(dice, count); skipped > 0; skipped--)
                at = end_of_choice(at + 1);
        } else if (*at == '~') {
            while (*at != '}')
                at = end_of_choice(at + 1);
        } else if (*at == '#' || *at == '@') {
            struct text number = text_of("%u", *at == '#' ? ++*numbers : 1 + dice_roll(dice, 4));
            text_append(&text, number.text, strlen(number.text));
        } else if (*at != '}') {
            text_append(&text, at, 1);
        }
    }
    return text;
}

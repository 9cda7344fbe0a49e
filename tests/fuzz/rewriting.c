/* libFuzzer's target for the SQL that a replay reads and writes again. The first byte picks the
 * dialect, and the rest is SQL. */
#include "query/insert_text.h"
#include "sql/generated.h"
#include "sql/moment.h"
#include "sql/portal.h"
#include "sql/span.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool holds(struct sql_lexer text, struct sql_lexer part)
{
    return text.at <= part.at && part.at <= part.end && part.end <= text.end;
}

static void check_readers(struct sql_lexer text)
{
    char name[SQL_NAME_SIZE];
    struct sql_lexer sequence;
    struct sql_generator generator = sql_read_generator(text);
    assert(generator.kind != SQL_GENERATOR_SEQUENCE || holds(text, generator.sequence));
    assert(!sql_read_sequence_select(text, &sequence) || holds(text, sequence));
    assert(!sql_read_portal_statement(text, name) || strlen(name) < sizeof name);
    (void)sql_locks_rows(text);
    (void)sql_seems_whole(text);
    char *terminated = strndup(text.at, sql_span_length(text));
    (void)sql_returns_generated(
        (struct sql_lexer){terminated, terminated + strlen(terminated), text.dialect});
    free(terminated);

    struct sql_lexer next = text;
    struct sql_time_reading reading;
    bool reads_transaction = sql_reads_own_transaction(text);
    for (struct sql_lexer rest = text; sql_next_time_reading(&next, &reading); rest = next) {
        assert(reads_transaction && holds(rest, reading.span) && sql_span_length(reading.span));
        assert(holds(reading.span, reading.precision));
    }
}

/* With one more column it is still an INSERT of as many rows, and ends as it did. */
static void check_insert(struct sql_lexer text)
{
    struct sql_insert before, after;
    struct buffer sql = {0};
    if (!sql_read_insert(text, &before))
        return;
    assert(holds(text, before.table) && holds(text, before.columns) && holds(text, before.rows));
    assert(before.tail.at == before.rows.end && before.tail.end == text.end);
    struct supply supply = {"id", sql_insert_place(&before, "id", 2), .expression = "1"};
    if (!sql_insert_has_room(&before, supply.place))
        return;
    insert_text_add(&sql, text.at, &before, &supply, 1);
    bool is_read =
        sql_read_insert((struct sql_lexer){sql.data, sql.data + sql.length, text.dialect}, &after);
    /* What is no SQL may be read otherwise once spaces and comments have moved. */
    if (is_read) {
        assert(after.row_count == before.row_count && after.width >= before.width);
        assert(after.has_on_conflict == before.has_on_conflict);
        assert(sql_insert_place(&after, "id", 2) < after.width);
    }
    assert(is_read || before.source == SQL_INSERT_SELECT);
    buffer_free(&sql);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* libpq takes SQL as a C string. */
    if (size == 0 || memchr(data + 1, '\0', size - 1))
        return 0;
    struct sql_dialect dialect = {(enum sql_encoding)(data[0] & 3U), (data[0] & 4U) != 0};
    struct sql_lexer text = {(const char *)data + 1, (const char *)data + size, dialect};
    check_readers(text);
    check_insert(text);
    return 0;
}

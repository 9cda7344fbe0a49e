#include "query/sequences.h"

#include "sql/span.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum column {
    FILE_NODE,
    DESCENDS,
    IS_UNCHANGED,
    IS_LOGGED,
    IS_DRAWN,
};

struct kept_number {
    struct sequence sequence;
    int64_t number;
};

bool sequence_find(struct questions *questions, struct sql_lexer name,
                   const struct source *parameters, Oid *oid)
{
    struct buffer sql = {0};
    buffer_add(&sql, "SELECT (");
    buffer_append(&sql, name.at, sql_span_length(name));
    buffer_add(&sql, "\n)::pg_catalog.regclass::pg_catalog.oid");
    /* Each parameter needs a type, also one that the name does not use. */
    bool has_parameters = parameters && memchr(name.at, '$', sql_span_length(name));
    for (int number = 1; has_parameters && number <= parameters->request->count; number++)
        buffer_format(&sql, ", $%d::pg_catalog.text", number);
    const struct answer *answer =
        questions_ask(questions, has_parameters ? ANSWER_FOR_STATEMENT : ANSWER_FOR_SCHEMA, &sql,
                      has_parameters ? parameters : NULL);
    if (answer)
        *oid = (Oid)answer_number(answer, 0, 0);
    return answer != NULL;
}

/* Whether a catalog row is older than the transaction. The window is there because the id in a
 * frozen row may be from an earlier turn of the counter; ids in use now have no positive age. */
static void add_is_old(struct buffer *sql, const char *row, uint32_t oldest_xid)
{
    if (oldest_xid)
        buffer_format(sql, "age(%s.xmin) NOT BETWEEN -10000000 AND age('%" PRIu32 "'::xid)", row,
                      oldest_xid);
    else
        buffer_add(sql, "false");
}

/* Making or altering a sequence writes its row in pg_sequence, and a restart gives it a new file.
 * The row of a table's ctid is written once, with the table. A draw holds a lock to the end of the
 * transaction. None of this needs a privilege. */
bool sequence_describe(struct questions *questions, Oid oid, Oid table, struct sequence *sequence)
{
    uint32_t oldest_xid = questions->session->journal.oldest_xid;
    struct buffer sql = {0};
    buffer_add(&sql, "SELECT relfilenode, seqincrement < 0, (relfilenode = c.oid OR ");
    add_is_old(&sql, "c", oldest_xid);
    buffer_add(&sql, ") AND (");
    add_is_old(&sql, "s", oldest_xid);
    buffer_format(&sql,
                  " OR s.xmin = (SELECT xmin FROM pg_attribute WHERE attrelid = '%u' AND attnum = "
                  "-1)), relpersistence = 'p', EXISTS (SELECT FROM pg_locks WHERE relation = c.oid "
                  "AND pid = pg_backend_pid() AND mode = 'RowExclusiveLock') "
                  "FROM pg_class c, pg_sequence s WHERE c.oid = '%u' AND seqrelid = c.oid",
                  table, oid);
    const struct answer *answer = questions_ask_catalog(questions, ANSWER_FOR_STATEMENT, &sql);
    if (answer)
        *sequence = (struct sequence){
            .oid = oid,
            .file = (Oid)answer_number(answer, 0, FILE_NODE),
            .descends = answer_is_true(answer, 0, DESCENDS),
            .is_unchanged = answer_is_true(answer, 0, IS_UNCHANGED),
            .is_logged = answer_is_true(answer, 0, IS_LOGGED),
            .is_drawn = answer_is_true(answer, 0, IS_DRAWN),
        };
    return answer != NULL;
}

bool sequences_find_any_drawn(struct questions *questions, bool *is_any_drawn)
{
    struct buffer sql = {0};
    buffer_add(&sql, "SELECT EXISTS (SELECT FROM pg_locks JOIN pg_sequence ON seqrelid = relation "
                     "WHERE pid = pg_backend_pid())");
    const struct answer *answer = questions_ask_catalog(questions, ANSWER_FOR_STATEMENT, &sql);
    *is_any_drawn = answer && answer_is_true(answer, 0, 0);
    return answer != NULL;
}

bool sequence_keeps_numbers(const struct sequence *sequence, enum journal_survival survival)
{
    return sequence->is_unchanged && (survival == JOURNAL_NO_RECOVERY ||
                                      (survival == JOURNAL_WAL_SURVIVED && sequence->is_logged));
}

bool kept_numbers_add(struct kept_numbers *numbers, const struct sequence *sequence,
                      const char *text)
{
    char *end;
    struct kept_number added = {*sequence, strtoll(text, &end, 10)};
    if (end == text || *end)
        return false;
    struct kept_number *kept = BUFFER_ITEMS(&numbers->furthest, struct kept_number);
    for (size_t i = 0; i < BUFFER_COUNT(&numbers->furthest, struct kept_number); i++) {
        if (kept[i].sequence.oid != sequence->oid)
            continue;
        if ((added.number < kept[i].number) == sequence->descends)
            kept[i].number = added.number;
        return true;
    }
    return buffer_append(&numbers->furthest, &added, sizeof added);
}

/* setval leaves no trace in the catalog. It shows only to a role that may read the sequence. */
bool kept_numbers_confirm(const struct kept_numbers *numbers, struct questions *questions,
                          bool *are_confirmed)
{
    size_t count = BUFFER_COUNT(&numbers->furthest, struct kept_number);
    const struct kept_number *kept = BUFFER_ITEMS(&numbers->furthest, struct kept_number);
    struct buffer sql = {0};
    *are_confirmed = true;
    if (!count)
        return true;
    for (size_t i = 0; i < count; i++) {
        const struct sequence *sequence = &kept[i].sequence;
        buffer_format(&sql,
                      "%s CASE WHEN has_sequence_privilege('%u'::oid, 'SELECT, USAGE') THEN "
                      "pg_sequence_last_value('%u') %s '%" PRId64 "' ELSE true END "
                      "AND pg_relation_filenode('%u') = '%u'",
                      i ? " AND" : "SELECT", sequence->oid, sequence->oid,
                      sequence->descends ? "<=" : ">=", kept[i].number, sequence->oid,
                      sequence->file);
    }
    const struct answer *answer = questions_ask_catalog(questions, ANSWER_FOR_STATEMENT, &sql);
    *are_confirmed = answer && answer_is_true(answer, 0, 0);
    return answer != NULL;
}

void kept_numbers_free(struct kept_numbers *numbers)
{
    buffer_free(&numbers->furthest);
}

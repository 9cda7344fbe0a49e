#include "query/kept_insert.h"

#include "query/table_columns.h"
#include "sql/span.h"

#include <string.h>

struct work {
    struct kept_insert *kept;
    struct questions *questions;
    struct kept_numbers *numbers;
    struct sql_insert insert;
    struct table_columns columns;
    const struct returned *returned;
    const struct returned_rows *rows; /* NULL if it returned none */
    size_t row_count;
    struct buffer supplies;
};

/* A column in the making. */
struct candidate {
    struct table_column column;
    struct supply supply;
    struct sql_generator generator; /* of the rows that have a value */
    size_t last_row;                /* of those */
    bool is_returned;
    size_t result_column;
};

static struct candidate candidate_at(const struct work *work, int ordinal)
{
    struct table_column column = table_column_at(work->questions, &work->columns, ordinal);
    return (struct candidate){
        .column = column,
        .supply = {.column = column.name,
                   .place = sql_insert_place(&work->insert, column.name, (size_t)ordinal),
                   .type = column.type},
    };
}

static struct plain_value *value_at(const struct candidate *candidate, size_t row)
{
    return BUFFER_ITEMS(&candidate->supply.values, struct plain_value) + row;
}

static void find_in_result(const struct work *work, struct candidate *candidate)
{
    for (size_t i = 0; work->rows && !candidate->is_returned && i < work->rows->column_count; i++) {
        const struct returned_column *column = returned_column_at(work->returned, work->rows, i);
        candidate->is_returned =
            column->table == work->columns.table && column->number == candidate->column.number;
        candidate->result_column = i;
    }
}

/* False if the row leaves the column to its default. With a star, value is the whole row. */
static bool find_given(const struct work *work, const struct candidate *candidate,
                       struct sql_lexer values, struct sql_lexer *value)
{
    *value = values;
    if (candidate->supply.place >= work->insert.width)
        return false;
    for (size_t place = 0; !work->insert.has_star && place <= candidate->supply.place; place++)
        sql_next_item(&values, value);
    return !sql_is_default(*value);
}

static struct sql_generator generator_in_row(const struct work *work,
                                             const struct candidate *candidate,
                                             struct sql_lexer values)
{
    struct sql_lexer value;
    bool is_given = find_given(work, candidate, values, &value);
    if (is_given && work->insert.has_star)
        return (struct sql_generator){0};
    struct sql_generator generator =
        table_columns_generator(&work->columns, is_given ? value : candidate->column.initial);
    /* In a SELECT, a word such as date may be a column. */
    bool may_read_data = is_given && work->insert.source == SQL_INSERT_SELECT && !generator.is_bare;
    return may_read_data ? (struct sql_generator){0} : generator;
}

static bool are_alike(const struct sql_generator *one, const struct sql_generator *other)
{
    size_t length = sql_span_length(one->sequence);
    return one->kind == other->kind &&
           (one->kind != SQL_GENERATOR_SEQUENCE ||
            (length == sql_span_length(other->sequence) &&
             memcmp(one->sequence.at, other->sequence.at, length) == 0));
}

static bool read_value(const struct work *work, const struct candidate *candidate, size_t row,
                       struct plain_value *value)
{
    if (candidate->is_returned)
        return plain_value_of(
            returned_column_at(work->returned, work->rows, candidate->result_column),
            returned_cell_at(work->returned, work->rows, row, candidate->result_column), value);
    *value = work->kept->shown.value;
    return candidate->generator.kind == SQL_GENERATOR_SEQUENCE;
}

/* Returns whether some rows left the column to a generator, and each such value is known. */
static bool gather_values(const struct work *work, struct candidate *candidate)
{
    struct sql_lexer rows = work->insert.rows, values;
    struct sql_generator generator = {0};
    for (size_t row = 0; row < work->row_count; row++) {
        struct plain_value value = {0};
        if (sql_insert_next_row(&work->insert, &rows, &values))
            generator = generator_in_row(work, candidate, values);
        if (generator.kind) {
            if (candidate->generator.kind && !are_alike(&candidate->generator, &generator))
                return false;
            candidate->generator = generator;
            candidate->last_row = row;
            if (!read_value(work, candidate, row, &value))
                return false;
        }
        if (!buffer_append(&candidate->supply.values, &value, sizeof value))
            return false;
    }
    return candidate->generator.kind != SQL_GENERATOR_NONE;
}

enum verdict {
    WAIT,
    LEAVE,
    KEEP,
};

/* Whether what currval or lastval told can only be the number of this column. Any other code that
 * may draw need not do so again in the replay, where it would be noticed. */
static bool is_only_draw(const struct work *work, const struct candidate *candidate)
{
    struct sql_lexer rows = work->insert.rows, values;
    if (!sql_insert_next_row(&work->insert, &rows, &values) ||
        (!work->kept->shown.sequence && table_columns_trigger_may_draw(&work->columns)))
        return false;
    for (int ordinal = 0; ordinal < work->columns.count; ordinal++) {
        struct candidate other = candidate_at(work, ordinal);
        struct sql_lexer value;
        if (other.column.number != candidate->column.number &&
            sql_may_draw(find_given(work, &other, values, &value) ? value : other.column.initial))
            return false;
    }
    return true;
}

static enum verdict judge_numbers(struct work *work, const struct candidate *candidate)
{
    struct kept_insert *kept = work->kept;
    struct sequence sequence;
    Oid oid;
    if (!sequence_find(work->questions, candidate->generator.sequence, NULL, &oid))
        return WAIT;
    bool was_shown =
        !kept->last.sequence && (!kept->shown.sequence || kept->shown.sequence == oid) &&
        strcmp(value_at(candidate, candidate->last_row)->text, kept->shown.value.text) == 0;
    if (!candidate->is_returned && !(was_shown && is_only_draw(work, candidate)))
        return LEAVE;
    if (!sequence_describe(work->questions, oid, candidate->is_returned ? work->columns.table : 0,
                           &sequence))
        return WAIT;
    /* A row that came first and has just drawn a new number would now come after these. */
    if (!sequence_keeps_numbers(&sequence, kept->entry->survival) ||
        (sequence.is_drawn && !kept->ignores_earlier_draws))
        return LEAVE;
    for (size_t row = 0; row < work->row_count; row++) {
        const char *text = value_at(candidate, row)->text;
        if (*text && !kept_numbers_add(work->numbers, &sequence, text))
            return LEAVE;
    }
    kept->keeps_numbers = true;
    if (was_shown)
        kept->last = (struct last_number){oid, kept->shown.value};
    return KEEP;
}

static enum verdict judge(struct work *work, struct candidate *candidate)
{
    struct kept_insert *kept = work->kept;
    bool may_be_shown = *kept->shown.value.text && work->insert.row_count == 1;
    find_in_result(work, candidate);
    if ((!candidate->is_returned && !may_be_shown) || candidate->column.takes_no_value ||
        !sql_insert_has_room(&work->insert, candidate->supply.place) ||
        !gather_values(work, candidate))
        return LEAVE;
    if (candidate->generator.kind == SQL_GENERATOR_SEQUENCE)
        return judge_numbers(work, candidate);
    if (candidate->generator.kind == SQL_GENERATOR_CLOCK && kept->leaves_clock)
        return LEAVE;
    if (candidate->generator.is_transaction_time && candidate->column.holds_whole_time)
        kept->transaction_time = *value_at(candidate, candidate->last_row);
    return KEEP;
}

static bool gather_supplies(struct work *work)
{
    for (int ordinal = 0; ordinal < work->columns.count; ordinal++) {
        struct candidate candidate = candidate_at(work, ordinal);
        enum verdict verdict = judge(work, &candidate);
        if (verdict != KEEP ||
            !buffer_append(&work->supplies, &candidate.supply, sizeof candidate.supply))
            buffer_free(&candidate.supply.values);
        if (verdict == WAIT)
            return false;
    }
    return true;
}

bool kept_insert_write(struct kept_insert *kept, struct questions *questions,
                       struct kept_numbers *numbers)
{
    struct work work = {.kept = kept, .questions = questions, .numbers = numbers};
    if (kept->entry->details) {
        work.returned = &kept->entry->details->returned;
        work.rows = returned_rows_of(work.returned, kept->ordinal);
    }
    /* After ON CONFLICT, a value that came back may be that of an older row. */
    if (!sql_read_insert(kept->text, &work.insert) || work.insert.has_on_conflict)
        return true;
    work.row_count = work.rows ? work.rows->row_count : work.insert.row_count;
    /* A trigger has dropped some rows, and there is no telling which. */
    if (work.insert.row_count && work.row_count != work.insert.row_count)
        return true;

    bool is_answered =
        table_columns_find(questions, work.insert.table, &work.columns) && gather_supplies(&work);
    struct supply *supplies = BUFFER_ITEMS(&work.supplies, struct supply);
    size_t count = BUFFER_COUNT(&work.supplies, struct supply);
    if (is_answered && count)
        insert_text_add(&kept->sql, kept->text.at, &work.insert, supplies, count);
    kept->sql.failed |= work.supplies.failed;
    for (size_t i = 0; i < count; i++)
        buffer_free(&supplies[i].values);
    buffer_free(&work.supplies);
    return is_answered;
}

#include "session/observation.h"

#include "base/digest.h"
#include "session/result.h"

static void forget_returned(struct returned *returned)
{
    buffer_free(&returned->rows);
    buffer_free(&returned->columns);
    buffer_free(&returned->cells);
}

bool observation_calls_sequence(const struct plan *plan)
{
    PLAN_EACH(effect, plan)
    {
        const char *name = effect->kind == EFFECT_ROUTINE ? effect->routine->entry.key : "";
        if (!strcmp(name, "nextval") || !strcmp(name, "currval") || !strcmp(name, "lastval"))
            return true;
    }
    return false;
}

static bool may_hold_generated_values(const struct libpq *pq, const struct plan *plan,
                                      PGresult *result)
{
    if (!pq->PQntuples(result))
        return false;
    if (!(plan->outline.kinds & KIND(SQL_WRITE)))
        return pq->PQnfields(result) == 1 && observation_calls_sequence(plan);
    /* The tag comes only after the last row. */
    return result_is_partial(pq, result) || strncmp(pq->PQcmdStatus(result), "INSERT", 6) == 0;
}

static struct returned_rows *rows_in_hand(struct observation *observation, const struct libpq *pq,
                                          const PGresult *result)
{
    struct returned *returned = &observation->returned;
    size_t count = BUFFER_COUNT(&returned->rows, struct returned_rows);
    struct returned_rows *rows = BUFFER_ITEMS(&returned->rows, struct returned_rows);
    if (count && rows[count - 1].statement == observation->statements)
        return &rows[count - 1];
    if (!(rows = buffer_extend(&returned->rows, sizeof *rows)))
        return NULL;
    *rows = (struct returned_rows){
        .statement = observation->statements,
        .column_count = (unsigned)pq->PQnfields(result),
        .first_column = BUFFER_COUNT(&returned->columns, struct returned_column),
        .first_cell = BUFFER_COUNT(&returned->cells, struct returned_cell),
    };
    for (int i = 0; i < (int)rows->column_count; i++) {
        struct returned_column column = {pq->PQftable(result, i), pq->PQftablecol(result, i),
                                         pq->PQftype(result, i), pq->PQfformat(result, i)};
        buffer_append(&returned->columns, &column, sizeof column);
    }
    return returned->columns.failed ? NULL : rows;
}

static bool keep_rows(struct observation *observation, const struct libpq *pq,
                      const PGresult *result)
{
    struct buffer *cells = &observation->returned.cells;
    struct returned_rows *rows = rows_in_hand(observation, pq, result);
    int row_count = pq->PQntuples(result), column_count = pq->PQnfields(result);
    size_t size = (size_t)row_count * (size_t)column_count * sizeof(struct returned_cell);
    struct returned_cell *cell =
        rows && cells->length + size <= RETURNED_LIMIT ? buffer_extend(cells, size) : NULL;
    if (!cell)
        return false;
    for (int row = 0; row < row_count; row++) {
        for (int column = 0; column < column_count; column++, cell++) {
            size_t length = (size_t)pq->PQgetlength(result, row, column);
            cell->length = length <= sizeof cell->bytes ? (unsigned char)length : 0;
            memcpy(cell->bytes, pq->PQgetvalue(result, row, column), cell->length);
        }
    }
    rows->row_count += (unsigned)row_count;
    return true;
}

void observation_take(struct observation *observation, const struct libpq *pq,
                      const struct plan *plan, PGresult *result)
{
    observation->digest = result_digest(pq, result, observation->digest);
    if (!observation->was_cut && may_hold_generated_values(pq, plan, result) &&
        !keep_rows(observation, pq, result))
        observation_cut(observation);
    if (result_starts_copy(pq, result))
        observation->copied.direction =
            pq->PQresultStatus(result) == PGRES_COPY_IN ? COPY_FROM_PROGRAM : COPY_TO_PROGRAM;
    else if (!result_is_partial(pq, result))
        observation->statements++;
}

void observation_take_copy_row(struct observation *observation, const char *row, size_t size)
{
    observation->digest = digest_bytes(observation->digest, row, size);
}

void observation_take_copy_data(struct observation *observation, const char *data, size_t size)
{
    struct copied *copied = &observation->copied;
    copied->is_too_large |= copied->data.length + size > REQUEST_COPY_LIMIT;
    if (copied->is_too_large)
        buffer_free(&copied->data);
    else
        buffer_append(&copied->data, data, size);
}

void observation_take_copy_end(struct observation *observation, const char *failure)
{
    if (failure)
        buffer_append(&observation->copied.failure, failure, strlen(failure) + 1);
}

void observation_cut(struct observation *observation)
{
    observation->was_cut = true;
    forget_returned(&observation->returned);
}

const struct returned_rows *returned_rows_of(const struct returned *returned, unsigned statement)
{
    const struct returned_rows *rows = BUFFER_ITEMS(&returned->rows, struct returned_rows);
    for (size_t i = 0; i < BUFFER_COUNT(&returned->rows, struct returned_rows); i++)
        if (rows[i].statement == statement)
            return &rows[i];
    return NULL;
}

void observation_clear(struct observation *observation)
{
    forget_returned(&observation->returned);
    buffer_free(&observation->copied.data);
    buffer_free(&observation->copied.failure);
    *observation = (struct observation){0};
}

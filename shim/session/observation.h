/* What passed between the program and the server for one statement, gathered while it runs. */
#pragma once

#include "session/plan.h"

/* The rows that one statement returned, where they may hold generated values. */
struct returned_rows {
    unsigned statement; /* its place in the request, from 0 */
    unsigned row_count;
    unsigned column_count;
    size_t first_column; /* indexes into the arrays of struct returned */
    size_t first_cell;
};

struct returned_column {
    Oid table; /* 0 unless it is a plain column of one */
    int number;
    Oid type;
    bool is_binary;
};

/* No generated value is longer than its bytes. One that is, or is null, has no length. */
struct returned_cell {
    unsigned char length;
    char bytes[39];
};

/* Bytes of cells that one transaction may keep, apart from its statements: a million values. */
#define RETURNED_LIMIT (1000000 * sizeof(struct returned_cell))

struct returned {
    struct buffer rows;    /* struct returned_rows */
    struct buffer columns; /* struct returned_column */
    struct buffer cells;   /* struct returned_cell, row by row */
};

enum copy_direction {
    COPY_NONE,
    COPY_FROM_PROGRAM,
    COPY_TO_PROGRAM,
};

struct copied {
    enum copy_direction direction;
    bool is_too_large;
    struct buffer data;    /* what the program sent */
    struct buffer failure; /* what it gave PQputCopyEnd, with the terminator; else empty */
};

/* All zeroes is an empty one. */
struct observation {
    uint64_t digest;     /* of every result, and of each row of a COPY TO */
    uint64_t notices;    /* the sum of their digests */
    unsigned statements; /* that have ended */
    bool was_cut;        /* returned could not hold everything, and is empty */
    int64_t began_at;    /* the transaction's time, if pgheal asked for it along with this */
    struct returned returned;
    struct copied copied;
    uint64_t process_writes; /* both as the statement was sent */
    uint64_t own_writes;
};

/* Whether it calls nextval, currval or lastval. */
bool observation_calls_sequence(const struct plan *plan);

/* Takes each result of the request as it was sent, in order, before the program can clear it. */
void observation_take(struct observation *observation, const struct libpq *pq,
                      const struct plan *plan, PGresult *result);

/* A row that PQgetCopyData gave. */
void observation_take_copy_row(struct observation *observation, const char *row, size_t size);

/* What PQputCopyData and PQputCopyEnd accepted. failure may be NULL. */
void observation_take_copy_data(struct observation *observation, const char *data, size_t size);
void observation_take_copy_end(struct observation *observation, const char *failure);

/* Gives up the returned rows. */
void observation_cut(struct observation *observation);

/* NULL if that statement returned none, or they were not kept. */
const struct returned_rows *returned_rows_of(const struct returned *returned, unsigned statement);

static inline const struct returned_column *
returned_column_at(const struct returned *returned, const struct returned_rows *rows, size_t column)
{
    return BUFFER_ITEMS(&returned->columns, struct returned_column) + rows->first_column + column;
}

static inline const struct returned_cell *returned_cell_at(const struct returned *returned,
                                                           const struct returned_rows *rows,
                                                           size_t row, size_t column)
{
    return BUFFER_ITEMS(&returned->cells, struct returned_cell) + rows->first_cell +
           row * rows->column_count + column;
}

/* Frees its memory, and leaves it empty. */
void observation_clear(struct observation *observation);

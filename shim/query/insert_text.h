/* Writes an INSERT again, with values for columns that it left to their defaults. */
#pragma once

#include "base/buffer.h"
#include "session/observation.h"
#include "sql/insert.h"

/* Digits, hexadecimal letters and the marks of a date: it needs no escaping. */
struct plain_value {
    char text[48];
};

struct supply {
    const char *column;
    size_t place; /* by sql_insert_place */
    /* Either what stands for DEFAULT in every row, */
    const char *expression;
    /* or a struct plain_value for each row, which is empty where the row stays as it is. */
    struct buffer values;
    const char *type;
};

/* start is the statement's. Changes the places of the supplies. */
void insert_text_add(struct buffer *sql, const char *start, const struct sql_insert *insert,
                     struct supply *supplies, size_t count);

/* False if the value is null, or of a type or in a form that no generator gives. */
bool plain_value_of(const struct returned_column *column, const struct returned_cell *cell,
                    struct plain_value *value);

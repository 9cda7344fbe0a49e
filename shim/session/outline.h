/* What the statements of one request add up to. */
#pragma once

#include "sql/classify.h"

#define KIND(kind) (1U << (kind))

enum {
    KINDS_ENDING = KIND(SQL_COMMIT) | KIND(SQL_ROLLBACK) | KIND(SQL_PREPARE_TRANSACTION),
    KINDS_SAVEPOINT = KIND(SQL_SAVEPOINT) | KIND(SQL_RELEASE) | KIND(SQL_ROLLBACK_TO),
    KINDS_CONTROL = KIND(SQL_BEGIN) | KINDS_ENDING | KINDS_SAVEPOINT,
    KINDS_PREPARING = KIND(SQL_PREPARE) | KIND(SQL_DEALLOCATE) | KIND(SQL_DEALLOCATE_ALL),
    /* These touch nothing that outlives the backend. */
    KINDS_SESSION = KIND(SQL_BEGIN) | KIND(SQL_SET) | KIND(SQL_SET_TRANSACTION) |
                    KIND(SQL_RESET_ALL) | KIND(SQL_DISCARD_ALL) | KINDS_PREPARING,
    KINDS_READING = KIND(SQL_READ) | KIND(SQL_SHOW),
    KINDS_WORKING = KIND(SQL_READ) | KIND(SQL_WRITE) | KIND(SQL_CALL),
};

enum block_change {
    BLOCK_UNCHANGED,
    BLOCK_OPENED,
    BLOCK_CLOSED,
};

struct outline {
    unsigned statements;
    unsigned kinds; /* none for a prepare, describe or close */
    unsigned traits;
    unsigned acquires;
    unsigned releases;
    unsigned endings; /* statements that end a transaction */
    enum sql_kind first_kind;
    enum sql_kind last_kind;
    enum block_change block; /* once all of them have run */
    bool starts_late;        /* something comes before its first BEGIN */
    size_t last_offset;
};

static inline bool outline_leaves_block(const struct outline *outline, bool in_block)
{
    return outline->block == BLOCK_UNCHANGED ? in_block : outline->block == BLOCK_OPENED;
}

/* Whether it is one statement, of one of these forms. */
static inline bool outline_is_single(const struct outline *outline, unsigned form_traits)
{
    return outline->statements == 1 && outline->traits & form_traits;
}

/* Whether its only commit, if it holds one, is its last statement. */
static inline bool outline_commits_last(const struct outline *outline)
{
    return !outline->endings || (outline->endings == 1 && outline->last_kind == SQL_COMMIT);
}

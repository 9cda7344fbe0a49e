/* Puts statements of pgheal's own into the program's query string, where a round trip of their own
 * will not do, and lists the results that are therefore not the program's. */
#pragma once

#include "engine/connection.h"

/* Leaves the batch's text empty if the program's can go as it is. Without memory it does without
 * what it can, and else returns false. */
bool text_compose(struct connection *connection);

static inline bool text_needs_read_only(const struct batch *batch)
{
    const struct outline *outline = &batch->plan.outline;
    return batch->statement->rerun == RERUN_READ &&
           (outline->kinds & KIND(SQL_READ) || outline->traits & SQL_COPIES_OUT) &&
           !(outline->traits & SQL_READS_READ_ONLY);
}

/* Whether each read gets a savepoint of its own inside the string. */
bool text_guards_reads(const struct connection *connection);

/* The statement that HOLD_SPLIT left out. */
const char *text_split_commit(const struct batch *batch);

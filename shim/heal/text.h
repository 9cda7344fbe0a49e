/* Puts statements of pgheal's own into the program's query string, where a round trip of their own
 * will not do, and lists the results that are therefore not the program's. */
#pragma once

#include "heal/link.h"

/* The server makes the transaction writable again when the savepoint is released. */
#define READ_ONLY_SAVEPOINT "SAVEPOINT pgheal; SET LOCAL transaction_read_only = on"
#define READ_ONLY_RELEASE "RELEASE pgheal"

/* Leaves the call's text empty if the program's can go as it is. Without memory it does without
 * what it can, and else returns false. */
bool text_compose(struct link *link);

static inline bool text_needs_read_only(const struct call *call)
{
    return call->is_proven && call->plan.outline.kinds & KIND(SQL_READ) &&
           !(call->plan.outline.traits & SQL_READS_READ_ONLY);
}

/* Whether each read gets a savepoint of its own inside the string. */
bool text_guards_reads(const struct link *link);

/* The statement that HOLD_SPLIT left out. */
const char *text_split_commit(const struct call *call);

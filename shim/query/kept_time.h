/* Gives the journal's entries their first time, in a replay that keeps a value. index is that of
 * the entry in hand. */
#pragma once

#include "query/kept_step.h"
#include "query/questions.h"

/* time is the transaction's if the kept value tells it, and else empty. */
enum kept_step kept_time_hold(struct questions *questions, size_t index, const char *time);

/* substitute is NULL or a request for free() that stands for the entry's, before and after. */
enum kept_step kept_time_write(struct questions *questions, size_t index,
                               struct request **substitute);

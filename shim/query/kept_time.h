/* Chooses the time of a replay that keeps a value, and gives it to the journal's entries. index is
 * that of the entry in hand. */
#pragma once

#include "query/kept_step.h"
#include "query/questions.h"

/* For a kept reading of the clock. time is the transaction's, or empty if that does not tell it. */
enum kept_step kept_time_hold(struct questions *questions, size_t index, const char *time);

/* For a kept value that tells no time. The transaction is dated back wholly or not at all. */
enum kept_step kept_time_date_back(struct questions *questions, size_t index);

/* At the end, if neither gave it a time. False while it waits for an answer. */
bool kept_time_hide(struct questions *questions);

/* substitute is NULL or a request for free() that stands for the entry's, before and after. */
enum kept_step kept_time_write(struct questions *questions, size_t index,
                               struct request **substitute);

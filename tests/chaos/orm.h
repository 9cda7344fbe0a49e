/* What an ORM sends: a receipt with generated values, ledger rows that name it, batches and
 * streams.
 */
#pragma once

#include "chaos/teller.h"

void orm_transfer_by_inserts(struct teller *teller);
void orm_transfer_by_pipeline(struct teller *teller);
void orm_transfer_by_copy(struct teller *teller);
/* One pipelined batch, with no BEGIN and no receipt. */
void orm_transfer_in_one_batch(struct teller *teller);
void orm_read_by_cursor(struct teller *teller);
void orm_read_row_by_row(struct teller *teller);

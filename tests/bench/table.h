/* The Markdown table. */
#pragma once

#include "bench/measure.h"

void table_print_head(void);
void table_print_row(const struct row *row, const struct figures *figures);
void table_print_key(void);

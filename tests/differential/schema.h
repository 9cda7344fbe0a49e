/* The objects that programs work on. */
#pragma once

#include "support/observer.h"

void schema_create(struct observer observer, int server_version);

/* For a new observer of an existing schema. */
void schema_prepare(struct observer observer);

/* What the tables hold, with generated values in <angle brackets>. It then puts back the rows that
 * every program starts with. */
struct text schema_take_rows(struct observer observer);

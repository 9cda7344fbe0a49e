/* Counts what this process may have written, on any connection. A read can only be resumed if the
 * count has not moved since it began. */
#pragma once

#include <stdint.h>

uint64_t process_writes(void);
void process_note_write(void);

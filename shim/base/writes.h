/* Counts what this process may have written, on any connection. A read can only be resumed if the
 * count has not moved since it began. */
#pragma once

#include <stdint.h>

uint64_t process_writes(void);

/* writer is only compared. */
void process_note_write(const void *writer);

/* The count just after this thread's latest write for any other writer, or 0. */
uint64_t thread_latest_write_besides(const void *writer);

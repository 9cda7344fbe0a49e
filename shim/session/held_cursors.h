/* The cursors WITH HOLD that can be opened again: how each was declared, and how far it was read.
 */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "session/request.h"

/* Equal requests in a row are kept once, so that a long scan takes no more memory. */
struct cursor_command {
    struct request *request;
    int row_mode;
    size_t times;
    uint64_t digest; /* of all those times, by digest_number */
};

struct held_cursor {
    struct entry entry;
    bool is_committed;
    uint64_t process_writes; /* as it was declared */
    size_t bytes;
    struct buffer commands; /* struct cursor_command; the first is the DECLARE */
};

struct held_cursors {
    struct table by_name;
};

/* NULL without memory, or if the name is taken. */
struct held_cursor *held_cursors_add(struct held_cursors *cursors, const char *name);

/* Takes ownership of the request, which may be NULL. False if it could not be kept. */
bool held_cursor_extend(struct held_cursor *cursor, struct request *request, int row_mode,
                        uint64_t digest);

/* Those whose transaction has committed. */
size_t held_cursors_count(const struct held_cursors *cursors);

void held_cursors_remove(struct held_cursors *cursors, struct held_cursor *cursor);
void held_cursors_clear(struct held_cursors *cursors);

#include "session/held_cursors.h"

#include "base/digest.h"

#include <stdlib.h>
#include <string.h>

struct held_cursor *held_cursors_add(struct held_cursors *cursors, const char *name)
{
    if (table_find(&cursors->by_name, name))
        return NULL;
    return table_obtain(&cursors->by_name, name, sizeof(struct held_cursor));
}

static bool repeats(const struct cursor_command *last, const struct request *request, int row_mode)
{
    return last->row_mode == row_mode && last->request->kind == request->kind &&
           last->request->result_format == request->result_format && !request->count &&
           strcmp(last->request->sql, request->sql) == 0;
}

bool held_cursor_extend(struct held_cursor *cursor, struct request *request, int row_mode,
                        uint64_t digest)
{
    size_t count = BUFFER_COUNT(&cursor->commands, struct cursor_command);
    struct cursor_command *commands = BUFFER_ITEMS(&cursor->commands, struct cursor_command);
    if (!request)
        return false;
    if (count && repeats(&commands[count - 1], request, row_mode)) {
        commands[count - 1].times++;
        commands[count - 1].digest = digest_number(commands[count - 1].digest, digest);
        free(request);
        return true;
    }
    struct cursor_command command = {request, row_mode, 1, digest_number(0, digest)};
    cursor->bytes += request_size(request) + sizeof *request + sizeof command;
    if (cursor->bytes <= REQUEST_COPY_LIMIT &&
        buffer_append(&cursor->commands, &command, sizeof command))
        return true;
    free(request);
    return false;
}

size_t held_cursors_count(const struct held_cursors *cursors)
{
    size_t count = 0;
    TABLE_EACH(const struct held_cursor, cursor, &cursors->by_name)
    {
        count += cursor->is_committed;
    }
    return count;
}

static void free_cursor(void *entry)
{
    struct held_cursor *cursor = entry;
    for (size_t i = 0; i < BUFFER_COUNT(&cursor->commands, struct cursor_command); i++)
        free(BUFFER_ITEMS(&cursor->commands, struct cursor_command)[i].request);
    buffer_free(&cursor->commands);
    free(cursor);
}

void held_cursors_remove(struct held_cursors *cursors, struct held_cursor *cursor)
{
    table_remove(&cursors->by_name, &cursor->entry);
    free_cursor(cursor);
}

void held_cursors_clear(struct held_cursors *cursors)
{
    table_clear(&cursors->by_name, free_cursor);
}

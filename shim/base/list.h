/* Lists of words that commas separate. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool list_has(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

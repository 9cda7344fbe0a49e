#include "query/catalog_objects.h"

#include "sql/classify.h"

#include <string.h>

/* The server escapes each space within a name or value, so only a field can look like one. */
const struct tree_field *tree_field_at(const char *at)
{
    static const struct tree_field fields[] = {
        {":funcid ", LEAD_FUNCTION},   {":opfuncid ", LEAD_FUNCTION}, {":aggfnoid ", LEAD_FUNCTION},
        {":winfnoid ", LEAD_FUNCTION}, {":relid ", LEAD_RELATION},    {":resulttype ", LEAD_TYPE},
    };
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (at[1] == fields[i].name[1] && strncmp(at, fields[i].name, strlen(fields[i].name)) == 0)
            return &fields[i];
    return NULL;
}

/* An underscore matches any character, which only widens the pattern. */
void lead_write_pattern(const struct lead *lead, char *pattern)
{
    char *end = pattern;
    for (const char *at = lead->entry.key + 1; *at;) {
        bool is_hole = strncmp(at, SQL_HOLE, strlen(SQL_HOLE)) == 0;
        *end++ = (char)(is_hole || *at == '\\' || *at & 0x80 ? '%' : *at);
        at += !is_hole                                               ? 1
              : strncmp(at, SQL_RAW_HOLE, strlen(SQL_RAW_HOLE)) == 0 ? strlen(SQL_RAW_HOLE)
                                                                     : strlen(SQL_HOLE);
    }
    *end = '\0';
}

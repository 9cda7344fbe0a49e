/* The list in PGHEAL_STATELESS. */
#include "policy/variables.h"

#include <stdlib.h>
#include <string.h>

static bool is_name_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (unsigned char)byte >= 0x80 ||
           strchr("0123456789_$.-", byte);
}

/* Copies a name as SQL reads it: in lower case, but for what stands in double quotes. Returns the
 * end of the copy, or NULL if this is no name. */
static char *copy_name(struct span name, char *copy)
{
    if (span_length(name) > 2 && memcmp(name.end - 2, "()", 2) == 0)
        name.end -= 2;
    const char *start = copy;
    bool quoted = false;
    for (const char *at = name.start; at < name.end; at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (quoted)
            *copy++ = *at;
        else if (is_name_byte(span_lower(*at)))
            *copy++ = span_lower(*at);
        else
            return NULL;
    }
    *copy = '\0';
    return quoted || copy == start ? NULL : copy + 1;
}

static bool parse_names(const struct policy_variable *variable, struct span value,
                        struct policy *policy, struct policy_text *problem)
{
    (void)variable;
    size_t entries = span_count(value, ',') + 1;

    /* One block: the pointers, then the text that they point into. */
    const char **names = (const char **)malloc(entries * sizeof *names + span_length(value) + 1);
    if (!names) {
        policy_text_add(problem, "out of memory");
        return false;
    }
    char *copy = (char *)(names + entries);
    unsigned count = 0;
    for (size_t number = 1; number <= entries; number++) {
        struct span name = span_take_item(&value, ',');
        if (span_length(name) == 0)
            continue;
        names[count++] = copy;
        copy = copy_name(name, copy);
        if (!copy) {
            policy_text_add(problem, "entry %zu: not the name of a function or extension", number);
            free((void *)names);
            return false;
        }
    }
    policy->stateless = names;
    policy->stateless_count = count;
    return true;
}

static void show_names(const struct policy_variable *variable, const struct policy *policy,
                       struct policy_text *shown)
{
    (void)variable;
    for (unsigned i = 0; i < policy->stateless_count; i++)
        policy_text_add(shown, "%s%s", i > 0 ? "," : "", policy->stateless[i]);
}

const struct policy_type policy_name_list = {
    parse_names, show_names, "names of functions or extensions, separated by commas"};

#include "check/tally.h"

#include "policy/span.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

/* One line of the report, and how many connections it stands for. */
struct group {
    struct group *next;
    unsigned count;
    char text[];
};

struct value {
    char text[LOG_MAX_LINE];
};

/* Events that other parts of the report stand for. */
static const char told_otherwise[] = "policy ignored doubtful unhealable healable";

static const char *skip_value(const char *at)
{
    if (*at != '"')
        return at + strcspn(at, " \n");
    for (at++; *at && *at != '"'; at++) {
        if (at[0] == '\\' && at[1])
            at++;
    }
    return *at ? at + 1 : at;
}

/* As it was logged, with any quotes and escapes; empty if the line lacks it. */
static struct value field_of(const char *line, const char *key)
{
    struct value value = {""};
    for (const char *at = strchr(line, ' '); at && *at == ' ';) {
        const char *name = at + 1;
        size_t length = strcspn(name, "=");
        if (!name[length])
            break;
        const char *start = name + length + 1;
        at = skip_value(start);
        if (length == strlen(key) && strncmp(name, key, length) == 0) {
            snprintf(value.text, sizeof value.text, "%.*s", (int)(at - start), start);
            break;
        }
    }
    return value;
}

static void name_libpq(const char *line, char name[TALLY_MAX_NAME])
{
    long version = strtol(field_of(line, "libpq_version").text, NULL, 10);
    snprintf(name, TALLY_MAX_NAME, "libpq %ld.%ld at %s", version / 10000, version % 10000,
             field_of(line, "libpq").text);
}

static void count_in(struct group **groups, const char *text)
{
    while (*groups && strcmp((*groups)->text, text) != 0)
        groups = &(*groups)->next;
    if (!*groups) {
        size_t size = strlen(text) + 1;
        *groups = calloc(1, sizeof **groups + size);
        if (!*groups)
            err(125, "cannot read the log");
        memcpy((*groups)->text, text, size);
    }
    (*groups)->count++;
}

struct tally tally_log(FILE *log, FILE *report)
{
    struct tally tally = {0};
    struct group *groups = NULL;
    char line[LOG_MAX_LINE + 1];
    char text[2 * TALLY_MAX_NAME];
    while (fgets(line, sizeof line, log)) {
        struct value event = field_of(line, "event");
        if (strcmp(event.text, "connecting") == 0) {
            name_libpq(line, tally.last_libpq);
        } else if (strcmp(event.text, "protected") == 0) {
            name_libpq(line, tally.last_libpq);
            snprintf(text, sizeof text, "protected, through %s", tally.last_libpq);
            count_in(&groups, text);
            tally.connections++;
        } else if (strcmp(event.text, "unprotected") == 0) {
            name_libpq(line, tally.last_libpq);
            snprintf(text, sizeof text, "not protected, through %s: %s", tally.last_libpq,
                     field_of(line, "reason").text);
            count_in(&groups, text);
            tally.connections++;
        } else if (!span_is_among(span_of(event.text), told_otherwise)) {
            fputs(line, report);
        }
    }

    while (groups) {
        struct group *group = groups;
        fprintf(report, "%u connection%s %s\n", group->count, group->count == 1 ? "" : "s",
                group->text);
        groups = group->next;
        free(group);
    }
    return tally;
}

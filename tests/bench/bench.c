/* The command line of scripts/bench. */
#include "bench/table.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_EFFORT = 20,
    EXIT_USAGE = 2
};

static void print_usage(FILE *stream)
{
    fprintf(stream,
            "usage: scripts/bench [--effort=N] [ROW...]\n"
            "Measures what pgheal costs, and prints a Markdown table.\n"
            "  --effort=N  take N times as long (1 to %d), for narrower intervals\n"
            "Rows (all of them by default):\n",
            MOST_EFFORT);
    for (size_t i = 0; i < row_count; i++)
        fprintf(stream, "  %-14s %s\n", rows[i].name, rows[i].title);
}

static _Noreturn void refuse(const char *problem, const char *argument)
{
    fprintf(stderr, "bench: %s: %s\n", problem, argument);
    print_usage(stderr);
    exit(EXIT_USAGE);
}

static unsigned parse_effort(const char *text)
{
    char *end = NULL;
    long effort = strtol(text, &end, 10);
    if (*end != '\0' || effort < 1 || effort > MOST_EFFORT)
        refuse("bad effort", text);
    return (unsigned)effort;
}

/* A bit for each row. */
static unsigned parse_rows(char **names)
{
    unsigned chosen = *names == NULL ? ~0U : 0;
    for (; *names != NULL; names++) {
        size_t i = 0;
        while (i < row_count && strcmp(rows[i].name, *names) != 0)
            i++;
        if (i == row_count)
            refuse("no such row", *names);
        chosen |= 1U << i;
    }
    return chosen;
}

int main(int argc, char **argv)
{
    static const struct option names[] = {
        {"effort", required_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    unsigned effort = 1;
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "h", names, NULL)) != -1;) {
        if (option == 'e') {
            effort = parse_effort(optarg);
        } else if (option == 'h') {
            print_usage(stdout);
            return EXIT_SUCCESS;
        } else {
            refuse("bad option", argv[optind - 1]);
        }
    }
    unsigned chosen = parse_rows(argv + optind);

    struct stage stage = stage_start();
    stage_describe(&stage);
    table_print_head();
    for (size_t i = 0; i < row_count; i++) {
        if ((chosen & 1U << i) == 0)
            continue;
        stage_place(&stage, rows[i].placement);
        struct figures figures = measure_row(&rows[i], &stage, effort);
        table_print_row(&rows[i], &figures);
    }
    table_print_key();
    return EXIT_SUCCESS;
}

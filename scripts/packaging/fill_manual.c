/* Copies a page from stdin to stdout, with the policy table between its two markers. */
#include "base/version.h"
#include "policy/variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGE_WIDTH = 100
};

/* Breaks at spaces outside backquotes. column is where the first line starts. */
static void print_wrapped(const char *text, size_t column, int indent)
{
    for (bool first = true; *text; first = false) {
        size_t length = 0;
        for (bool quoted = false; text[length] && (quoted || text[length] != ' '); length++)
            quoted ^= text[length] == '`';
        if (!first && column + 1 + length > PAGE_WIDTH)
            column = (size_t)printf("\n%*s", indent, "") - 1;
        else if (!first)
            column += (size_t)printf(" ");
        column += (size_t)printf("%.*s", (int)length, text);
        text += length + strspn(text + length, " ");
    }
    putchar('\n');
}

static void print_markdown(const struct policy_variable *variable)
{
    printf("\n### %s\n\n", variable->name);
    print_wrapped(variable->meaning, 0, 0);
    putchar('\n');
    for (const struct policy_choice *choice = variable->choices; choice->word; choice++)
        print_wrapped(choice->meaning, (size_t)printf("- `%s`: ", choice->word), 2);
    if (variable->choices[0].word)
        putchar('\n');
    if (variable->type->accepts)
        printf("Accepts %s.\n", policy_accepts(variable).text);
    if (variable->preset)
        printf("Default: `%s`.\n", variable->preset);
    else
        puts("Default: none.");
}

static void print_roff_text(const char *text)
{
    for (bool quoted = false; *text; text++) {
        if (*text == '`') {
            quoted = !quoted;
            fputs(quoted ? "\\fB" : "\\fR", stdout);
        } else {
            putchar(*text);
        }
    }
    putchar('\n');
}

static void print_roff(const struct policy_variable *variable)
{
    printf(".TP\n\\fB%s\\fR (default: %s)\n", variable->name,
           variable->preset ? variable->preset : "none");
    print_roff_text(variable->meaning);
    if (variable->type->accepts)
        printf("Accepts %s.\n", policy_accepts(variable).text);
    for (const struct policy_choice *choice = variable->choices; choice->word; choice++) {
        printf(".RS\n.TP 9\n.B %s\n", choice->word);
        print_roff_text(choice->meaning);
        puts(".RE");
    }
}

static void print_with_version(const char *line)
{
    static const char mark[] = "@VERSION@";
    const char *at = strstr(line, mark);
    if (at)
        printf("%.*s%s%s", (int)(at - line), line, PGHEAL_VERSION, at + strlen(mark));
    else
        fputs(line, stdout);
}

int main(int argc, char **argv)
{
    bool man = argc == 2 && strcmp(argv[1], "man") == 0;
    if (!man && (argc != 2 || strcmp(argv[1], "markdown") != 0)) {
        fputs("usage: fill-manual man|markdown <PAGE\n", stderr);
        return 2;
    }

    bool inside = false;
    bool filled = false;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        if (inside && strstr(line, "end of the policy table")) {
            for (size_t i = 0; i < POLICY_VARIABLE_COUNT; i++)
                (man ? print_roff : print_markdown)(&policy_variables[i]);
            fputs(man ? "" : "\n", stdout);
            inside = false;
            filled = true;
        }
        if (!inside)
            print_with_version(line);
        inside |= strstr(line, "start of the policy table") != NULL;
    }
    free(line);
    if (!filled)
        fputs("fill-manual: the page lacks a marker for the policy table\n", stderr);
    return !filled || fflush(stdout) != 0;
}

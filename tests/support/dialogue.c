#include "support/dialogue.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_ARGUMENTS = 32
};

static struct text new_path(void)
{
    static unsigned count;
    return scratch_path(text_of("dialogue.%u", count++).text);
}

struct dialogue dialogue_start(const char *const *arguments)
{
    struct text input = new_path();
    struct text output = new_path();
    REQUIRE(mkfifo(input.text, 0600) == 0 && mkfifo(output.text, 0600) == 0);

    const char *command[MOST_ARGUMENTS] = {"sh", "-c", "exec <\"$0\" >\"$1\"; shift; exec \"$@\"",
                                           input.text, output.text};
    for (size_t count = 5; *arguments; count++) {
        REQUIRE(count + 1 < MOST_ARGUMENTS);
        command[count] = *arguments++;
    }
    /* A shell's background job ignores it, and would pass that on. */
    signal(SIGINT, SIG_DFL);

    struct dialogue dialogue = {
        .pid = process_start((struct command){.arguments = command, .preloaded = true})};
    dialogue.input = fopen(input.text, "we");
    dialogue.output = fopen(output.text, "re");
    REQUIRE(dialogue.input && dialogue.output);
    return dialogue;
}

void dialogue_say(struct dialogue dialogue, const char *line)
{
    REQUIRE(fprintf(dialogue.input, "%s\n", line) > 0 && fflush(dialogue.input) == 0);
}

struct text dialogue_hear(struct dialogue dialogue)
{
    struct text line;
    if (!fgets(line.text, sizeof line.text, dialogue.output))
        return text_of("exited");
    line.text[strcspn(line.text, "\n")] = '\0';
    return line;
}

int dialogue_finish(struct dialogue dialogue)
{
    fclose(dialogue.input);
    int status = process_wait(dialogue.pid);
    fclose(dialogue.output);
    return status;
}

char *output_of(const char *const *arguments, bool preloaded)
{
    struct text path = new_path();
    process_run(
        (struct command){.arguments = arguments, .output = path.text, .preloaded = preloaded});
    return file_read(path.text);
}

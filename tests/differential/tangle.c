#include "differential/tangle.h"

#include "differential/statements.h"

#define NAME "{-~p1~p1~p2}"
#define WRITE "INSERT INTO entry VALUES (#, context())"
#define STATEMENT                                                                                  \
    "{" WRITE "~" WRITE "~SELECT #~SELECT add_entry(#)~-- nothing~SELECT 1 / 0~"                   \
    "SET app.tenant = #~PREPARE p1 AS {" WRITE "~SELECT #}~PREPARE p1 AS " WRITE                   \
    "~EXECUTE p1~DEALLOCATE p{1~2}}"
/* PostgreSQL 15 crashes if SQL's EXECUTE runs a BEGIN. A lost COMMIT or ROLLBACK is known by its
 * text, so none is prepared. */
#define PREPARE                                                                                    \
    "prepare {" NAME " " STATEMENT "~" NAME " " STATEMENT "~" NAME " " WRITE "~{-~p2} BEGIN}"

static const char opening[] = "{" PREPARE "~" PREPARE "~" PREPARE "~query BEGIN}";

static const char request[] = "{params " STATEMENT "~params {" STATEMENT "~" WRITE
                              "}~params {BEGIN~BEGIN~COMMIT~COMMIT~ROLLBACK}~" PREPARE
                              "~execute " NAME "~execute " NAME "~sync~{sync~flush-request}}";

static const char fault[] = "{cut~cut~cut~cut~cut~terminate} {before reply {1~1~@~{5~6~7~8~9~10}}~"
                            "{before~after} request {@~{5~6~7~8~9~10~12}}}";

struct writer {
    struct script *script;
    struct dice dice;
    unsigned numbers;
};

static void emit(struct writer *writer, const char *pattern, unsigned least, unsigned most)
{
    for (unsigned left = least + dice_roll(&writer->dice, most - least + 1); left > 0; left--)
        script_add(writer->script, pattern_expand(&writer->dice, pattern, &writer->numbers).text);
}

void tangle_generate(struct script *script, unsigned seed, enum policy policy)
{
    struct writer writer = {script, dice_seeded(seed * 2654435761U, (unsigned short)seed), 0};
    /* These writes are not idempotent, as that policy demands. */
    script->policy = policy == POLICY_ALWAYS ? POLICY_SAFE : policy;
    script->count = 0;
    emit(&writer, "{blocking~polling~nonblocking}", 1, 1);
    emit(&writer, opening, 0, 3);
    emit(&writer, "pipeline", 1, 1);
    emit(&writer, fault, 1, 1);
    emit(&writer, request, 2, 5);
    emit(&writer, "sync", 1, 1);
    emit(&writer, "leave", 1, 1);
    emit(&writer, "query COMMIT", 1, 1);
    emit(&writer, "execute p{1~2}", 0, 1);
    emit(&writer, "query SELECT context()", 1, 1);
}

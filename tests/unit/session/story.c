#include "unit/session/story.h"

#include "session/plan_build.h"
#include "unit/session/real_libpq.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void story_tell(struct session *session, const char *lines)
{
    char *copy = strdup(lines);
    char *rest = NULL;
    for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        bool fails = isdigit((unsigned char)*line);
        struct plan plan = {0};
        plan_build(&plan, session, NULL, &(struct request){.sql = line + fails});
        session_apply(session, &plan, fails ? (unsigned)(*line - '0') : plan.outline.statements,
                      fails);
        session_settle(session, session_status(session));
        plan_free(&plan);
    }
    free(copy);
}

void story_begin(struct session *session, const char *lines)
{
    session_init(session, real_libpq());
    story_tell(session, lines);
}

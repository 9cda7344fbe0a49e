/* What a request will do to the session, statement by statement. It is made before sending, while
 * the text is at hand, and applied as far as the results say that it ran. */
#pragma once

#include "session/prepared.h"
#include "session/routines.h"
#include "session/settings.h"

struct session;

enum effect_kind {
    EFFECT_STATEMENT, /* one that is not plain work: name and text as its kind needs them */
    EFFECT_SETTING,
    EFFECT_ROUTINE,
    EFFECT_STATE,
    EFFECT_USE, /* the server must have this prepared statement first */
    EFFECT_DEFINE,
    EFFECT_FORGET,
};

struct effect {
    enum effect_kind kind;
    unsigned statement;
    size_t name; /* offsets into the plan's strings */
    size_t text;
    union {
        struct {
            enum sql_kind sql_kind;
            bool chains;
        };
        struct {
            enum setting_form form; /* SETTING_NAMED for one that is local */
            const char *encoding;
        };
        struct {
            unsigned acquires;
            unsigned releases;
            bool creates; /* in whichever schema the search path gives */
        };
        struct routine *routine;
        struct prepared *prepared;
    };
};

struct plan {
    struct outline outline;
    bool replaces_unnamed;
    bool changes_lexing;   /* perhaps the encoding or the string style */
    unsigned effect_kinds; /* a bit for each that it has */
    struct buffer effects;
    struct buffer strings;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares item */
#define PLAN_EACH(item, plan)                                                                      \
    for (const struct effect *item = BUFFER_ITEMS(&(plan)->effects, struct effect);                \
         item && (const char *)item < (plan)->effects.data + (plan)->effects.length; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* pending is what a REQUEST_EXECUTE names, if a pipeline has yet to see it prepared. */
void plan_build(struct plan *plan, struct session *session, PGconn *conn,
                const struct request *request, struct prepared *pending);

static inline const char *plan_string(const struct plan *plan, size_t offset)
{
    return buffer_text(&plan->strings) + offset;
}

/* Adds the use of a statement that was pending when the plan was made. */
void plan_use(struct plan *plan, struct prepared *prepared);

/* The first statement that it needs and that the backend lacks, or NULL. */
struct prepared *plan_first_absent(const struct plan *plan, const struct prepared_set *set);

/* The prepared statement of its first effect of this kind, or NULL. */
struct prepared *plan_prepared(const struct plan *plan, enum effect_kind kind);

void plan_clear(struct plan *plan);
void plan_free(struct plan *plan);

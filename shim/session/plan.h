/* What a request will do to the session, statement by statement. It is made before sending, while
 * the text is at hand, and applied as far as the results say that it ran. */
#pragma once

#include "session/names.h"
#include "session/prepared.h"
#include "session/settings.h"

enum effect_kind {
    EFFECT_STATEMENT, /* one that is not plain work: name and text as its kind needs them */
    EFFECT_SETTING,
    EFFECT_ROUTINE,
    EFFECT_STATE,
    EFFECT_USE, /* the server must have this prepared statement first */
    EFFECT_DEFINE,
    EFFECT_FORGET,
    EFFECT_NAME,
    EFFECT_SURE_CALL, /* of a routine that must exist if the statement succeeds */
    EFFECT_REDEFINE,  /* of the routine with this name */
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
            enum setting_form
                form; /* SETTING_NAMED if it is local, SETTING_UNTOUCHED for a reset */
            const char *encoding;
        };
        struct {
            unsigned acquires;
            unsigned releases;
            unsigned traits; /* SQL_CREATES and SQL_ALTERS_MODES */
        };
        struct routine *routine;
        struct prepared *prepared;
        struct name *mentioned;
        uint64_t database;
    };
};

struct plan {
    struct outline outline;
    bool replaces_unnamed;
    bool changes_lexing;   /* perhaps the encoding or the string style */
    unsigned effect_kinds; /* a bit for each that it has */
    bool skips_names;      /* they were on record, in this epoch of the session's names */
    unsigned names_epoch;
    enum shape_form new_form; /* to be kept for the shape once all of it has run */
    uint64_t shape;
    struct prepared *outlines; /* which it executes, and need not be read again after that */
    struct buffer effects;
    struct buffer strings;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares item */
#define PLAN_EACH(item, plan)                                                                      \
    for (const struct effect *item = BUFFER_ITEMS(&(plan)->effects, struct effect);                \
         item && (const char *)item < (plan)->effects.data + (plan)->effects.length; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Adds an effect of the statement that follows those of the outline. */
void plan_add(struct plan *plan, struct effect effect);

static inline const char *plan_string(const struct plan *plan, size_t offset)
{
    return buffer_text(&plan->strings) + offset;
}

/* The first statement that it needs and that the backend lacks, or NULL. */
struct prepared *plan_first_absent(const struct plan *plan, const struct prepared_set *set);

/* The prepared statement of its first effect of this kind, or NULL. */
struct prepared *plan_prepared(const struct plan *plan, enum effect_kind kind);

/* Whether it may give the transaction an isolation level or a mode, which a snapshot forbids. */
bool plan_sets_characteristics(const struct plan *plan);

void plan_clear(struct plan *plan);
void plan_free(struct plan *plan);

/* kind is that of the request which was planned, here and below. */
static inline bool plan_runs_prepared(const struct plan *plan, enum request_kind kind)
{
    return kind == REQUEST_EXECUTE || plan->outline.traits & SQL_RUNS_PREPARED;
}

/* PQprepare is left out, since it cannot replace a named statement. */
static inline bool plan_may_redefine_named(const struct plan *plan, enum request_kind kind)
{
    return kind == REQUEST_CLOSE || plan->outline.kinds & (KINDS_PREPARING | KIND(SQL_DISCARD_ALL));
}

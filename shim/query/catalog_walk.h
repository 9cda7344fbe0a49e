/* The state of a lookup in the catalog, and how it follows a name, a text or a node tree. */
#pragma once

#include "query/catalog_survey.h"
#include "session/session.h"

/* What a lookup can find besides enum sql_state. */
enum finding {
    FINDING_UNLOGGED = STATE_USED, /* an unlogged table or sequence */
    FINDING_IRREVOCABLE = STATE_USED << 1,
    FINDING_VOLATILE = STATE_USED << 2,
    FINDING_COMMIT_SETTING = STATE_USED << 3, /* code that sets synchronous_commit, even locally */
    FINDING_WRITE = STATE_USED << 4,          /* behind what looks like a read */
    FINDING_CURSOR_USE = STATE_USED << 5,     /* code that may move or close any cursor */
    FINDING_SIBLING_LOCK = STATE_USED << 6,   /* a session lock, in another connection's past */
    FINDING_RETYPED = STATE_USED << 7,        /* a column or routine that has changed */
    FINDING_MODES = STATE_USED << 8,          /* code that may have set a transaction's modes */
    FINDING_LASTVAL = STATE_USED << 9,  /* which may tell of another draw, if a number is kept */
    FINDING_HANDLER = STATE_USED << 10, /* that would hide the error of currval or lastval */
    FINDING_CAUGHT_DRAW = STATE_USED << 11, /* a call of either, under such a handler */
};

enum catalog_lookup_aim {
    LOOKUP_PROOF, /* that statements reach no volatile function */
    LOOKUP_STATE, /* that the session holds nothing unseen, and that work can run again */
};

/* What the tally says of the time since the survey that the lost backend began with. */
struct catalog_gaps {
    enum {
        GAPS_UNASKED,
        GAPS_GLANCING,
        GAPS_COUNTING,
        GAPS_COUNTED,
    } stage;
    const struct catalog_tally *latest;
    uint32_t settled_then, settled_now; /* by survey_settled_xid, for it and for the heal's own */
    unsigned unseen;                    /* a TALLIED() for each kind of which one came and went */
    bool has_lost_routine;              /* that a survey had seen */
    bool is_counted;                    /* the server has kept its counts all that time */
};

struct catalog_lookup {
    enum catalog_lookup_aim aim;
    struct session *session;
    struct table leads;
    struct table origins; /* the names that leads point to */
    unsigned rounds;
    uint32_t first_xid; /* may be set after the start: code written since may be a replacement */
    struct catalog_past past; /* may be set with it */
    struct catalog_xids xids; /* the same */
    struct catalog_gaps gaps;
    struct buffer suspects; /* for catalog_past.c */
    bool is_rerun;          /* on the same backend */
    bool has_casts;
    bool has_retyped;         /* which stops nothing */
    bool asks_for_functions;  /* the query in hand does */
    struct lead *due_pattern; /* it has one at most */

    /* What is being read. */
    unsigned wanted;
    const char *encoding;
    const char *origin;
    const char *source;     /* the function or object, or NULL for the program's own text */
    const char *parameters; /* of that function, or NULL */
    bool is_vouched_for;
    uint32_t code_xid; /* of the routine's definition, or walk_before_session() */

    bool is_stopped; /* it found what it hoped not to, or could not look */
    unsigned found;  /* enum sql_state and enum finding */
    enum reason reason;
    char *culprit; /* or NULL */

    /* May be set after the start. Gets each text that is read, the program's and the catalog's. */
    void (*on_text)(void *context, struct sql_lexer text);
    void *context;
};

static inline uint32_t walk_before_session(const struct catalog_lookup *lookup)
{
    return lookup->first_xid ? lookup->first_xid - 1 : 0;
}

/* Stops the lookup if any of these is wanted. */
void walk_find(struct catalog_lookup *lookup, unsigned findings, enum reason reason);

/* What is being read cannot be known. */
void walk_find_unknown(struct catalog_lookup *lookup, enum reason reason);

/* The session may have run code that is gone or has been rewritten, and that nobody has read. */
void walk_find_lost_code(struct catalog_lookup *lookup);

void walk_need_memory(struct catalog_lookup *lookup, bool had_memory);

/* From here on, leads are reached through the object of this name. */
void walk_through(struct catalog_lookup *lookup, const char *object);

struct lead *walk_lead(const struct catalog_lookup *lookup, enum lead_kind kind, const char *text);
struct lead *walk_lead_of_oid(const struct catalog_lookup *lookup, enum lead_kind kind,
                              unsigned long oid);
void walk_follow(struct catalog_lookup *lookup, enum lead_kind kind, const char *text,
                 unsigned verbs);
void walk_follow_oid(struct catalog_lookup *lookup, enum lead_kind kind, unsigned long oid,
                     unsigned verbs);
/* The same, for only those of the wanted findings. */
void walk_follow_for(struct catalog_lookup *lookup, unsigned findings, enum lead_kind kind,
                     const char *text, unsigned verbs);
/* Making a row of a table's type runs the checks of its columns' domains. */
void walk_follow_row_type(struct catalog_lookup *lookup, const char *name);
void walk_follow_call(struct catalog_lookup *lookup, const char *name);
void walk_follow_mention(struct catalog_lookup *lookup, enum sql_mention kind, const char *name);
/* The same for one on a session's record, where a call or a type is an OID. */
void walk_follow_recorded(struct catalog_lookup *lookup, enum sql_mention kind, const char *name);

void walk_read_text(struct catalog_lookup *lookup, struct sql_lexer text);

/* A built-in that a tree calls, with arguments that are not known. */
void walk_read_built_in(struct catalog_lookup *lookup, const char *name);

/* verbs are for the relations in it. */
void walk_read_tree(struct catalog_lookup *lookup, const char *tree, unsigned verbs);

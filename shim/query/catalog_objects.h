/* What a lookup can ask the catalog about, and the forms of the answers. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "session/request.h"

#include <stdint.h>

/* What a statement does to a table. The writes have the bits of pg_trigger.tgtype. */
enum verb {
    VERB_READ = 1 << 0,
    VERB_DEFINE = 1 << 1,
    VERB_INSERT = 1 << 2,
    VERB_DELETE = 1 << 3,
    VERB_UPDATE = 1 << 4,
    VERB_TRUNCATE = 1 << 5,
    VERB_COUNT = 6,
    VERBS_ANY = (1 << VERB_COUNT) - 1,
    VERBS_WRITING = VERB_INSERT | VERB_DELETE | VERB_UPDATE | VERB_TRUNCATE,
    VERBS_STORING = VERB_INSERT | VERB_UPDATE | VERB_DEFINE,
};

/* The first byte of a lead's key. The rest is a name, an OID or nothing. */
enum lead_kind {
    LEAD_NONE,
    LEAD_NAME = 'n',
    LEAD_PATTERN = 'p', /* a name with holes */
    LEAD_EVERY_NAME = '%',
    LEAD_CALL = 'c',
    LEAD_KNOWN_CALL = 'k',    /* one that a profile has accounted for */
    LEAD_SURE_CALL = 's',     /* one that succeeded before it had a profile */
    LEAD_SURE_RELATION = 'r', /* a name that can have been nothing else, and that no survey saw */
    LEAD_SURE_TYPE = 't',
    LEAD_OWN_PART = 'w', /* a trigger, rule or policy that the session made */
    LEAD_OPERATOR = 'o',
    LEAD_ROW_TYPE = 'y', /* a table's name that may stand for the type of its rows */

    LEAD_RELATION = 'R',
    LEAD_TYPE = 'T',
    LEAD_BUILT_IN = 'B',
    LEAD_FUNCTION = 'F',
    LEAD_TRIGGERS = 'G', /* from here on, of the relation with this OID */
    LEAD_RULES = 'U',
    LEAD_POLICIES = 'P',
    LEAD_CHILDREN = 'H',
    LEAD_CHECKS = 'K',
    LEAD_INDEXES = 'X',
    LEAD_COLUMNS = 'A',
    LEAD_SEQUENCES = 'S',
    LEAD_RETYPED = 'Y', /* its columns that have changed since the session began */

    /* Whether the relation or type with this OID can have had a definition that no survey saw. */
    LEAD_NEW_RELATION = 'N',
    LEAD_ALTERED_RELATION = 'L',
    LEAD_ALTERED_COLUMNS = 'M',
    LEAD_ALTERED_CHECKS = 'Q', /* dropping one rewrites the table's row */
    LEAD_UNEXPLAINED = 'Z',    /* altered lately, and not by adding a column or truncating it */
    LEAD_SURE_TABLE = 'E',     /* which it can if it is gone */
    LEAD_DOMAIN = 'D',
    LEAD_LOST_TRIGGERS = 'I', /* it is flagged as having some, and has none */
    LEAD_LOST_RULES = 'J',

    LEAD_UNREPORTED = '>', /* backends that may have deleted rows and not yet said so */
    LEAD_IMMUTABLE = '(',  /* functions that an index can call */
    LEAD_IMPLIED = '*',    /* casts and operators that any statement may use without naming them */
    LEAD_EVENTS = '!',
    LEAD_HANDLERS = '&',          /* routines that may catch the error of currval */
    LEAD_RENAMED = '<',           /* relations that the session may have known by another name */
    LEAD_IMPLIED_OPERATORS = '~', /* these three are asked once the cheaper question has a row */
    LEAD_RENAMED_TYPES = ',',
    LEAD_NEW_DEFAULTS = ';',
    LEAD_SPARE_TRIGGERS = '-', /* trigger functions that no trigger calls any more */
    LEAD_ANY_SEQUENCE = '+',   /* those that a computed name may mean */
    LEAD_ANY_UNLOGGED = '/',
    LEAD_DEFAULTS = '=', /* of ALTER ROLE and ALTER DATABASE */

    /* Whether an object that a survey saw is still there. The survey's SQL has these letters. */
    LEAD_REMAINING_FUNCTION = '0',
    LEAD_REMAINING_RULE = '1',
    LEAD_REMAINING_POLICY = '2',
    LEAD_REMAINING_TRIGGER = '3',
    LEAD_REMAINING_DEFAULT = '4',
    LEAD_REMAINING_CONSTRAINT = '5',
    LEAD_REMAINING_INDEX = '6',
    LEAD_REMAINING_EVENT_TRIGGER = '7',
    LEAD_REMAINING_CAST = '8',
    LEAD_REMAINING_OPERATOR = '9',
    LEAD_REMAINING_LINK = '@', /* to a partition or a domain */
    LEAD_REMAINING_ROLE_DEFAULT = '[',
    LEAD_REMAINING_SERVER_DEFAULT = ']',

    LEAD_KIND_LIMIT = 128,
};

/* Sorting, IN, BETWEEN, LIKE and joins use these. */
#define IMPLIED_OPERATORS "=,<>,<,<=,>,>=,~~,~~*,!~~,!~~*,~,!~"

/* The OIDs of record and of the polymorphic types that can be a row. */
#define ANY_ROW_TYPES "2249,2276,2283,2776,5077,5079"

/* Something to ask the catalog about. Each mask holds enum sql_state and enum finding. */
struct lead {
    struct entry entry;
    struct lead *next_due; /* of its kind, while a query is written */
    const char *encoding;
    const char *origin;          /* the object through which it was reached, or NULL */
    unsigned wanted[VERB_COUNT]; /* what would matter in it, for each verb */
    unsigned asked[VERB_COUNT];
    uint32_t version; /* of a remaining object; 0 if the session can have met no other */
    bool is_due;      /* the query in hand asks about it */
    bool has_grown;   /* since it was compared with the surveys */
    bool is_answered;
    uint32_t first_caller; /* dates the oldest routine that calls it, or is 0 */
};

/* Transaction ids against which questions date the catalog's rows. Each may be 0. */
struct catalog_xids {
    uint32_t surveyed;  /* the oldest that was running at the latest survey */
    uint32_t began;     /* the same, at the survey that the lost backend began with */
    uint32_t unsettled; /* the tally may lack the deletions of this one and later ones */
    int64_t deleted;    /* all that it has */
};

/* 0 stands for none. */
static inline bool xid_precedes(uint32_t one, uint32_t other)
{
    return one && other && (int32_t)(one - other) < 0;
}

enum object_column {
    OBJECT_LEAD_KIND,
    OBJECT_LEAD,  /* the name or OID that the row answers */
    OBJECT_FORM,  /* enum object_form */
    OBJECT_FIRES, /* on which verbs, or 0 for all */
    OBJECT_DOES,  /* the verbs for the relations in it, or 0 for the lead's own */
    OBJECT_TEXT,
};

enum object_form {
    FORM_TREE = 't',     /* a node tree, or text with fields like those of one */
    FORM_RELATION = 'r', /* enum relation_flag, its OID, row type, number of checks and name */
    FORM_ROUTINE = 'f',  /* whether it is recent, its fingerprint, and a tree of its types */
    FORM_BUILT_IN = 'b', /* its volatility, then its name */
    FORM_SOME = 's',     /* the kind of a lead that is now worth following */
    FORM_FUNCTION = 'w', /* its argument types, then a tree; it counts if it takes a row */
    FORM_CAST = 'c',     /* some type of the user's has a cast */

    /* What has changed since the session began. */
    FORM_REDEFINED = 'x',    /* a rule or a policy, by this transaction */
    FORM_LOST_TRIGGER = 'g', /* a trigger may have been replaced */
    FORM_LOST_CODE = 'l',    /* something may have come and gone between two surveys */
    FORM_ALTERED = 'a',      /* the same, unless the tally rules it out */
    FORM_DEFAULT = 'd',      /* the name of a setting */
    FORM_VERSION = 'v',      /* of a remaining object, or nothing */
    FORM_RETYPED = 'y',      /* a column */
};

/* Places in the text of a relation. All but the first two hold 't' or 'f'. */
enum relation_flag {
    RELATION_KIND,
    RELATION_PERSISTENCE,
    RELATION_HAS_TRIGGERS,
    RELATION_HAS_RULES,
    RELATION_HAS_POLICIES,
    RELATION_HAS_CHILDREN,
    RELATION_HAS_INDEXES,
    RELATION_FLAG_COUNT,
};

/* A field of a node tree that holds the OID of something to follow. */
struct tree_field {
    char name[13]; /* from its colon to the space after it */
    enum lead_kind kind;
};

/* The one that starts here, or NULL. */
const struct tree_field *tree_field_at(const char *at);

/* Writes a pattern for LIKE, which is no longer than the lead's name. */
void lead_write_pattern(const struct lead *lead, char *pattern);

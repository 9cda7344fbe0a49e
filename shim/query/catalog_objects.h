/* The questions by which a lookup gets from names to objects, and from objects to what they run.
 * Each reads one catalog with no join, which a new backend answers soonest, and takes no lock on
 * the user's tables. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"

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
    LEAD_NAME = 'n',
    LEAD_PATTERN = 'p', /* a name with holes */
    LEAD_CALL = 'c',
    LEAD_KNOWN_CALL = 'k', /* one that a profile has accounted for */
    LEAD_SURE_CALL = 's',  /* one that succeeded before it had a profile */
    LEAD_OPERATOR = 'o',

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

    LEAD_IMPLIED = '*', /* casts and operators that any statement may use without naming them */
    LEAD_EVENTS = '!',
    LEAD_RENAMED = '<',        /* relations that the session may have known by another name */
    LEAD_SPARE_TRIGGERS = '-', /* trigger functions that no trigger calls any more */
    LEAD_ANY_SEQUENCE = '+',   /* those that a string may name */
    LEAD_DEFAULTS = '=',       /* of ALTER ROLE and ALTER DATABASE */
};

/* Something to ask the catalog about. Each mask holds enum sql_state and enum finding. */
struct lead {
    struct entry entry;
    const char *encoding;
    const char *origin;          /* the object through which it was reached, or NULL */
    unsigned wanted[VERB_COUNT]; /* what would matter in it, for each verb */
    unsigned asked[VERB_COUNT];
    bool is_due; /* the query in hand asks about it */
    bool is_answered;
    bool has_old_caller; /* a routine from before the session calls it */
};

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
    FORM_RELATION = 'r', /* enum relation_flag, its OID, its row type's, and its name */
    FORM_ROUTINE = 'f',  /* its OID, its fingerprint, and a tree of its types */
    FORM_BUILT_IN = 'b', /* its volatility, then its name */
    FORM_CAST = 'c',     /* some type of the user's has a cast */

    /* What has changed since the session began. */
    FORM_REDEFINED = 'x',    /* a rule or a policy */
    FORM_LOST_TRIGGER = 'g', /* a trigger may have been dropped or replaced */
    FORM_DEFAULT = 'd',      /* the name of a setting */
};

/* Places in the text of a relation. All but the first two hold 't' or 'f'. */
enum relation_flag {
    RELATION_KIND,
    RELATION_PERSISTENCE,
    RELATION_HAS_TRIGGERS,
    RELATION_HAS_RULES,
    RELATION_HAS_POLICIES,
    RELATION_HAS_CHILDREN,
    RELATION_HAS_CHECKS,
    RELATION_HAS_INDEXES,
    RELATION_FLAG_COUNT,
};

enum {
    FIRST_USER_OID = 16384
};

/* Adds the query for the leads that are due, of which at most one is a pattern. It needs pg_catalog
 * alone on the search path. Built-in objects are left out of answers by name unless a proof needs
 * their volatility. With 0 for first_xid, nothing is asked about what has changed. */
void catalog_objects_ask(struct buffer *sql, const struct table *leads, bool with_built_ins,
                         int server_version, uint32_t first_xid);

/* The names that the session's statements have mentioned, each with what was done to it. What they
 * lead to is read from the catalog, and only when a heal needs to know. */
#pragma once

#include "session/footprint.h"
#include "session/routines.h"

enum {
    NAMES_LIMIT = 10000,  /* past it, a further name stands for every name */
    FEW_SHAPE_SLOTS = 32, /* until two shapes meet in one */
    SHAPE_SLOTS = 256,
};

/* What a text of a known shape is, where that is all there is to say of it. */
enum shape_form {
    SHAPE_UNKNOWN,
    SHAPE_OTHER, /* its names are on record, but it must still be read */
    SHAPE_PLAIN_READ,
    SHAPE_PLAIN_WRITE,
    SHAPE_FORM_MASK = 3,
};

struct name {
    struct entry entry; /* the key is a letter for the kind of mention, then the name */
    const char *encoding;
    unsigned suspected;    /* as for a routine */
    unsigned last_stretch; /* the newest that names it */
    bool in_transaction;   /* written in the open one, and not yet suspected of everything */
};

struct names {
    struct table table;
    struct buffer written;  /* struct name *, those with in_transaction */
    uint64_t *shapes;       /* of texts whose names are all on record, each with its form */
    unsigned shape_slots;   /* a power of two */
    unsigned epoch;         /* counts the times that a suspicion was dropped */
    bool goes_beyond_ascii; /* so a shape holds for one encoding */
    struct footprint footprint;
};

static inline enum sql_mention name_kind(const struct name *name)
{
    return (enum sql_mention)(name->entry.key[0] - 'a');
}

static inline const char *name_text(const struct name *name)
{
    return name->entry.key + 1;
}

/* It leads nowhere, and only tells of an object that has vanished. */
static inline bool name_must_exist(const struct name *name)
{
    return name_kind(name) >= SQL_MENTION_RELATION && name_kind(name) <= SQL_MENTION_VIEW;
}

/* These three fail only for lack of memory. Obtaining a name raises no suspicion. Bytes that are on
 * record as another name, in another encoding, stand for every name. */
struct name *names_obtain(struct names *names, enum sql_mention kind, const char *text,
                          const char *encoding);
bool names_mention(struct names *names, struct name *name);
bool names_suspect(struct names *names, struct name *name, unsigned states);

bool names_have(const struct names *names, enum sql_mention kind, const char *text);

void names_end_transaction(struct names *names, bool committed);

/* The session is known to hold nothing unseen of these kinds. */
void names_clear(struct names *names, unsigned states);

/* Takes back every clearing, for a statement whose names were skipped before one. */
bool names_suspect_again(struct names *names);

static inline size_t shape_slot(const struct names *names, uint64_t shape)
{
    return (shape >> 32) & (names->shape_slots - 1);
}

static inline enum shape_form names_find_shape(const struct names *names, uint64_t shape)
{
    uint64_t difference = names->shapes ? names->shapes[shape_slot(names, shape)] : 0;
    difference ^= shape & ~(uint64_t)SHAPE_FORM_MASK;
    return difference <= SHAPE_FORM_MASK ? (enum shape_form)difference : SHAPE_UNKNOWN;
}

void names_keep_shape(struct names *names, uint64_t shape, enum shape_form form);

void names_free(struct names *names);

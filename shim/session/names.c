#include "session/names.h"

#include "session/literal.h"

#include <stdlib.h>
#include <string.h>

enum {
    EVERY_SUSPICION = STATE_OF_SESSION | STATE_USED
};

/* Aliases and columns can be endless. They must not crowd out the tables that are written. */
static size_t limit_for(enum sql_mention kind)
{
    if (kind == SQL_MENTION_RELATION || (kind >= SQL_MENTION_COMMON_TABLE &&
                                         kind <= SQL_MENTION_LIKELY_TYPE)) /* they repeat others */
        return NAMES_LIMIT / 2;
    return kind == SQL_MENTION_NAME || kind == SQL_MENTION_DEFINED ? NAMES_LIMIT : 2 * NAMES_LIMIT;
}

static const char *write_key(char key[SQL_NAME_SIZE + 1], enum sql_mention kind, const char *text)
{
    key[0] = (char)('a' + kind);
    *(char *)mempcpy(key + 1, text, strnlen(text, SQL_NAME_SIZE - 1)) = '\0';
    return key;
}

bool names_have(const struct names *names, enum sql_mention kind, const char *text)
{
    char key[SQL_NAME_SIZE + 1];
    return table_find(&names->table, write_key(key, kind, text));
}

struct name *names_obtain(struct names *names, enum sql_mention kind, const char *text,
                          const char *encoding)
{
    char key[SQL_NAME_SIZE + 1];
    struct name *name = table_find(&names->table, write_key(key, kind, text));
    if (name && !name->suspected) /* a pipeline's first plan may have had an older one */
        name->encoding = encoding;
    if (name && literal_reads_alike(text, name->encoding, encoding))
        return name;
    if (name || names->table.count >= limit_for(kind))
        memcpy(key + 1, SQL_HOLE, sizeof SQL_HOLE);
    if ((name = table_obtain(&names->table, key, sizeof *name)))
        name->encoding = encoding;
    names->goes_beyond_ascii |= !literal_is_portable(text, strlen(text));
    return name;
}

bool names_suspect(struct names *names, struct name *name, unsigned states)
{
    bool is_new = states & ~name->suspected & SQL_STATE_LOCK;
    name->suspected |= states;
    return !is_new || name_must_exist(name) ||
           footprint_add(&names->footprint, name_kind(name), name_text(name), name->encoding);
}

/* Many programs end each reading transaction by ROLLBACK. Their shapes stay known only because a
 * read is suspected of everything at once. */
bool names_mention(struct names *names, struct name *name)
{
    enum sql_mention kind = name_kind(name);
    bool writes = kind >= SQL_MENTION_INSERTED && kind <= SQL_MENTION_DEFINED;
    bool awaits_commit = writes || kind == SQL_MENTION_EVENT || kind == SQL_MENTION_ATTACHED ||
                         kind == SQL_MENTION_STORED_CALL;
    if (!names_suspect(names, name,
                       awaits_commit ? STATE_USED | STATE_BEYOND_ROLLBACK : EVERY_SUSPICION))
        return false;
    if (name->suspected == EVERY_SUSPICION || name->in_transaction)
        return true;
    name->in_transaction = buffer_append(&names->written, &name, sizeof(struct name *));
    return name->in_transaction;
}

static void forget_shapes(struct names *names)
{
    names->epoch++;
    if (names->shapes)
        memset(names->shapes, 0, names->shape_slots * sizeof *names->shapes);
}

void names_end_transaction(struct names *names, bool committed)
{
    struct name **written = BUFFER_ITEMS(&names->written, struct name *);
    for (size_t i = 0; i < BUFFER_COUNT(&names->written, struct name *); i++) {
        written[i]->suspected |= committed ? STATE_OF_SESSION : 0;
        written[i]->in_transaction = false;
    }
    if (!committed)
        forget_shapes(names);
    buffer_clear(&names->written);
}

void names_clear(struct names *names, unsigned states)
{
    TABLE_EACH(struct name, name, &names->table)
    {
        name->suspected &= ~states;
    }
    if (states & SQL_STATE_LOCK)
        footprint_clear(&names->footprint);
    forget_shapes(names);
}

bool names_suspect_again(struct names *names)
{
    bool had_memory = true;
    TABLE_EACH(struct name, name, &names->table)
    {
        had_memory &= names_suspect(names, name, EVERY_SUSPICION);
    }
    return had_memory;
}

void names_keep_shape(struct names *names, uint64_t shape, enum shape_form form)
{
    if (!names->shapes ||
        (names->shape_slots < SHAPE_SLOTS && names->shapes[shape_slot(names, shape)])) {
        names->shape_slots = names->shapes ? SHAPE_SLOTS : FEW_SHAPE_SLOTS;
        free(names->shapes);
        names->shapes = calloc(names->shape_slots, sizeof *names->shapes);
    }
    if (names->shapes)
        names->shapes[shape_slot(names, shape)] = (shape & ~(uint64_t)SHAPE_FORM_MASK) | form;
}

void names_free(struct names *names)
{
    table_clear(&names->table, free);
    buffer_free(&names->written);
    free(names->shapes);
    names->shapes = NULL;
}

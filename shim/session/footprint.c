#include "session/footprint.h"

#include "base/hash.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    BUCKETS = 1024,
    MOST_NAMES = 20000, /* past it, a further name stands for every name */
};

struct numbered_name {
    struct numbered_name *next;
    const char *encoding;
    enum sql_mention kind;
    unsigned number;
    char text[];
};

/* Lists only grow at their heads, so there is no lock to wait for or to inherit across a fork. */
static _Atomic(struct numbered_name *) buckets[BUCKETS];
static atomic_uint count;

static const struct numbered_name *obtain(enum sql_mention kind, const char *text,
                                          const char *encoding)
{
    _Atomic(struct numbered_name *) *bucket = &buckets[(hash_text(kind, text) >> 20) % BUCKETS];
    struct numbered_name *name = *bucket;
    for (; name; name = name->next)
        if (name->kind == kind && name->encoding == encoding && strcmp(name->text, text) == 0)
            return name;
    if (count >= MOST_NAMES && strcmp(text, SQL_HOLE) != 0)
        return obtain(kind, SQL_HOLE, encoding);
    if (!(name = malloc(sizeof *name + strlen(text) + 1)))
        return NULL;
    *name = (struct numbered_name){NULL, encoding, kind, count++ % FOOTPRINT_BITS};
    memcpy(name->text, text, strlen(text) + 1);
    while (!atomic_compare_exchange_weak(bucket, &name->next, name))
        continue;
    return name;
}

static bool has(const struct footprint *footprint, unsigned number)
{
    return footprint->words[number / 64] >> number % 64 & 1;
}

bool footprint_add(struct footprint *footprint, enum sql_mention kind, const char *name,
                   const char *encoding)
{
    const struct numbered_name *numbered = obtain(kind, name, encoding);
    if (numbered && !has(footprint, numbered->number)) {
        footprint->words[numbered->number / 64] |= UINT64_C(1) << numbered->number % 64;
        footprint->is_marked = footprint->has_changed = true;
    }
    return numbered;
}

void footprint_visit(const struct footprint *footprint,
                     void (*visit)(void *context, enum sql_mention kind, const char *name,
                                   const char *encoding),
                     void *context)
{
    for (int i = 0; footprint->is_marked && i < BUCKETS; i++)
        for (const struct numbered_name *name = buckets[i]; name; name = name->next)
            if (has(footprint, name->number))
                visit(context, name->kind, name->text, name->encoding);
}

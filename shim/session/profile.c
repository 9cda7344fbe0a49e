#include "session/profile.h"

#include "base/hash.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    BUCKETS = 1024,
    MOST_BYTES = 16 << 20,
};

struct published {
    struct profile profile;
    struct published *next;
    uint64_t database;
    atomic_bool is_expired;
    char name[]; /* then the facts and the mentions */
};

/* Lists only grow at their heads, so there is no lock to wait for or to inherit across a fork. */
static _Atomic(struct published *) buckets[BUCKETS];
static atomic_size_t bytes_used;

void profile_add_fact(struct buffer *facts, char kind, const char *text)
{
    buffer_append(facts, &kind, 1);
    buffer_append(facts, text, strlen(text) + 1);
}

bool profile_has_fact(const struct profile *profile, enum profile_fact kind, const char *text)
{
    PROFILE_EACH(fact, &profile->facts)
    {
        if (*fact == (char)kind && strcmp(fact + 1, text) == 0)
            return true;
    }
    return false;
}

static _Atomic(struct published *) *bucket_of(uint64_t database, const char *name)
{
    return &buckets[(hash_text(database, name) >> 20) % BUCKETS];
}

static struct published *find_newest(uint64_t database, const char *name)
{
    struct published *published = atomic_load(bucket_of(database, name));
    while (published && (published->database != database || strcmp(published->name, name) != 0))
        published = published->next;
    return published;
}

const struct profile *profile_find(uint64_t database, const char *name)
{
    struct published *published = find_newest(database, name);
    return published && !atomic_load(&published->is_expired) ? &published->profile : NULL;
}

static struct buffer copy_facts(char **room, const struct buffer *facts)
{
    struct buffer copy = {.data = *room, .length = facts->length};
    *room = mempcpy(*room, buffer_text(facts), facts->length);
    return copy;
}

/* The fingerprints are among the facts, and cover all the rest. */
static bool is_same(const struct profile *one, const struct profile *other)
{
    return one->facts.length == other->facts.length &&
           memcmp(buffer_text(&one->facts), buffer_text(&other->facts), one->facts.length) == 0;
}

const struct profile *profile_publish(uint64_t database, const char *name,
                                      const struct profile *draft)
{
    if (draft->facts.failed || draft->mentions.failed)
        return NULL;
    struct published *published = find_newest(database, name);
    if (published && is_same(&published->profile, draft)) {
        atomic_store(&published->is_expired, false);
        return &published->profile;
    }
    profile_expire(published ? &published->profile : NULL);
    size_t size =
        sizeof *published + strlen(name) + 1 + draft->facts.length + draft->mentions.length;
    published = atomic_load(&bytes_used) + size <= MOST_BYTES ? malloc(size) : NULL;
    if (!published)
        return NULL;
    atomic_fetch_add(&bytes_used, size);
    *published = (struct published){.profile = *draft, .database = database};
    char *room = stpcpy(published->name, name) + 1;
    published->profile.facts = copy_facts(&room, &draft->facts);
    published->profile.mentions = copy_facts(&room, &draft->mentions);
    while (!atomic_compare_exchange_weak(bucket_of(database, name), &published->next, published))
        continue;
    return &published->profile;
}

void profile_expire(const struct profile *profile)
{
    if (profile)
        atomic_store(&((struct published *)profile)->is_expired, true);
}

bool profile_is_expired(const struct profile *profile)
{
    return atomic_load(&((const struct published *)profile)->is_expired);
}

void profile_free_draft(struct profile *draft)
{
    buffer_free(&draft->facts);
    buffer_free(&draft->mentions);
}

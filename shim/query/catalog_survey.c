#include "query/catalog_survey.h"

#include "base/clock.h"
#include "base/registry.h"

#include <stdlib.h>

enum {
    SURVEY_LASTS = 60 * 1000, /* ms */
    OBJECTS_A_MINUTE = 10000, /* a larger catalog is surveyed less often */
    FIRST_CLAIM_LASTS = 1000,
    MOST_BYTES = 256 << 20,
};

/* What the process keeps for each address. */
struct site {
    _Atomic(struct survey *) latest;
    _Atomic int64_t claimed_until;
    _Atomic int64_t claim_lasts; /* the last one; 0 if it brought a survey */
};

/* Lists only grow at their heads, so there is no lock to wait for or to inherit across a fork. */
static struct registry surveys, sites;
static atomic_size_t bytes_used;

static const void *as_key(uint64_t hash)
{
    return (const void *)(uintptr_t)(hash | 1); /* NOLINT(performance-no-int-to-ptr) */
}

static void *allocate(size_t size)
{
    return atomic_fetch_add(&bytes_used, size) + size <= MOST_BYTES ? calloc(1, size) : NULL;
}

/* If two threads add one, both go on with the one that lookups find. */
static void *obtain(struct registry *registry, uint64_t hash, size_t size)
{
    void *value = registry_find(registry, as_key(hash));
    if (value)
        return value;
    value = allocate(size);
    if (value && registry_add(registry, as_key(hash), value))
        return registry_find(registry, as_key(hash));
    free(value);
    return NULL;
}

static struct site *site_at(uint64_t address)
{
    return obtain(&sites, address, sizeof(struct site));
}

struct survey *survey_guess(uint64_t address)
{
    struct site *site = site_at(address);
    return site ? site->latest : NULL;
}

struct survey *survey_obtain(uint64_t address, uint64_t cluster, uint32_t database)
{
    uint64_t hash = hash_bytes(address, &cluster, sizeof cluster);
    struct survey *survey =
        obtain(&surveys, hash_bytes(hash, &database, sizeof database), sizeof *survey);
    struct site *site = site_at(address);
    if (site)
        site->latest = survey;
    return survey;
}

bool survey_is_due(const struct survey *survey)
{
    return !survey || clock_roughly_now() >= survey->due_at;
}

void survey_expire(struct survey *survey)
{
    survey->due_at = 0;
}

bool survey_claim(uint64_t address)
{
    struct site *site = site_at(address);
    if (!site)
        return false;
    int64_t now = clock_roughly_now(), until = site->claimed_until;
    int64_t lasts =
        clock_earlier(clock_later(2 * site->claim_lasts, FIRST_CLAIM_LASTS), SURVEY_LASTS);
    if (now < until || !atomic_compare_exchange_strong(&site->claimed_until, &until, now + lasts))
        return false;
    site->claim_lasts = lasts;
    return true;
}

int64_t survey_claimed_until(uint64_t address)
{
    struct site *site = site_at(address);
    return site ? site->claimed_until : 0;
}

void survey_release(uint64_t address)
{
    struct site *site = site_at(address);
    if (site)
        site->claimed_until = site->claim_lasts = 0;
}

void survey_postpone(uint64_t address)
{
    struct site *site = site_at(address);
    if (site)
        site->claimed_until = clock_roughly_now() + site->claim_lasts;
}

/* Undoes encode(..., 'escape'). Returns text for free(), or NULL. */
static char *unescape(const char *at)
{
    char *text = calloc(strlen(at) + 1, 1), *end = text;
    while (text && *at) {
        bool is_octal = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *end++ = (char)(is_octal ? (at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0') : *at);
        at += is_octal ? 4 : *at == '\\' && at[1] ? 2 : 1;
    }
    return text;
}

struct line {
    enum lead_kind kind;
    uint32_t id, version, owner, fires, does, traits;
    const char *name, *definition;
    size_t name_length, definition_length;
    uint64_t hash; /* of all but the definition */
};

/* A number ends in a space. */
static uint32_t read_number(char **at)
{
    uint32_t number = (uint32_t)strtoll(*at, at, 10);
    *at += **at == ' ';
    return number;
}

static const char *read_text(char **at, size_t *length)
{
    size_t promised = read_number(at);
    *length = strnlen(*at, promised);
    *at += *length;
    return *at - *length;
}

static struct line read_line(char **at)
{
    const char *start = (*at)++;
    struct line line = {.kind = (enum lead_kind)(*start), .definition = ""};
    line.id = line.owner = read_number(at);
    if (line.kind != LEAD_RELATION && line.kind != LEAD_TYPE)
        line.version = read_number(at);
    if (line.kind > LEAD_REMAINING_FUNCTION && line.kind != LEAD_RELATION &&
        line.kind != LEAD_TYPE) {
        line.owner = read_number(at);
        line.fires = read_number(at);
        line.does = read_number(at);
    }
    for (unsigned trait = 1; **at == 't' || **at == 'f'; trait <<= 1)
        line.traits |= *(*at)++ == 't' ? trait : 0;
    line.name = read_text(at, &line.name_length);
    line.hash = hash_bytes(HASH_START, start, (size_t)(*at - start));
    if (**at != '\n')
        line.definition = read_text(at, &line.definition_length);
    *at += **at == '\n';
    return line;
}

static void push(_Atomic(struct sighting *) *bucket, struct sighting *sighting,
                 struct sighting **next)
{
    while (!atomic_compare_exchange_weak(bucket, next, sighting))
        continue;
}

static struct sighting *obtain_sighting(struct survey *survey, const struct line *line)
{
    _Atomic(struct sighting *) *bucket = &survey->by_owner[line->owner % SURVEY_BUCKETS];
    struct sighting *sighting = *bucket;
    while (sighting && sighting->hash != line->hash)
        sighting = sighting->next_by_owner;
    if (sighting || !(sighting = allocate(sizeof *sighting + line->name_length + 1)))
        return sighting;
    sighting->hash = line->hash;
    sighting->kind = line->kind;
    sighting->id = line->id;
    sighting->version = line->version;
    sighting->owner = line->owner;
    sighting->fires = (unsigned char)line->fires;
    sighting->does = (unsigned char)line->does;
    sighting->traits = (unsigned char)line->traits;
    memcpy(sighting->name, line->name, line->name_length);
    /* Whoever finds it by its owner takes it for complete. */
    if (line->name_length)
        push(&survey->by_name[survey_bucket_of(sighting->name)], sighting, &sighting->next_by_name);
    push(bucket, sighting, &sighting->next_by_owner);
    return sighting;
}

static void add_fields(struct buffer *kept, const char *tree, const char *end)
{
    for (const char *at = tree; (at = memchr(at, ':', (size_t)(end - at))); at++) {
        const struct tree_field *field = tree_field_at(at);
        if (field && strtoul(at + strlen(field->name), NULL, 10))
            buffer_format(kept, " %s%lu", field->name, strtoul(at + strlen(field->name), NULL, 10));
    }
}

/* Without memory it stays unread, which can only refuse a heal. */
static void keep_definition(struct sighting *sighting, const struct line *line)
{
    struct buffer kept = {0};
    if (line->kind < LEAD_REMAINING_RULE || line->kind > LEAD_REMAINING_LINK ||
        *line->definition == *SURVEY_TOO_LARGE)
        buffer_append(&kept, line->definition, line->definition_length);
    else
        add_fields(&kept, line->definition, line->definition + line->definition_length);
    char *copy = kept.failed ? NULL : allocate(kept.length + 1);
    const char *none = NULL;
    if (copy)
        memcpy(copy, buffer_text(&kept), kept.length);
    if (!atomic_compare_exchange_strong(&sighting->definition, &none, copy))
        free(copy);
    buffer_free(&kept);
}

static void advance(_Atomic int64_t *time, int64_t to)
{
    int64_t from = *time;
    while (from < to && !atomic_compare_exchange_weak(time, &from, to))
        continue;
}

struct progress {
    uint32_t first_unread; /* or 0 */
    uint32_t last;
};

/* Of functions, only those of triggers are read. */
static void note_progress(struct progress *progress, const struct sighting *sighting)
{
    if (sighting->kind == LEAD_REMAINING_FUNCTION && !(sighting->traits & SIGHTING_OF_TRIGGER))
        return;
    if (!sighting->definition && (!progress->first_unread || sighting->id < progress->first_unread))
        progress->first_unread = sighting->id;
    if (sighting->id > progress->last)
        progress->last = sighting->id;
}

/* Returns how many lines there were, or -1 without memory. */
static int64_t take_lines(struct survey *survey, char *at, int64_t asked_at)
{
    struct progress progress[SURVEY_READ_KINDS] = {0};
    int64_t count = 0;
    for (; *at; count++) {
        struct line line = read_line(&at);
        struct sighting *sighting = obtain_sighting(survey, &line);
        if (!sighting)
            return -1;
        if (line.definition_length && !sighting->definition)
            keep_definition(sighting, &line);
        advance(&sighting->seen_at, asked_at);
        if (line.kind == LEAD_TYPE || line.kind == LEAD_REMAINING_CAST)
            survey->has_code_in_types = true;
        unsigned place = line.kind - LEAD_REMAINING_FUNCTION;
        if (place < SURVEY_READ_KINDS)
            note_progress(&progress[place], sighting);
    }
    for (int i = 0; i < SURVEY_READ_KINDS; i++)
        survey->unread_from[i] =
            progress[i].first_unread ? progress[i].first_unread : progress[i].last + 1;
    return count;
}

/* The time is read second and written first, so it is never that of an earlier survey. */
uint32_t survey_settled_xid(const struct survey *survey, int64_t time)
{
    uint32_t latest = survey->oldest_xid;
    return time - survey->made_at >= REPORT_TAKES ? latest : survey->settled_xid;
}

void survey_take(struct survey *survey, const char *answer, int64_t asked_at, uint32_t oldest_xid,
                 uint32_t next_xid)
{
    char *text = unescape(answer);
    int64_t count = text ? take_lines(survey, text, asked_at) : -1;
    free(text);
    survey->has_gap = count < 0;
    if (count >= 0) {
        atomic_compare_exchange_strong(&survey->first_next_xid, &(uint32_t){0}, next_xid);
        atomic_compare_exchange_strong(&survey->first_made_at, &(int64_t){0}, asked_at);
        uint32_t settled = survey_settled_xid(survey, asked_at);
        advance(&survey->made_at, asked_at);
        survey->oldest_xid = oldest_xid;
        survey->settling_xid = settled;
    }
    survey->due_at = asked_at + SURVEY_LASTS * (1 + count / OBJECTS_A_MINUTE);
}

/* Without memory the next tally, or a heal, starts from the one before. */
static void keep_tally(struct survey *survey, const struct catalog_tally *taken)
{
    const struct catalog_tally *previous = taken->previous;
    struct catalog_tally *kept = allocate(sizeof *kept);
    if (!kept)
        return;
    *kept = *taken;
    if (!atomic_compare_exchange_strong(&survey->tally, &previous, kept))
        free(kept);
}

void survey_take_tally(struct survey *survey, const char *answer, int64_t asked_at)
{
    struct catalog_tally taken;
    tally_take(&taken, survey->tally, answer);
    taken.made_at = asked_at;
    taken.settled_before = survey->settled_xid;
    if (!tally_is_unchanged(&taken) || !taken.previous->next_xid)
        keep_tally(survey, &taken);
    survey->settled_xid = survey->settling_xid;
}

void survey_take_glance(struct survey *survey, const char *answer, int64_t asked_at)
{
    struct catalog_tally taken;
    tally_take_glance(&taken, NULL, answer);
    taken.made_at = asked_at;
    keep_tally(survey, &taken);
}

bool survey_covers(const struct survey *survey, int64_t time, uint32_t xid)
{
    const struct catalog_tally *latest = survey->tally;
    if (survey->first_made_at <= time || survey->first_next_xid == xid)
        return true;
    if (!latest)
        return false;
    const struct catalog_tally *before = tally_as_of(latest, time);
    const struct catalog_tally *after = tally_as_of(latest, survey->first_made_at);
    return before->made_at <= time && before != after && before->epoch &&
           before->breaks == after->breaks && !tally_unseen(before, after);
}

bool catalog_past_has_relation(const struct catalog_past *past, const char *name)
{
    SURVEY_EACH_NAMED(sighting, past, name)
    {
        if (sighting->kind == LEAD_RELATION)
            return true;
    }
    return false;
}

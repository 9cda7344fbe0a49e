#include "query/catalog_past.h"

#include "base/hash.h"
#include "base/list.h"
#include "query/catalog_answers.h"
#include "query/catalog_traces.h"
#include "query/definition.h"
#include "session/literal.h"

#include <stdio.h>
#include <stdlib.h>

/* A sighting that a lead has reached. */
struct suspect {
    const struct sighting *sighting;
    const struct lead *lead;
    const struct lead *question; /* whether it remains; NULL if that does not matter */
    const char *name;
    unsigned verbs;
};

static void suspect(struct catalog_lookup *lookup, const struct lead *lead,
                    const struct sighting *sighting, const char *name, unsigned verbs)
{
    struct suspect suspect = {sighting, lead, .name = name, .verbs = verbs};
    unsigned wanted = 0;
    for (int place = 0; place < VERB_COUNT; place++)
        wanted |= verbs & 1U << place ? lead->wanted[place] : 0;
    if (!wanted || !lookup->first_xid)
        return;
    if (lead->entry.key[0] == LEAD_FUNCTION) {
        suspect.question = lead;
    } else if (sighting->kind != LEAD_REMAINING_LINK && sighting->kind != LEAD_REMAINING_TRIGGER) {
        lookup->wanted = wanted;
        walk_follow_oid(lookup, sighting->kind, sighting->id, VERB_READ);
        suspect.question = walk_lead_of_oid(lookup, sighting->kind, sighting->id);
    }
    walk_need_memory(lookup, buffer_append(&lookup->suspects, &suspect, sizeof suspect));
}

/* Whether the session's record has what its own calls of this version did. */
static bool is_accounted_for(const struct session *session, const struct sighting *function)
{
    const struct routine *routine = table_find(&session->routines.names, function->name);
    if (names_have(&session->names, SQL_MENTION_REDEFINED, function->name))
        return true;
    if (!routine || !routine->profile)
        return false;
    char version[32];
    (void)snprintf(version, sizeof version, "%u/%u/", function->id, function->version);
    PROFILE_EACH(fact, &routine->profile->facts)
    {
        if (*fact == PROFILE_FINGERPRINT && strncmp(fact + 1, version, strlen(version)) == 0)
            return true;
    }
    return false;
}

static void suspect_function(struct catalog_lookup *lookup, const struct lead *lead,
                             const struct sighting *function)
{
    if (!lookup->first_xid || (!lead->origin && is_accounted_for(lookup->session, function)))
        return;
    if (lead->entry.key[0] == LEAD_FUNCTION || lead->entry.key[0] == LEAD_KNOWN_CALL) {
        suspect(lookup, lead, function, function->name, VERB_READ);
        return;
    }
    /* It may have been renamed. */
    lookup->wanted = lead->wanted[0] & ~(unsigned)FINDING_RETYPED;
    lookup->origin = lead->origin;
    walk_follow_oid(lookup, LEAD_FUNCTION, function->id, VERB_READ);
    lookup->origin = NULL;
}

static void follow_owner(struct catalog_lookup *lookup, const struct lead *lead,
                         const struct sighting *owner, unsigned verbs)
{
    for (int place = 0; place < VERB_COUNT; place++) {
        lookup->wanted = lead->wanted[place];
        walk_follow_oid(lookup, LEAD_RELATION, owner->id, verbs & 1U << place);
    }
}

static void suspect_parts(struct catalog_lookup *lookup, const struct lead *lead,
                          const struct sighting *owner)
{
    if (owner->kind == LEAD_RELATION)
        catalog_trace_sighting(lookup, lead, owner);
    SURVEY_EACH_OF(part, &lookup->past, owner->id)
    {
        unsigned verbs = part->fires ? part->fires : VERBS_ANY;
        if (part->kind == LEAD_REMAINING_RULE && owner->traits & SIGHTING_MATERIALIZED)
            verbs = VERB_DEFINE;
        if (part->kind == LEAD_REMAINING_POLICY && !(owner->traits & SIGHTING_HAS_POLICIES))
            verbs = 0;
        /* For that lead the catalog is asked only about newer ones. */
        if (lead->entry.key[0] == LEAD_EVERY_NAME && owner->kind == LEAD_RELATION &&
            (part->kind == LEAD_REMAINING_DEFAULT || part->kind == LEAD_REMAINING_CONSTRAINT))
            follow_owner(lookup, lead, owner, verbs & VERBS_STORING);
        if (part->kind > LEAD_REMAINING_FUNCTION && part->kind <= LEAD_REMAINING_LINK)
            suspect(lookup, lead, part, owner->name, verbs);
    }
}

/* The lead has the sighting's name or OID. */
static void meet(struct catalog_lookup *lookup, const struct lead *lead,
                 const struct sighting *sighting)
{
    enum lead_kind kind = (enum lead_kind)lead->entry.key[0];
    bool is_name = kind == LEAD_NAME || kind == LEAD_PATTERN || kind == LEAD_EVERY_NAME;
    bool is_call = kind == LEAD_CALL || kind == LEAD_KNOWN_CALL || kind == LEAD_FUNCTION;
    if (sighting->kind == LEAD_REMAINING_FUNCTION &&
        (is_call || (is_name && sighting->traits & SIGHTING_TAKES_ROW)))
        suspect_function(lookup, lead, sighting);
    else if ((sighting->kind == LEAD_RELATION || sighting->kind == LEAD_TYPE) &&
             (is_name || kind == sighting->kind))
        suspect_parts(lookup, lead, sighting);
    else if (sighting->kind == LEAD_REMAINING_OPERATOR && kind == LEAD_OPERATOR)
        suspect(lookup, lead, sighting, sighting->name, VERB_READ);
}

/* Which lead reaches an object that belongs to no other. */
static enum lead_kind lead_to(const struct catalog_past *past, const struct sighting *sighting)
{
    switch (sighting->kind) {
    case LEAD_REMAINING_EVENT_TRIGGER:
        return LEAD_EVENTS;
    case LEAD_REMAINING_OPERATOR:
        return list_has(IMPLIED_OPERATORS, sighting->name) ? LEAD_IMPLIED : LEAD_OPERATOR;
    case LEAD_REMAINING_ROLE_DEFAULT:
        return !*sighting->name || hash_text(HASH_START, sighting->name) == past->user
                   ? LEAD_DEFAULTS
                   : LEAD_NONE;
    case LEAD_REMAINING_SERVER_DEFAULT: /* a reload would have reached the lost backend too */
        return past->is_other_postmaster ? LEAD_DEFAULTS : LEAD_NONE;
    default:
        return LEAD_IMPLIED;
    }
}

static bool is_like(const char *name, const char *pattern)
{
    const char *after_hole = NULL, *tried = NULL;
    while (*name) {
        if (*pattern == '%') {
            after_hole = ++pattern;
            tried = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_hole) {
            pattern = after_hole;
            name = ++tried;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "%")];
}

/* A name beyond ASCII may have other bytes on the server, so it is a pattern too. */
static void meet_all_like(struct catalog_lookup *lookup, const struct lead *lead)
{
    char pattern[SQL_NAME_SIZE] = "%";
    if (lead->entry.key[0] != LEAD_EVERY_NAME)
        lead_write_pattern(lead, pattern);
    for (int i = 0; i < SURVEY_BUCKETS; i++)
        for (const struct sighting *sighting = lookup->past.survey->by_name[i]; sighting;
             sighting = sighting->next_by_name)
            if (sighting->seen_at >= lookup->past.since && is_like(sighting->name, pattern))
                meet(lookup, lead, sighting);
}

/* The catalog tells of those that remain. */
static void suspect_immutables(struct catalog_lookup *lookup, const struct lead *lead)
{
    for (int i = 0; lookup->gaps.has_lost_routine && i < SURVEY_BUCKETS; i++)
        for (const struct sighting *sighting = lookup->past.survey->by_name[i]; sighting;
             sighting = sighting->next_by_name)
            if (sighting->kind == LEAD_REMAINING_FUNCTION &&
                sighting->traits & SIGHTING_IMMUTABLE && sighting->seen_at >= lookup->past.since)
                suspect(lookup, lead, sighting, sighting->name, VERB_READ);
}

/* Row security may have been turned on since the survey. */
static void suspect_policies(struct catalog_lookup *lookup, const struct lead *lead, uint32_t table)
{
    SURVEY_EACH_OF(part, &lookup->past, table)
    {
        if (part->kind == LEAD_REMAINING_POLICY && lead->origin)
            suspect(lookup, lead, part, lead->origin, VERBS_ANY);
    }
}

static void find_suspects(struct catalog_lookup *lookup, const struct lead *lead)
{
    enum lead_kind kind = (enum lead_kind)lead->entry.key[0];
    const char *text = lead->entry.key + 1;
    if (kind == LEAD_EVENTS || kind == LEAD_IMPLIED || kind == LEAD_DEFAULTS) {
        SURVEY_EACH_OF(sighting, &lookup->past, 0)
        {
            if (lead_to(&lookup->past, sighting) == kind)
                suspect(lookup, lead, sighting, "a cast, operator or event trigger", VERB_READ);
        }
    } else if (kind == LEAD_POLICIES) {
        suspect_policies(lookup, lead, (uint32_t)strtoul(text, NULL, 10));
    } else if (kind == LEAD_IMMUTABLE) {
        suspect_immutables(lookup, lead);
    } else if (kind == LEAD_RELATION || kind == LEAD_TYPE || kind == LEAD_FUNCTION) {
        uint32_t oid = (uint32_t)strtoul(text, NULL, 10);
        SURVEY_EACH_OF(sighting, &lookup->past, oid)
        {
            meet(lookup, lead, sighting);
        }
    } else if (kind == LEAD_PATTERN || kind == LEAD_EVERY_NAME ||
               !literal_is_portable(text, strlen(text))) {
        meet_all_like(lookup, lead);
    } else if (kind >= 'a') {
        SURVEY_EACH_NAMED(sighting, &lookup->past, text)
        {
            meet(lookup, lead, sighting);
        }
    }
}

static void follow(struct catalog_lookup *lookup, PGconn *conn, const struct suspect *suspect,
                   unsigned verb)
{
    const struct sighting *sighting = suspect->sighting;
    const char *definition = sighting->definition;
    lookup->origin = suspect->lead->origin;
    lookup->source = suspect->name;
    if (sighting->kind != LEAD_REMAINING_FUNCTION)
        walk_through(lookup, suspect->name);
    else if (definition_is_vouched_for(&(struct definition){
                 .name = (char *)sighting->name, .schema = "", .extension = ""}))
        return;

    if (!definition || strcmp(definition, SURVEY_TOO_LARGE) == 0)
        walk_find_lost_code(lookup);
    else if (sighting->kind == LEAD_REMAINING_FUNCTION)
        catalog_read_body(lookup, conn, definition);
    else if (sighting->kind > LEAD_REMAINING_LINK)
        catalog_take_default(lookup, definition);
    else if (sighting->kind == LEAD_REMAINING_LINK && verb == VERB_UPDATE) /* it may move rows */
        walk_read_tree(lookup, definition, VERB_INSERT | VERB_UPDATE | VERB_DELETE);
    else
        walk_read_tree(lookup, definition, sighting->does ? sighting->does : verb);
}

/* A link or a trigger only points to other objects, so following one that remains adds nothing. */
static void judge(struct catalog_lookup *lookup, PGconn *conn, const struct suspect *suspect)
{
    const struct lead *question = suspect->question;
    if (question && question->is_answered &&
        (!question->version || question->version == suspect->sighting->version))
        return;
    lookup->code_xid = question ? walk_before_session(lookup) : 0;
    for (int place = 0; place < VERB_COUNT; place++) {
        lookup->wanted = suspect->lead->wanted[place] & ~(unsigned)FINDING_RETYPED;
        if (lookup->wanted && suspect->verbs & 1U << place)
            follow(lookup, conn, suspect, 1U << place);
    }
    lookup->code_xid = 0;
}

/* Returns whether there were any. */
static bool judge_answered(struct catalog_lookup *lookup, PGconn *conn)
{
    struct suspect *suspects = BUFFER_ITEMS(&lookup->suspects, struct suspect);
    size_t count = BUFFER_COUNT(&lookup->suspects, struct suspect), kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (suspects[i].question && !suspects[i].question->asked[0])
            suspects[kept++] = suspects[i];
        else
            judge(lookup, conn, &suspects[i]);
    }
    lookup->suspects.length = kept * sizeof *suspects;
    return kept < count;
}

void catalog_follow_past(struct catalog_lookup *lookup, PGconn *conn)
{
    if (!lookup->past.survey || lookup->is_stopped)
        return;
    const struct libpq *pq = lookup->session->pq;
    const char *encoding = pq->PQparameterStatus(conn, "server_encoding");
    lookup->encoding = encoding ? encoding : "SQL_ASCII";
    do {
        TABLE_EACH(struct lead, lead, &lookup->leads)
        {
            if (!lead->has_grown)
                continue;
            lead->has_grown = false;
            catalog_trace_lead(lookup, lead);
            lookup->origin = NULL;
            find_suspects(lookup, lead);
        }
    } while (judge_answered(lookup, conn));
}

#include "query/catalog_traces.h"

#include "base/clock.h"
#include "query/columns.h"
#include "session/literal.h"
#include "session/result.h"
#include "sql/built_in.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* What a session that has only lost code could have held. */
    STATE_OF_CODE = STATE_OF_SESSION & ~SQL_STATE_LIBRARY,
    PROMPT_COUNTS_SINCE = 150000, /* before, an answer may be half a second old */
};

bool catalog_traces_ask(struct catalog_lookup *lookup, struct buffer *sql)
{
    const struct session *session = lookup->session;
    struct catalog_gaps *gaps = &lookup->gaps;
    if (gaps->stage == GAPS_UNASKED && lookup->first_xid && lookup->past.survey &&
        (session->names.table.count || session->routines.names.count)) {
        gaps->settled_then = lookup->past.survey->settled_xid;
        gaps->settled_now = survey_settled_xid(lookup->past.survey, clock_roughly_now());
        gaps->latest = lookup->past.survey->tally;
        gaps->stage = gaps->latest ? GAPS_GLANCING : GAPS_UNASKED;
    }
    if (gaps->stage != GAPS_GLANCING && gaps->stage != GAPS_COUNTING)
        return false;
    buffer_add(sql, TO_THE_PRIMARY);
    if (gaps->stage == GAPS_GLANCING) {
        buffer_add(sql, "SELECT ");
        tally_add_glance(sql, gaps->latest);
    } else {
        buffer_add(sql, "SET LOCAL jit = off; SELECT ");
        tally_add_query(sql, gaps->latest);
    }
    return true;
}

static bool has_prompt_counts(const struct catalog_lookup *lookup)
{
    return lookup->gaps.is_counted && lookup->past.server_version >= PROMPT_COUNTS_SINCE;
}

static void conclude(struct catalog_lookup *lookup, const struct catalog_tally *now, bool is_told)
{
    struct catalog_gaps *gaps = &lookup->gaps;
    const struct catalog_tally *first = tally_as_of(gaps->latest, lookup->past.since);
    gaps->stage = GAPS_COUNTED;
    gaps->unseen = tally_unseen(first, now);
    lookup->xids.deleted = tally_total(now);
    gaps->has_lost_routine = now->of[TALLIED_ROUTINE].gone > first->of[TALLIED_ROUTINE].gone;
    gaps->is_counted = is_told && now->epoch && now->breaks == first->breaks;
    uint32_t settled = has_prompt_counts(lookup) ? gaps->settled_now : gaps->settled_then;
    /* What was settled before the counts were first lost stays so. */
    for (const struct catalog_tally *tally = gaps->latest; tally->breaks != first->breaks;
         tally = tally->previous)
        settled = tally->settled_before;
    if (first->epoch && xid_precedes(lookup->xids.unsettled, settled))
        lookup->xids.unsettled = settled;
    /* The next backend needs a new start. */
    if (now->epoch && gaps->latest->epoch && now->breaks != gaps->latest->breaks)
        survey_expire(lookup->past.survey);
}

void catalog_traces_take(struct catalog_lookup *lookup, const PGresult *answer)
{
    const struct libpq *pq = lookup->session->pq;
    struct catalog_gaps *gaps = &lookup->gaps;
    struct catalog_tally now;
    if (!result_has_row(pq, answer)) {
        conclude(lookup, gaps->latest, false);
    } else if (gaps->stage == GAPS_COUNTING) {
        tally_take(&now, gaps->latest, pq->PQgetvalue(answer, 0, 0));
        conclude(lookup, &now, true);
    } else if (tally_take_glance(&now, gaps->latest, pq->PQgetvalue(answer, 0, 0))) {
        conclude(lookup, &now, true);
    } else {
        gaps->stage = GAPS_COUNTING;
    }
}

void catalog_find_unseen(struct catalog_lookup *lookup)
{
    walk_find(lookup, STATE_OF_CODE, REASON_HIDDEN_STATE);
}

static bool was_used(const struct catalog_lookup *lookup, const char *relation)
{
    bool is_used = names_have(&lookup->session->names, SQL_MENTION_NAME, relation);
    for (enum sql_mention kind = SQL_MENTION_INSERTED; kind <= SQL_MENTION_DEFINED; kind++)
        is_used |= names_have(&lookup->session->names, kind, relation);
    return is_used;
}

static bool must_be_relation(const struct catalog_lookup *lookup, const struct name *name)
{
    const struct names *names = &lookup->session->names;
    if (name_kind(name) == SQL_MENTION_VIEW)
        return was_used(lookup, name_text(name));
    return !names_have(names, SQL_MENTION_DEFINED, name_text(name)) &&
           !names_have(names, SQL_MENTION_COMMON_TABLE, name_text(name));
}

/* A relation that no survey saw may have been a view. A part that was rolled back was never there.
 */
void catalog_expect(struct catalog_lookup *lookup, const struct name *name)
{
    const char *text = name_text(name);
    if (!lookup->first_xid || !lookup->past.survey || strstr(text, SQL_HOLE))
        return;
    bool is_portable = literal_is_portable(text, strlen(text));
    if (name_kind(name) == SQL_MENTION_ATTACHED) {
        if (is_portable)
            walk_follow_for(lookup, SQL_STATE_SETTING, LEAD_OWN_PART, text, VERB_READ);
    } else if (is_portable && !catalog_past_has_relation(&lookup->past, text) &&
               must_be_relation(lookup, name)) {
        walk_follow_for(lookup, STATE_OF_SESSION, LEAD_SURE_RELATION, text, VERB_READ);
    } else if (name_kind(name) == SQL_MENTION_RELATION &&
               !names_have(&lookup->session->names, SQL_MENTION_COMMON_TABLE, text)) {
        walk_follow_mention(lookup, SQL_MENTION_LIKELY_RELATION, text);
    }
}

/* An index can only call what claims to be immutable, which no built-in that leaves state does.
 * Returns the other kinds. */
static unsigned trace_index(struct catalog_lookup *lookup, unsigned unseen)
{
    if (unseen & TALLIED(TALLIED_INDEX) && lookup->gaps.unseen & TALLIED(TALLIED_ROUTINE))
        catalog_find_unseen(lookup);
    if (unseen & TALLIED(TALLIED_INDEX))
        walk_follow(lookup, LEAD_IMMUTABLE, "", VERB_READ);
    return unseen & ~TALLIED(TALLIED_INDEX);
}

/* Through which kinds of definition, that belong to no relation, the lead may have run code. */
static unsigned kinds_behind(const struct lead *lead)
{
    switch (lead->entry.key[0]) {
    case LEAD_IMPLIED:
        return TALLIED(TALLIED_OPERATOR) | TALLIED(TALLIED_CAST);
    case LEAD_EVENTS:
        return TALLIED(TALLIED_EVENT_TRIGGER);
    case LEAD_CALL:
    case LEAD_KNOWN_CALL:
        return sql_is_built_in(lead->entry.key + 1) ? 0 : TALLIED(TALLIED_ROUTINE);
    case LEAD_EVERY_NAME:
        return ~TALLIED(TALLIED_ROUTINE_VERSION);
    default:
        return 0;
    }
}

void catalog_trace_lead(struct catalog_lookup *lookup, const struct lead *lead)
{
    enum lead_kind kind = (enum lead_kind)lead->entry.key[0];
    lookup->wanted = 0;
    for (int place = 0; place < VERB_COUNT; place++)
        lookup->wanted |= lead->wanted[place] & STATE_OF_CODE;
    lookup->origin = lead->origin;
    lookup->source = kind == LEAD_CALL || kind == LEAD_KNOWN_CALL ? lead->entry.key + 1
                                                                  : "an unsurveyed definition";
    if (lookup->gaps.unseen && trace_index(lookup, lookup->gaps.unseen & kinds_behind(lead)))
        catalog_find_unseen(lookup);
    if (kind == LEAD_TYPE && lookup->gaps.unseen & TALLIED(TALLIED_CONSTRAINT))
        walk_follow(lookup, LEAD_DOMAIN, lead->entry.key + 1, VERB_READ);
}

/* The kinds of unseen definition that doing this to a relation could have run. */
static unsigned unseen_for(const struct catalog_lookup *lookup, unsigned verb)
{
    unsigned kinds = TALLIED(TALLIED_POLICY) | TALLIED(TALLIED_CHILD);
    if (verb & VERBS_WRITING)
        kinds |= TALLIED(TALLIED_TRIGGER) | TALLIED(TALLIED_RULE);
    if (verb & VERBS_STORING)
        kinds |= TALLIED(TALLIED_DEFAULT) | TALLIED(TALLIED_CONSTRAINT) | TALLIED(TALLIED_INDEX);
    return kinds & lookup->gaps.unseen;
}

static bool is_only_own_view(const struct names *names, const char *name)
{
    return names_have(names, SQL_MENTION_VIEW, name) &&
           !names_have(names, SQL_MENTION_LIKELY_RELATION, name);
}

/* A foreign key is listed under the table that it refers to, and has triggers on both. */
static bool had_foreign_key(const struct catalog_past *past, uint32_t relation)
{
    char definition[32];
    (void)snprintf(definition, sizeof definition, " :relid %" PRIu32, relation);
    for (int i = 0; i < SURVEY_BUCKETS; i++)
        for (const struct sighting *key = past->survey->by_owner[i]; key; key = key->next_by_owner)
            if (key->kind == LEAD_REMAINING_CONSTRAINT && key->fires & VERB_TRUNCATE &&
                key->seen_at >= past->since &&
                (key->owner == relation ||
                 (key->definition && strcmp(key->definition, definition) == 0)))
                return true;
    return false;
}

/* Whether the relation got this flag from a part that no survey saw. */
static bool has_unsurveyed_flag(const struct catalog_past *past, uint32_t relation,
                                enum sighting_trait flag, enum lead_kind part)
{
    bool was_seen = false, was_unflagged = false;
    SURVEY_EACH_OF(sighting, past, relation)
    {
        if (sighting->kind == part)
            return false;
        was_seen |= sighting->kind == LEAD_RELATION;
        was_unflagged |= sighting->kind == LEAD_RELATION && !(sighting->traits & flag);
    }
    return was_unflagged || !was_seen;
}

/* A flag outlasts the last trigger or rule, and a crash, whatever else is done to the table. */
static void trace_flags(struct catalog_lookup *lookup, const char *flags, uint32_t oid)
{
    const struct catalog_past *past = &lookup->past;
    if (flags[RELATION_HAS_TRIGGERS] == 't' &&
        has_unsurveyed_flag(past, oid, SIGHTING_HAS_TRIGGERS, LEAD_REMAINING_TRIGGER) &&
        !had_foreign_key(past, oid))
        walk_follow_oid(lookup, LEAD_LOST_TRIGGERS, oid, VERB_READ);
    if (flags[RELATION_HAS_RULES] == 't' &&
        has_unsurveyed_flag(past, oid, SIGHTING_HAS_RULES, LEAD_REMAINING_RULE))
        walk_follow_oid(lookup, LEAD_LOST_RULES, oid, VERB_READ);
}

/* A default changes its column's row in the catalog, and a check its table's. So does the first
 * trigger, rule or child, and turning on row security. Further ones change nothing there. */
void catalog_trace_relation(struct catalog_lookup *lookup, const struct lead *lead,
                            const char *flags, uint32_t oid, unsigned verb)
{
    const struct names *names = &lookup->session->names;
    unsigned wanted = lookup->wanted, unseen = unseen_for(lookup, verb);
    unsigned flagged = (flags[RELATION_HAS_TRIGGERS] == 't' ? TALLIED(TALLIED_TRIGGER) : 0) |
                       (flags[RELATION_HAS_RULES] == 't' ? TALLIED(TALLIED_RULE) : 0) |
                       (flags[RELATION_HAS_POLICIES] == 't' ? TALLIED(TALLIED_POLICY) : 0) |
                       (flags[RELATION_HAS_CHILDREN] == 't' ? TALLIED(TALLIED_CHILD) : 0);
    if (!lookup->first_xid || !lookup->past.survey || !lookup->origin)
        return;
    bool is_own = names_have(names, SQL_MENTION_DEFINED, lookup->origin);
    lookup->wanted &= STATE_OF_CODE;
    if (unseen & flagged)
        catalog_find_unseen(lookup);
    if (verb & VERBS_WRITING)
        trace_flags(lookup, flags, oid);
    unseen = trace_index(lookup, unseen);
    if (unseen & TALLIED(TALLIED_DEFAULT))
        walk_follow_oid(lookup, LEAD_ALTERED_COLUMNS, oid, VERB_READ);
    if (unseen & TALLIED(TALLIED_CONSTRAINT))
        walk_follow_oid(lookup, LEAD_ALTERED_CHECKS, oid, VERB_READ);
    if (unseen & ~(TALLIED(TALLIED_DEFAULT) | TALLIED(TALLIED_CONSTRAINT)))
        walk_follow_oid(lookup, LEAD_ALTERED_RELATION, oid, VERB_READ);
    /* Its name may have meant another before. */
    if (lead->entry.key[0] != LEAD_RELATION && !is_only_own_view(names, lookup->origin) &&
        (lookup->gaps.unseen & TALLIED(TALLIED_RULE) || (unseen && !is_own)))
        walk_follow_oid(lookup, LEAD_NEW_RELATION, oid, VERB_READ);
    if (verb & VERBS_WRITING && !is_own &&
        !(lookup->gaps.is_counted && lookup->past.is_other_postmaster))
        walk_follow_oid(lookup, LEAD_UNEXPLAINED, oid, VERB_READ);
    lookup->wanted = wanted;
}

/* ANALYZE clears the flags, and a table that is gone shows nothing. */
void catalog_trace_sighting(struct catalog_lookup *lookup, const struct lead *lead,
                            const struct sighting *relation)
{
    unsigned flagged = (relation->traits & SIGHTING_HAS_TRIGGERS ? TALLIED(TALLIED_TRIGGER) : 0) |
                       (relation->traits & SIGHTING_HAS_RULES ? TALLIED(TALLIED_RULE) : 0);
    if (!lookup->gaps.unseen)
        return;
    walk_through(lookup, relation->name);
    for (int place = 0; place < VERB_COUNT; place++) {
        unsigned unseen = unseen_for(lookup, 1U << place);
        lookup->wanted = lead->wanted[place] & STATE_OF_CODE;
        if (unseen & flagged)
            catalog_find_unseen(lookup);
        if (trace_index(lookup, unseen))
            walk_follow_oid(lookup, LEAD_SURE_TABLE, relation->id, VERB_READ);
    }
    lookup->origin = NULL;
}

static bool made_surveyed_constraint(const struct catalog_past *past, uint32_t xid)
{
    for (int i = 0; xid && i < SURVEY_BUCKETS; i++)
        for (const struct sighting *sighting = past->survey->by_owner[i]; sighting;
             sighting = sighting->next_by_owner)
            if (sighting->kind == LEAD_REMAINING_CONSTRAINT && sighting->version == xid)
                return true;
    return false;
}

/* The tally has cleared it, unless the counts were lost or some backend has yet to report. */
static void trace_late_change(struct catalog_lookup *lookup)
{
    if (has_prompt_counts(lookup))
        walk_follow_for(lookup, STATE_OF_CODE, LEAD_UNREPORTED, "", VERB_READ);
    else
        catalog_find_unseen(lookup);
}

void catalog_trace_alteration(struct catalog_lookup *lookup, uint32_t xid)
{
    if (!made_surveyed_constraint(&lookup->past, xid))
        trace_late_change(lookup);
}

/* Each version that a survey saw is followed, so only the others matter. */
void catalog_trace_replacement(struct catalog_lookup *lookup, enum tallied kind, uint32_t xid)
{
    const struct catalog_gaps *gaps = &lookup->gaps;
    if (gaps->stage != GAPS_COUNTED || gaps->unseen & TALLIED(kind))
        walk_find_lost_code(lookup);
    else if (!xid_precedes(xid, lookup->xids.unsettled) &&
             !(gaps->is_counted && lookup->past.is_other_postmaster))
        trace_late_change(lookup);
}

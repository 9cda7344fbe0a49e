#include "query/catalog_traces.h"

#include "session/literal.h"

#include <stdio.h>

static bool was_surveyed(const struct catalog_lookup *lookup, const char *name)
{
    SURVEY_EACH_NAMED(sighting, &lookup->past, name)
    {
        if (sighting->kind == LEAD_RELATION)
            return true;
    }
    return false;
}

static bool was_used(const struct catalog_lookup *lookup, const char *relation)
{
    bool is_used = names_have(&lookup->session->names, SQL_MENTION_NAME, relation);
    for (enum sql_mention kind = SQL_MENTION_INSERTED; kind <= SQL_MENTION_DEFINED; kind++)
        is_used |= names_have(&lookup->session->names, kind, relation);
    return is_used;
}

/* A relation that no survey saw may have been a view. A part that was rolled back was never there.
 */
void catalog_expect(struct catalog_lookup *lookup, const struct name *name)
{
    const char *text = name_text(name);
    if (!lookup->first_xid || !lookup->past.survey || !literal_is_portable(text, strlen(text)) ||
        strstr(text, SQL_HOLE))
        return;
    if (name_kind(name) == SQL_MENTION_ATTACHED)
        walk_follow_for(lookup, SQL_STATE_SETTING, LEAD_OWN_PART, text, VERB_READ);
    else if (!was_surveyed(lookup, text) &&
             (name_kind(name) == SQL_MENTION_VIEW
                  ? was_used(lookup, text)
                  : !names_have(&lookup->session->names, SQL_MENTION_DEFINED, text)))
        walk_follow_for(lookup, STATE_OF_SESSION, LEAD_SURE_RELATION, text, VERB_READ);
}

/* A foreign key is listed under the table that it refers to. */
bool catalog_past_has_foreign_key(const struct catalog_lookup *lookup, const char *relation)
{
    char definition[32];
    (void)snprintf(definition, sizeof definition, " :relid %s", relation);
    for (int i = 0; i < SURVEY_BUCKETS; i++)
        for (const struct sighting *sighting = lookup->past.survey->by_owner[i]; sighting;
             sighting = sighting->next_by_owner)
            if (sighting->kind == LEAD_REMAINING_CONSTRAINT &&
                sighting->seen_at >= lookup->past.since && sighting->definition &&
                strcmp(sighting->definition, definition) == 0)
                return true;
    return false;
}

bool catalog_past_lacks_part(const struct catalog_lookup *lookup, uint32_t relation,
                             enum lead_kind part)
{
    unsigned flag = part == LEAD_REMAINING_RULE ? SIGHTING_HAS_RULES : SIGHTING_HAS_TRIGGERS;
    bool was_seen = false, was_unflagged = false;
    if (!lookup->past.survey || !lookup->first_xid)
        return false;
    SURVEY_EACH_OF(sighting, &lookup->past, relation)
    {
        /* A foreign key has triggers. */
        if (sighting->kind == part ||
            (part == LEAD_REMAINING_TRIGGER && sighting->kind == LEAD_REMAINING_CONSTRAINT &&
             sighting->fires & VERB_TRUNCATE))
            return false;
        was_seen |= sighting->kind == LEAD_RELATION;
        was_unflagged |= sighting->kind == LEAD_RELATION && !(sighting->traits & flag);
    }
    return was_unflagged || !was_seen;
}

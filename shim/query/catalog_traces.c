#include "query/catalog_traces.h"

bool catalog_past_has_relation(const struct catalog_lookup *lookup, const char *name)
{
    SURVEY_EACH_NAMED(sighting, &lookup->past, name)
    {
        if (sighting->kind == LEAD_RELATION)
            return true;
    }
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

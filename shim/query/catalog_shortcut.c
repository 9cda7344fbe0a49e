#include "query/catalog_shortcut.h"

#include "session/literal.h"
#include "sql/built_in.h"

static bool is_only_read_for_state(const struct lead *lead)
{
    for (int place = 1; place < VERB_COUNT; place++)
        if (lead->wanted[place])
            return false;
    return !(lead->wanted[0] & ~(unsigned)STATE_OF_SESSION);
}

static bool is_plain_table(const struct catalog_past *past, const struct sighting *relation)
{
    if (relation->kind != LEAD_RELATION ||
        relation->traits & (SIGHTING_HAS_RULES | SIGHTING_HAS_POLICIES))
        return false;
    SURVEY_EACH_OF(part, past, relation->id)
    {
        if (part->kind == LEAD_REMAINING_LINK)
            return false;
    }
    return true;
}

static bool names_no_code(const struct catalog_past *past, const char *name)
{
    SURVEY_EACH_NAMED(sighting, past, name)
    {
        if (!is_plain_table(past, sighting))
            return false;
    }
    return literal_is_portable(name, strlen(name));
}

static bool has_operators(const struct catalog_past *past)
{
    SURVEY_EACH_OF(sighting, past, 0)
    {
        if (sighting->kind == LEAD_REMAINING_OPERATOR)
            return true;
    }
    return false;
}

/* A survey lists neither types nor the functions in C that claim to change nothing. */
bool catalog_lead_is_empty(const struct catalog_lookup *lookup, const struct lead *lead)
{
    const struct catalog_past *past = &lookup->past;
    const char *name = lead->entry.key + 1;
    /* That lead comes up as soon as the catalog shows any operator of the user's. */
    if (lead->entry.key[0] == LEAD_OPERATOR && !walk_lead(lookup, LEAD_IMPLIED_OPERATORS, ""))
        return true;
    if (!past->is_present || past->survey->has_code_in_types || !is_only_read_for_state(lead))
        return false;
    switch (lead->entry.key[0]) {
    case LEAD_IMPLIED:
        return !has_operators(past);
    case LEAD_CALL:
    case LEAD_KNOWN_CALL:
        return sql_is_built_in(name) && names_no_code(past, name);
    case LEAD_NAME:
    case LEAD_OPERATOR:
        return names_no_code(past, name);
    default:
        return false;
    }
}

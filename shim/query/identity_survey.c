#include "query/identity_survey.h"

#include "query/catalog_survey.h"
#include "session/result.h"

bool identity_has_survey(const struct identity *identity)
{
    int64_t first = identity->facts.survey ? identity->facts.survey->first_made_at : 0;
    return first && first <= identity->read_at;
}

bool identity_ran_unsurveyed(const struct identity *identity)
{
    return !identity->surveyed_at &&
           !survey_covers(identity->facts.survey, identity->began_at, identity->first_xid);
}

static bool is_surveying(const struct identity *identity)
{
    return identity->facts.wanted & FACT(FACT_SURVEY);
}

static bool may_survey(const struct identity *identity)
{
    return (identity->known || !identity->defers_survey) &&
           !(identity->facts.denied & FACT(FACT_SURVEY)) && survey_is_due(identity->facts.survey);
}

/* A survey is kept under its cluster, which must therefore come with it. */
void identity_claim_survey(struct identity *identity)
{
    struct facts *facts = &identity->facts;
    if (!is_surveying(identity) && may_survey(identity) && survey_claim(identity->address))
        facts->wanted |= (FACTS_OF_SURVEY & ~facts->denied) |
                         (identity->known ? 0 : FACTS_OF_RUN & ~facts->told);
}

void identity_release_survey(const struct identity *identity)
{
    if (is_surveying(identity))
        survey_release(identity->address);
}

int64_t identity_next_survey_at(const struct identity *identity, int64_t now)
{
    int64_t claimed_until = survey_claimed_until(identity->address);
    return claimed_until > now && may_survey(identity) && !identity_has_survey(identity)
               ? claimed_until
               : 0;
}

void identity_take_over_survey(struct identity *identity, const struct identity *lost,
                               enum identity_policy level)
{
    /* Another cluster needs a survey of its own before anything runs there. */
    identity->defers_survey = identity_has_survey(lost) && level != SAME_DATABASE;
    identity_release_survey(lost);
}

static struct survey *own_survey(struct identity *identity)
{
    if (!identity->known || !identity->facts.survey)
        identity->facts.survey =
            survey_obtain(identity->address, identity->cluster, identity->database);
    return identity->facts.survey;
}

void identity_take_survey(struct identity *identity, enum fact fact, const char *value)
{
    struct survey *survey = own_survey(identity);
    if (!survey)
        return;
    if (fact == FACT_TALLY) {
        survey_take_tally(survey, value, identity->asked_roughly_at);
    } else if (fact == FACT_GLANCE) {
        survey_take_glance(survey, value, identity->asked_roughly_at);
    } else {
        survey_take(survey, value, identity->asked_roughly_at, identity->oldest_xid,
                    identity->next_xid);
        survey_release(identity->address);
    }
}

static void begin_with(struct identity *identity, const struct survey *survey)
{
    identity->surveyed_xid = survey ? survey->oldest_xid : 0;
    identity->surveyed_at = survey ? survey->made_at : 0;
}

/* The address may have led to another database than last time. */
void identity_recall_survey(struct identity *identity)
{
    if (identity->known || identity->facts.wanted)
        return;
    struct survey *survey = own_survey(identity);
    begin_with(identity, survey);
    if (survey && !identity->surveyed_at)
        identity_claim_survey(identity);
}

/* It may have met a lock, a statement_timeout or a cancel. */
bool identity_drop_failed_survey(struct identity *identity, const struct libpq *pq,
                                 const PGresult *error)
{
    if (!(identity->facts.asked & FACTS_OF_SURVEY) || !error ||
        !result_field_is(pq, error, PG_DIAG_SEVERITY_NONLOCALIZED, "ERROR"))
        return false;
    survey_postpone(identity->address);
    identity->facts.wanted = (identity->facts.wanted & ~FACTS_OF_SURVEY) | FACT(FACT_CLOCK);
    if (!identity->facts.survey || !identity->facts.survey->tally)
        identity->facts.wanted |= FACT(FACT_GLANCE) & ~identity->facts.denied;
    return true;
}

void identity_carry_survey_on(struct identity *identity, const struct identity *lost)
{
    if (identity_has_survey(lost) && lost->cluster == identity->cluster &&
        lost->database == identity->database) {
        identity->facts.survey = lost->facts.survey;
        begin_with(identity, lost->facts.survey);
    }
    if (survey_is_due(identity->facts.survey) && identity->due_at != INT64_MAX)
        identity->due_at = 0;
}

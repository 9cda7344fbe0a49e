#include "query/catalog_query.h"

#include "query/catalog_questions.h"
#include "query/catalog_tally.h"
#include "query/definition.h"
#include "session/literal.h"
#include "sql/classify.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONG_LIST = 8
};

static bool is_asked_by(const struct lead *lead, const struct question *question)
{
    for (int verb = 0; verb < VERB_COUNT; verb++)
        if (question->verbs & 1U << verb && lead->asked[verb])
            return true;
    return false;
}

static void add_pattern(struct buffer *sql, const struct lead *lead)
{
    char pattern[SQL_NAME_SIZE];
    lead_write_pattern(lead, pattern);
    buffer_add(sql, "LIKE ");
    literal_add(sql, pattern, "UTF8");
}

/* The planner would weigh each element of a long list, so a subquery hides it. */
static void add_leads(struct buffer *sql, const struct lead *first, const struct question *question)
{
    bool has_oids = question->kind < 'a';
    size_t count = 0;
    for (const struct lead *lead = first; lead; lead = lead->next_due)
        count++;
    bool hides = has_oids || count > LONG_LIST;
    count = 0;
    for (const struct lead *lead = first; lead; lead = lead->next_due) {
        if (!is_asked_by(lead, question))
            continue;
        if (question->kind == LEAD_PATTERN) {
            add_pattern(sql, lead);
            return;
        }
        buffer_add(sql, count++    ? ","
                        : has_oids ? "= ANY ((SELECT '{"
                        : hides    ? "= ANY ((SELECT ARRAY["
                                   : "= ANY (ARRAY[");
        if (has_oids)
            buffer_add(sql, lead->entry.key + 1);
        else
            literal_add(sql, lead->entry.key + 1, lead->encoding);
    }
    buffer_add(sql, has_oids ? "}'::oid[])::oid[])" : hides ? "]::name[])::name[])" : "]::name[])");
}

struct asking {
    struct buffer *sql;
    struct lead **due; /* a list for each kind */
    bool with_built_ins;
    int server_version;
    uint32_t first_xid;
    struct catalog_xids xids;
    const char *before;
};

static void add_question(struct asking *asking, const struct question *question)
{
    const struct lead *lead = asking->due[question->kind];
    while (lead && !is_asked_by(lead, question))
        lead = lead->next_due;
    if (!lead || (!asking->first_xid && strchr(question->sql, '@')))
        return;
    struct buffer *sql = asking->sql;
    buffer_format(sql, "%sSELECT '%c', ", asking->before, question->kind);
    asking->before = " UNION ALL ";
    for (const char *at = question->sql; *at; at += *at != '\0') {
        size_t length = strcspn(at, "$#?@`^|%\\");
        buffer_append(sql, at, length);
        at += length;
        if (*at == '$')
            add_leads(sql, lead, question);
        else if (*at == '#')
            buffer_add(sql, asking->with_built_ins ? "'0'" : "'16384'");
        else if (*at == '@')
            buffer_format(sql, "%u", asking->first_xid);
        else if (*at == '^' && asking->xids.surveyed)
            buffer_format(sql, "age('%u'::xid)", asking->xids.surveyed);
        else if (*at == '^')
            buffer_add(sql, "2147483647");
        else if (*at == '|' || *at == '%')
            buffer_format(sql, "%u", *at == '|' ? asking->xids.began : asking->xids.unsettled);
        else if (*at == '\\')
            tally_add_test(sql, asking->xids.deleted);
        else if (*at == '`')
            definition_add_recency(sql, asking->first_xid);
        else if (*at == '?')
            buffer_format(sql, FINGERPRINT_FORMAT,
                          definition_sql_body_column(asking->server_version));
    }
}

void catalog_query_add(struct buffer *sql, const struct table *leads, bool with_built_ins,
                       int server_version, uint32_t first_xid, struct catalog_xids xids)
{
    struct lead **due = calloc(LEAD_KIND_LIMIT, sizeof(struct lead *));
    sql->failed |= !due;
    if (!due)
        return;
    for (struct entry *entry = leads->last; entry; entry = entry->previous) {
        struct lead *lead = (struct lead *)entry, **first = &due[(int)entry->key[0]];
        if (lead->is_due) {
            lead->next_due = *first;
            *first = lead;
        }
    }
    struct asking asking = {sql, due, with_built_ins, server_version, first_xid, xids, ""};
    for (const struct question *question = catalog_questions; question->sql; question++)
        add_question(&asking, question);
    if (with_built_ins)
        add_question(&asking, &catalog_volatile_built_ins);
    free(due);
}

#include "query/readback.h"

#include "query/routine_lookup.h"
#include "session/literal.h"
#include "session/result.h"

#include <stdlib.h>
#include <string.h>

#define EQUALS " OPERATOR(pg_catalog.=) "

/* Each gives one row of 't' or 'f'. */
static const struct {
    enum sql_state state;
    const char *test;
} tests[] = {
    {SQL_STATE_LOCK, "EXISTS (SELECT FROM pg_catalog.pg_locks WHERE locktype" EQUALS
                     "'advisory' AND pid" EQUALS "pg_catalog.pg_backend_pid())"},
    {SQL_STATE_TEMP, "EXISTS (SELECT FROM pg_catalog.pg_depend WHERE refclassid" EQUALS
                     "'pg_catalog.pg_namespace'::pg_catalog.regclass AND refobjid" EQUALS
                     "pg_catalog.pg_my_temp_schema())"},
    {SQL_STATE_CURSOR, "EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE is_holdable OFFSET "},
};

enum {
    TEST_COUNT = sizeof tests / sizeof *tests,
    MOST_CANCELS = 3, /* in a row, as by a statement_timeout */
};

static bool awaits_profiles(const struct session *session)
{
    return session->routines.queue.length;
}

/* One column: a row for each test, then for each setting, then for each channel. */
static void ask_for_state(const struct session *session, struct buffer *sql)
{
    buffer_add(sql, "SELECT pg_catalog.unnest(pg_catalog.array_cat(ARRAY[");
    for (size_t i = 0; i < TEST_COUNT; i++) {
        unsigned asked = session->doubted & tests[i].state;
        buffer_format(sql, "%s(%s", i ? ", " : "", asked ? tests[i].test : "false");
        if (asked == SQL_STATE_CURSOR) /* those that can be opened again do not count */
            buffer_format(sql, "%zu)", held_cursors_count(&session->cursors));
        buffer_add(sql, ")::pg_catalog.text");
    }
    TABLE_EACH(const struct setting, setting, &session->settings.committed)
    {
        if (!setting->doubted)
            continue;
        buffer_add(sql, ", " HEX_OF_TEXT_OPEN "pg_catalog.current_setting(");
        literal_add(sql, setting->entry.key, setting->encoding);
        buffer_add(sql, ", true)" HEX_OF_TEXT_CLOSE);
    }
    buffer_add(sql, session->doubted & SQL_STATE_LISTEN
                        ? "], ARRAY(SELECT " HEX_OF_TEXT_OPEN
                          "pg_catalog.pg_listening_channels()" HEX_OF_TEXT_CLOSE ")))"
                        : "], NULL))");
}

/* Profiles come first, because they raise doubts. */
void readback_ask(struct session *session, struct buffer *sql)
{
    session->routines.asked = 0;
    if (awaits_profiles(session))
        routine_lookup_ask(session, sql);
    else
        ask_for_state(session, sql);
}

static char *text_at(struct session *session, const PGresult *result, int row)
{
    if (session->pq->PQgetisnull(result, row, 0))
        return NULL;
    char *text = literal_decode_hex(session->pq->PQgetvalue(result, row, 0));
    if (!text)
        session_give_up(session, REASON_OUT_OF_MEMORY);
    return text;
}

static void take_channels(struct session *session, const PGresult *result, int row)
{
    buffer_clear(&session->channels);
    for (; row < session->pq->PQntuples(result); row++) {
        char *channel = text_at(session, result, row);
        if (channel && !buffer_append(&session->channels, channel, strlen(channel) + 1))
            session_give_up(session, REASON_OUT_OF_MEMORY);
        free(channel);
    }
    if (session->channels.length)
        session->held |= SQL_STATE_LISTEN;
}

static void take_answers(struct session *session, const PGresult *result)
{
    int row = 0;
    session->held &= ~session->doubted;
    if (session->doubted)
        session_clear_suspicions(session, session->doubted);
    for (; row < TEST_COUNT; row++)
        if (result_is_true(session->pq, result, row, 0))
            session->held |= tests[row].state;
    TABLE_EACH(struct setting, setting, &session->settings.committed)
    {
        if (setting->doubted)
            setting_learn(setting, text_at(session, result, row++));
        if (setting->text && strcasestr(setting->text, "pg_temp"))
            session->may_search_temp = true;
    }
    settings_learn_makers(&session->settings);
    if (session->doubted & SQL_STATE_LISTEN)
        take_channels(session, result, row);
}

static void keep_doubts(struct session *session)
{
    TABLE_EACH(struct setting, setting, &session->settings.committed)
    {
        if (setting->form == SETTING_UNKNOWN)
            session->held |= SQL_STATE_SETTING;
        setting->doubted = false;
    }
    if (session->doubted & SQL_STATE_LISTEN)
        session->held |= SQL_STATE_SETTING; /* the channels to resume are not known either */
}

void readback_take(struct session *session, const PGresult *result)
{
    bool is_cancelled = result_is_cancellation(session->pq, result);
    if (is_cancelled && ++session->cancelled_readbacks < MOST_CANCELS)
        return;
    session->cancelled_readbacks = 0;
    if (session->routines.asked) {
        routine_lookup_take(session, result);
        return;
    }
    if (result_has_row(session->pq, result))
        take_answers(session, result);
    else
        keep_doubts(session);
    session->doubted = 0;
    session->settings.doubted = false;
}

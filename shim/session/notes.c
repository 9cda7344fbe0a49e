#include "session/notes.h"

#include <string.h>

void session_hold(struct session *session, unsigned states)
{
    session->held |= states;
}

void session_note_dialect(struct session *session, const struct dialect *dialect)
{
    session->is_lexing_in_flux = false;
    session->dialect = dialect;
    if (!dialect)
        session_give_up(session, REASON_OUT_OF_MEMORY);
}

void session_doubt_lexing(struct session *session)
{
    session->is_lexing_in_flux = true;
}

void session_note_misread(struct session *session)
{
    session_hold(session, SQL_STATE_SETTING);
    session->journal.may_write |= session->transaction.in_block;
}

void session_note_default_path(struct session *session, const char *path)
{
    session->may_search_temp |= path && strcasestr(path, "pg_temp");
}

void session_note_function_call(struct session *session)
{
    session->used = session->transaction.worked = true;
    prepared_displace_unnamed(&session->prepared);
    if (session->transaction.in_block)
        journal_obstruct(&session->journal, REASON_REPLAY_LARGE_OBJECT);
}

/* Until its transaction ends, nothing has looked at whether it takes a lock. */
void session_note_call(struct session *session, struct routine *routine)
{
    if (!routine->is_built_in)
        session_need_memory(session, footprint_add(&session->names.footprint, SQL_MENTION_FIELD,
                                                   routine->entry.key, routine->encoding));
    session_need_memory(session, routines_call(&session->routines, routine));
}

void session_abort_transaction(struct session *session)
{
    session->transaction.aborted = true;
}

void session_commit_in_doubt(struct session *session)
{
    settings_doubt_changes(&session->settings);
    session_end_transaction(session, true, false);
}

void session_doubt_modes(struct session *session)
{
    session->transaction.opener_stale = true;
}

void session_empty_transaction(struct session *session)
{
    bool had_savepoints =
        session->transaction.lacks_savepoints || settings_has_savepoint(&session->settings);
    session_lose_transaction(session, true);
    session->transaction.lost = false;
    session->transaction.lacks_savepoints = had_savepoints;
}

void session_note_reset(struct session *session)
{
    routines_clear(&session->routines, STATE_OF_SESSION);
    session->used = false;
}

/* Whether a server has all that a session was told of. */
#pragma once

#include "base/buffer.h"
#include "query/history.h"

enum history_verdict {
    HISTORY_INTACT,
    HISTORY_INTACT_IF_FLUSHED,  /* after a possible crash; all that we saw waited for its flush */
    HISTORY_ASK_ABOUT_TRIGGERS, /* it may lack only a write that met no row */
    HISTORY_BEHIND,             /* a standby that may yet catch up */
    HISTORY_LOST,
    HISTORY_OTHER_SERVER, /* nothing shows that it descends from the one that the session wrote on
                           */
};

/* How found relates to the last primary that the session was on. */
enum comeback history_comeback(const struct history *history, const struct server_state *found);

/* durability is what found gives a new session. */
enum history_verdict history_judge(const struct history *history, const struct server_state *found,
                                   enum durability durability);

/* Its one value is true if the database has a trigger or a rule that could write for a statement
 * that reports no rows. */
void history_ask_about_triggers(struct buffer *sql);

/* The time by history_now up to which found has all that the session committed, or 0. */
int64_t history_intact_until(const struct history *history, const struct server_state *found);

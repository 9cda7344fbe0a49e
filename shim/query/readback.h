/* Asks the server what the routines that were called do, and what their text and that of the
 * statements did not settle. */
#pragma once

#include "session/session.h"

/* It must be asked outside any transaction, where SET LOCAL hides nothing. */
static inline bool readback_is_due(const struct session *session)
{
    return (session->doubted || session->settings.doubted || session->routines.queue.length) &&
           !session->given_up;
}

void readback_ask(struct session *session, struct buffer *sql);

/* After an error the doubts stay as obstacles. Only a cancelled question is asked again, twice
 * at most. One answer may make another question due. */
void readback_take(struct session *session, const PGresult *result);

/* Asks the server for what the text of the statements did not settle. */
#pragma once

#include "session/session.h"

/* It must be asked outside any transaction, where SET LOCAL hides nothing. */
static inline bool readback_is_due(const struct session *session)
{
    return (session->doubted || session->settings.doubted) && !session->given_up;
}

void readback_ask(const struct session *session, struct buffer *sql);

/* After an error the doubts stay as obstacles. Only a cancelled question is asked again. */
void readback_take(struct session *session, const PGresult *result);

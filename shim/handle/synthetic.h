/* Results and notices of pgheal's making. libpq makes those only from what it reads, so it is
 * handed the messages over a loopback connection that lasts for the call. */
#pragma once

#include "base/buffer.h"
#include "libpq/copy.h"

void synthetic_add_message(struct buffer *messages, char type, const void *body, size_t size);

/* The tag is left out if that fails. */
PGresult *synthetic_success(const struct libpq *pq, const char *tag);

/* NULL if that fails. */
PGresult *synthetic_fatal(const struct libpq *pq, const char *sqlstate, const char *text);

/* Has libpq pass these NoticeResponse messages to the hooks that set_hooks installs. */
void synthetic_notices(const struct libpq *pq, const struct buffer *messages,
                       void (*set_hooks)(void *context, PGconn *conn), void *context);

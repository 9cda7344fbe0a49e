#include "query/patience.h"

enum {
    LEAST_PATIENCE = 250 /* ms */
};

bool patience_switch(struct patience *patience, bool is_bounded, int64_t limit, struct buffer *sql)
{
    int64_t old = patience->lock_timeout;
    if (patience->is_bounded == is_bounded)
        return false;
    patience->is_bounded = is_bounded;
    if (!is_bounded && !old)
        return false;
    /* An odd number is shown in the unit that it was given in. */
    patience->lock_timeout = is_bounded ? (limit > LEAST_PATIENCE ? limit : LEAST_PATIENCE) | 1 : 0;
    buffer_format(sql,
                  "SELECT pg_catalog.set_config('lock_timeout', '%d', true) WHERE "
                  "pg_catalog.texteq(pg_catalog.current_setting('lock_timeout'), '%d%s')",
                  (int)patience->lock_timeout, (int)old, old ? "ms" : "");
    return true;
}

void patience_take(struct patience *patience, bool has_row)
{
    if (!has_row)
        patience->lock_timeout = 0;
}

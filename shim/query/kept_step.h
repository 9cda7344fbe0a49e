/* What a replay is to do next about the entry in hand. */
#pragma once

enum kept_step {
    KEPT_ASK, /* the pending question comes first */
    KEPT_RUN,
    KEPT_SKIP,
    KEPT_START_OVER, /* earlier statements must be run again, with the transaction's first time */
    KEPT_REFUSE,
};

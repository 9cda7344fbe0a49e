/* Opens cursors again. The rows to come are from a new snapshot, which is as good as the first if
 * all that the program has seen is the same in it, and it holds no later write of the process. */
#pragma once

#include "query/read_proof.h"

enum reopening_stage {
    REOPENING_PROOF,
    REOPENING_DECLARATION,
    REOPENING_COMMIT,
    REOPENING_FETCHES,
};

struct reopening {
    struct session *session;
    const struct held_cursor *cursor; /* NULL once all are open */
    enum reopening_stage stage;
    struct read_proof proof;
    size_t command; /* the one in hand, and how far it has got */
    size_t times;
    uint64_t digest;
    enum reason reason;
};

void reopening_start(struct reopening *reopening, struct session *session, PGconn *conn);

/* Either writes a query of pgheal's own and returns NULL, or returns a command of the program's.
 * With neither it is over, or has a reason. The answers in REOPENING_PROOF go to the proof. */
const struct cursor_command *reopening_next(struct reopening *reopening, PGconn *conn,
                                            struct buffer *sql);
void reopening_take_digest(struct reopening *reopening, uint64_t digest);
void reopening_free(struct reopening *reopening);

/* After a replay: why the transaction's own cursors cannot go on, if any is open. */
enum reason reopening_judge_transaction(const struct session *session, PGconn *conn);

/* One pass over the hosts, which connects, verifies and restores a replacement without blocking. */
#pragma once

#include "heal/link.h"
#include "query/restore.h"
#include "reconnect/hosts.h"

/* In the order in which a candidate goes through them. The catalog is read before the session's
 * role and settings can get in the way. */
enum stage {
    STAGE_CONNECT,
    STAGE_VERIFY,
    STAGE_DISMISS,
    STAGE_OUTCOME,
    STAGE_JOURNAL,
    STAGE_ROUTINES,
    STAGE_PROOF,
    STAGE_RESTORE,
    STAGE_READY,
};

/* What the replacement is wanted for. */
struct quest {
    enum stage goal; /* the first that need not be passed */
    bool resets;
    bool replays;
    bool proves_statement;
    bool proves_journal;
    bool accepts_standby;
    const struct probe *probe; /* of a commit whose outcome is wanted */
};

enum dial_status {
    DIAL_READING,
    DIAL_WRITING,
    DIAL_PAUSED, /* poll again in a moment */
    DIAL_DONE,
    DIAL_FAILED,
};

struct dial {
    struct link *link;
    struct quest quest;
    PQconninfoOption *options;
    struct hosts hosts;
    unsigned forks; /* link_forks in the process that dials */

    /* The pass. */
    unsigned first_host;
    bool is_second_round; /* it settles for the other kind of server */
    bool saw_standby;
    bool may_recover;     /* some host failed in a way that can pass */
    enum reason reason;   /* the most telling failure */
    enum reason refusal;  /* one that no other host or pass would mend */
    struct buffer errors; /* libpq's messages */
    unsigned attempts;

    /* The candidate. */
    PGconn *conn;
    enum stage stage;
    unsigned queries; /* in this stage */
    bool is_asking;
    bool is_paused;
    PGresult *answer;
    int64_t started_at;
    int64_t connect_time;
    struct identity identity;
    enum outcome outcome;
    struct catalog_lookup inquiry;
    struct script script;
    bool restores_roles_first;
};

/* False without memory. It must be freed either way. */
bool dial_init(struct dial *dial, struct link *link);

void dial_start_pass(struct dial *dial, unsigned first_host);
enum dial_status dial_poll(struct dial *dial);

/* Closes the candidate. A lasting reason takes its address out of later passes. */
void dial_reject(struct dial *dial, enum reason reason, bool is_lasting);

/* Closes the candidate and ends the search. */
void dial_refuse(struct dial *dial, enum reason reason);

enum reason dial_failure(const struct dial *dial);
bool dial_needs_primary(const struct dial *dial);

/* Hands the candidate to the link. */
void dial_adopt(struct dial *dial);

/* Frees the dial itself too, which is on the heap. Ignores NULL. */
void dial_free(struct dial *dial);

/* stages.c: the first sends the stage's next query, or returns false if it has none. */
bool stage_ask(struct dial *dial);
void stage_take(struct dial *dial, const PGresult *answer);

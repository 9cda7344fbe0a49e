/* What the server holds for one connection, as far as the program's statements tell. */
#pragma once

#include "session/held_cursors.h"
#include "session/journal.h"
#include "session/reported.h"

enum transaction_state {
    TRANSACTION_NONE,
    TRANSACTION_EMPTY, /* a block in which nothing has run yet */
    TRANSACTION_WORKED,
    TRANSACTION_LOST, /* gone from the server, and not yet ended by the program */
};

/* Whether the transaction has its first snapshot, after which its characteristics are fixed. */
enum snapshot {
    SNAPSHOT_NONE,
    SNAPSHOT_POSSIBLE, /* by preparing or deallocating, which a heal does not repeat */
    SNAPSHOT_IN_DOUBT, /* this backend may not have parsed and read what the lost one had */
    SNAPSHOT_TAKEN,
};

struct transaction {
    enum snapshot snapshot;
    bool in_block;
    bool worked; /* also in the implicit transaction of a string or pipeline */
    bool aborted;
    bool lost;
    bool lacks_savepoints; /* a heal dropped them, for a ROLLBACK that may yet fail */
    bool is_implicit;      /* no BEGIN was seen, as when a pipeline is left without a sync */
    bool is_chained;       /* it has the modes of the one before */
    bool has_invalidated;  /* plans, by a change that its end may undo */
    bool opener_stale;     /* the opener may not give its characteristics again */
    struct buffer opener;  /* its BEGIN and SET TRANSACTION */
};

struct session {
    const struct libpq *pq;
    struct transaction transaction;
    struct settings settings;
    struct prepared_set prepared;
    struct routines routines;
    struct names names;
    struct journal journal;
    struct last_draw last_draw;
    struct held_cursors cursors; /* SQL_STATE_CURSOR stands for any others */
    struct table dialects;
    const struct dialect *dialect; /* outside any transaction, when last looked at */
    struct reported reported;      /* the same, unless a setting has changed since */
    char default_application[APPLICATION_NAME_SIZE]; /* as told while the program had set none */
    struct buffer channels; /* each name in the server's encoding, terminated */
    unsigned held;          /* enum sql_state that it holds, or may */
    unsigned doubted;       /* enum sql_state to ask the server about */
    unsigned acquired;      /* the same two, for the open transaction */
    unsigned released;
    unsigned cancelled_readbacks;   /* in a row */
    unsigned stretches;             /* counts the plans, and the transactions within each */
    bool used;                      /* a statement has run */
    const char *own_names_encoding; /* see planner_note_own_name */
    bool may_have_currval;          /* a heal adds the draws that only the catalog shows */
    bool may_search_temp;
    bool has_had_unseen_path; /* so the server is asked where a new object went */
    bool has_created;         /* before it was known to have had one */
    bool is_lexing_in_flux;   /* the end of the transaction may change how SQL is read */
    enum reason given_up;
};

void session_init(struct session *session, const struct libpq *pq);

/* Tracking is incomplete from here on, so nothing is healed until the program resets. */
void session_give_up(struct session *session, enum reason reason);
void session_need_memory(struct session *session, bool had_memory);

/* Takes in that the first completed statements of a plan ran, and perhaps that the next failed. */
void session_apply(struct session *session, const struct plan *plan, unsigned completed,
                   bool failed);

/* The same for a plain read or write of a kind that it has taken in before, names and all. */
static inline void session_apply_repeat(struct session *session)
{
    if (session->transaction.in_block) {
        session->transaction.worked = true;
        session->transaction.snapshot = SNAPSHOT_TAKEN;
    }
}

void session_end_transaction(struct session *session, bool committed, bool chains);

/* The server is ready for a query: whatever ran outside a block has committed, unless it failed. */
void session_settle(struct session *session, PGTransactionStatusType status);

/* The one statement of this transaction has declared a cursor that is now among the cursors. */
void session_account_for_cursor(struct session *session);

/* The cursors can no longer be opened again. With may_be_closed, the server is asked about them. */
void session_lose_track_of_cursors(struct session *session, bool may_be_closed);

/* Accounts for the calls whose routines have a profile by now. */
void session_settle_calls(struct session *session);

/* The program has called a function through PQfn. */
void session_call_by_oid(struct session *session, Oid function);

/* The session is known to hold nothing of these kinds that its record does not show. */
void session_clear_suspicions(struct session *session, unsigned states);

/* Takes in the reported parameters, outside any transaction. */
void session_note_reported(struct session *session, PGconn *conn);

/* Whether standard_conforming_strings has been off. */
bool session_had_backslash_escapes(const struct session *session);

/* What the status must be, given all that was applied. */
PGTransactionStatusType session_status(const struct session *session);

/* The next backend has none of the prepared statements. */
void session_change_backend(struct session *session);

/* The transaction is gone. With lost, the program still believes in one. */
void session_lose_transaction(struct session *session, bool lost);

enum transaction_state session_transaction(const struct session *session);

/* What keeps a new backend from being given this session, as far as it is known without one. */
enum reason session_obstacle(const struct session *session, bool replaying, bool resume_listen);
enum reason session_state_reason(unsigned states);

/* PQreset: all goes but the committed settings, and the doubts about them. */
void session_forget_backend(struct session *session);

void session_free(struct session *session);

/* All that pgheal knows about one connection of the program's. Only engine/ looks inside. */
#pragma once

#include "base/registry.h"
#include "engine/batch.h"
#include "engine/decision.h"
#include "handle/cancel.h"
#include "handle/client.h"
#include "handle/descriptor.h"
#include "handle/forks.h"
#include "handle/keepalive.h"
#include "handle/timed_socket.h"
#include "monitor/monitor.h"
#include "query/last_draw.h"

#include <pthread.h>

enum {
    MOMENT = 10 /* microseconds */
};

enum link_state {
    LINK_PASSIVE,    /* only its libpq is remembered */
    LINK_CONNECTING, /* it has never been up */
    LINK_UP,
    LINK_LOST, /* and the program has not been told */
    LINK_DOWN, /* told */
    LINK_RESETTING,
};

/* How far the program's present call lets the engine go. */
enum pace {
    PACE_SEND,    /* read nothing */
    PACE_FLUSH,   /* read only so that what is held back can leave; the program then waits */
    PACE_UNSENT,  /* the same at any price, since the request could not be kept */
    PACE_CONSUME, /* the same, and the program then asks for results */
    PACE_INPUT,   /* go as far as the input allows */
    PACE_COPY,    /* wait, but not past the start of a COPY */
    PACE_WAIT,
};

enum loss_stage {
    LOSS_UNANNOUNCED,
    LOSS_ANNOUNCED, /* the server has said that it is hanging up */
    LOSS_REPORTED,  /* the results now tell of it */
};

/* The server's last words. */
enum farewell {
    FAREWELL_UNKNOWN,
    FAREWELL_TERMINATED, /* a shutdown, or pg_terminate_backend */
    FAREWELL_TIMEOUT,    /* of the transaction */
};

/* What the program would have got, kept in case the heal fails. */
struct loss {
    enum loss_stage stage;
    enum farewell farewell;
    PGresult *errors[2];
    struct buffer message;
    bool is_worded;       /* the message is there, though the loss is yet to be collected */
    bool follows_answers; /* all that came before the farewell has been parsed */
    bool is_deliberate;   /* the program's own doing */
    bool is_closing;      /* a finish or a reset is under way that may not wait for an outage */
    bool is_unread;       /* PQconsumeInput has left the end of file for later */
    bool awaits_read;     /* it is to show in PQconsumeInput, as a real one would */
    bool is_old;          /* the program was told of it before this batch */
    bool is_seen;         /* the program has fetched one of the errors */
};

enum recovery_phase {
    RECOVERY_NONE,
    RECOVERY_OUTCOME, /* finding out whether a commit took effect */
    RECOVERY_SESSION, /* finding a backend for the session */
    RECOVERY_MOVE,    /* the same by choice, while the old one still works */
};

struct recovery {
    _Atomic(enum recovery_phase) phase;
    struct search *search; /* also of a reset */
    struct decision decision;
    enum heal_moment moment;
    enum rerun rerun;
    /* The transaction has committed, but PQparameterStatus may go on to tell its local values. So
     * the program hears of that commit only with a replacement. */
    bool has_stale_parameters;
    int socket; /* for the program to wait on, in a polled reset */
    bool owns_socket;
    struct timed_socket timed_socket;
    int64_t charged_at; /* the time before this is in the batch's count */
};

enum pipeline_mode {
    PIPELINE_OFF,
    PIPELINE_ON,
    PIPELINE_BROKEN, /* a loss took part of it, so the rest must not run */
};

/* What has been sent since the last Sync. */
enum open_batch {
    OPEN_NOTHING,
    OPEN_READS,
    OPEN_WRITES,
    OPEN_OTHER, /* something that may begin or end a transaction */
};

struct pipeline {
    enum pipeline_mode mode;
    enum open_batch open;
    bool is_aborted;               /* as far as the session has recorded */
    bool defines_unnamed;          /* the open batch does, behind any query of pgheal's */
    bool seems_aborted;            /* as far as the program has fetched */
    unsigned parsing;              /* enum parsing_risk of the batch being recorded */
    PGresult *own_error;           /* of a command of pgheal's, owed to the program's next */
    const struct command *planned; /* the request being answered, once plan is its */
    struct plan plan;
    /* Among the requests that failed with a loss, since the program entered this mode. */
    bool has_lost_definition;
    bool has_lost_begin; /* a prepare of one */
};

/* Whose unnamed statement the server has. */
enum unnamed {
    UNNAMED_PROGRAMS,
    UNNAMED_DROPPED,
    UNNAMED_OURS, /* perhaps */
};

struct connection {
    const struct libpq *pq;
    const struct policy *policy;
    PGconn *handle; /* the first PGconn, which the program holds for life */
    _Atomic(PGconn *) live;
    _Atomic(enum link_state) state;
    unsigned forks;      /* that lay behind the process that opened the live connection */
    unsigned seen_forks; /* the same, of the last process to use it */
    enum pace pace;
    enum unnamed unnamed;
    unsigned recorded_kinds; /* of plain work that the session took in last, with nothing else */
    unsigned patience_kinds; /* of the plain work that it was last chosen for, or 0 */
    bool drops_notices;
    bool was_polled;       /* the program last asked for the socket during a connect or a reset */
    bool is_putting;       /* the present call gives data to a COPY */
    bool has_unflushed;    /* output that the program does not know of */
    bool program_flushes;  /* PQflush has told it that libpq holds output */
    bool owes_end_of_rows; /* PQgetCopyData has yet to give -1 */
    bool has_row_mode;     /* left in libpq by the last statement */
    bool owes_replay;      /* this backend lacks the open transaction, or a held cursor */
    bool is_dialect_stale; /* the session's may have changed */
    bool lost_currval;
    bool left_locks; /* the lost backend may still hold those of its transaction */
    bool failed_to_restore;
    bool wants_primary;   /* a standby has refused a write, and no pass has been made since */
    bool stays_inherited; /* a forked child has chosen to use its parent's link */
    enum reason last_refusal;
    int64_t transaction_sent_at; /* by clock_roughly_now */
    int64_t ready_at;            /* by history_now: when the last batch ended */
    int64_t commit_sent_at;      /* by history_now: the last bytes that could commit */
    int64_t standby_until;     /* on a standby for want of a primary: when to look again; else 0 */
    char *message;             /* answers PQerrorMessage */
    uint64_t replaced_message; /* a hash of libpq's; once that changes, libpq's counts again */
    struct canceller *canceller;
    struct lock_holder *lock_holder;

    struct queue queue;
    struct results results;
    struct batch batch;
    struct pipeline pipeline;
    struct backend backend;
    struct session session;
    struct client client;
    struct descriptor descriptor;
    struct keepalive keepalive;
    struct link_use use;
    struct loss loss;
    struct recovery recovery;
    struct monitored monitored;

    PGconn *retired; /* freed one heal late, since a cancelling thread may still be reading it */
    pthread_mutex_t texts_lock;
    struct table texts;
};

extern struct registry connections;

void connection_set_state(struct connection *connection, enum link_state state);

/* Starts to use the live PGconn. options may be NULL. */
void connection_take_up(struct connection *connection, const PQconninfoOption *options);

/* Makes a verified and restored backend the live one, and takes ownership of it. */
void connection_adopt(struct connection *connection, struct backend backend);

/* Before the session is trusted: a forked child may have changed it, over the same link. */
void connection_allow_for_children(struct connection *connection);

/* Makes libpq's descriptor give end of file. A link that the parent of a forked child may still be
 * using is left alone. */
void connection_cut(struct connection *connection);

/* Closes the live connection, so that libpq takes it for lost. */
void connection_sever(struct connection *connection);

/* Tells a server that is idle that the client is leaving, and then severs. */
void connection_hang_up(struct connection *connection);

bool connection_is_readable(const struct connection *connection);

/* The same, unless the server was ready only microseconds before now. A loss is less likely to come
 * within those than while a statement runs, so looking for one is not worth a system call. */
static inline bool connection_has_news(const struct connection *connection, int64_t now)
{
    return now - connection->ready_at >= MOMENT && connection_is_readable(connection);
}

/* Whether the other end has closed the link, which libpq may not know yet. */
bool connection_has_ended(const struct connection *connection);

/* Whether the live connection was opened before a fork of which this process is the child. */
static inline bool connection_is_inherited(const struct connection *connection)
{
    return connection->forks != process_forks;
}

/* Whether the program has a request to finish or a result to fetch. */
static inline bool connection_is_busy(const struct connection *connection)
{
    return !queue_is_empty(&connection->queue) || connection->results.count ||
           connection->batch.run.phase;
}

/* If so, the batch's next request either finds the program's unnamed statement, or is skipped. */
static inline bool connection_batch_defines_unnamed(const struct connection *connection)
{
    return connection->pipeline.open && connection->pipeline.defines_unnamed;
}

/* For the request whose plan the batch holds. */
static inline struct planned_request connection_planned(struct connection *connection,
                                                        const struct command *command)
{
    return (struct planned_request){&connection->session, connection->live, command->request,
                                    &connection->batch.plan};
}

bool connection_is_cancelled(const struct connection *connection);

/* What the server said last. */
static inline PGTransactionStatusType connection_status(const struct connection *connection)
{
    return connection->pq->PQtransactionStatus(connection->live);
}

void connection_set_patience(struct connection *connection, enum patience patience);

void connection_set_message(struct connection *connection, const char *message);
void connection_clear_message(struct connection *connection);

/* The one queue. A request of the program's waits, is sent, is answered, and is then entered in the
 * session. pgheal's own commands join it when they are sent. */
#pragma once

#include "reconnect/needs.h"

struct step;

enum command_kind {
    COMMAND_STATEMENT,
    COMMAND_SYNC,
    COMMAND_FUNCTION_CALL, /* libpq is about to talk to the server by itself */
    COMMAND_OWN,
};

/* How far a request got, by its results. */
struct progress {
    unsigned results;
    unsigned completed; /* statements */
    bool failed;
    bool skipped; /* by the server, after an error earlier in its batch */
};

struct command {
    struct command *next;
    const struct step *step;       /* takes the answer to one of pgheal's own */
    const struct request *request; /* NULL if it was not kept */
    struct request *copy;
    struct request *lock;      /* of PGHEAL_SERIALIZE, taken just before it */
    struct prepared *prepared; /* what pgheal's own prepares or describes */
    PGresult *answer; /* its first error, or else its last result; owned only by pgheal's */
    struct observation *observation; /* for the journal */
    struct progress progress;
    int row_mode;
    enum command_kind kind : 4;
    enum request_kind request_kind : 4;
    enum rerun rerun : 4;
    bool ends_batch : 1;
    bool trails : 1;  /* pgheal's own, behind the request that it is for */
    bool flushes : 1; /* the program wants it sent, or answered, at once */
    bool may_return_rows : 1;
    bool may_write : 1;
    bool may_prepare : 1;
    bool runs_prepared : 1;
    bool has_control : 1;         /* it may begin or end a transaction, or mind being in one */
    bool is_rejected : 1;         /* libpq would not send it */
    bool follows_own_execute : 1; /* so the server does not take it for the first of its batch */
    bool loses_unnamed : 1;       /* a query of pgheal's followed it */
};

struct command_list {
    struct command *first;
    struct command *last;
};

struct queue {
    struct command_list waiting;
    struct command_list sent;
    struct command_list answered;
    struct command *spare;
    unsigned spare_count;
    struct command *newest_sent; /* of the program's statements that are not yet in the session */
    unsigned syncs;              /* the program's, waiting or sent */
    unsigned sent_syncs;
    size_t sent_size;       /* of a pipeline's requests, since all were last answered */
    unsigned sent_prepares; /* not yet in the session */
    unsigned sent_unnamed;  /* the same, of those that prepare the unnamed statement and run it */
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares item */
#define COMMAND_EACH(item, list) for (struct command *item = (list)->first; item; item = item->next)

static inline void command_append(struct command_list *list, struct command *command)
{
    command->next = NULL;
    *(list->first ? &list->last->next : &list->first) = command;
    list->last = command;
}

static inline struct command *command_take_first(struct command_list *list)
{
    struct command *command = list->first;
    if (command)
        list->first = command->next;
    return command;
}

static inline bool queue_is_empty(const struct queue *queue)
{
    return !queue->waiting.first && !queue->sent.first && !queue->answered.first;
}

void command_free_observation(struct observation *observation);

/* The oldest of the program's commands that await an answer, or NULL. */
static inline struct command *queue_next_to_answer(const struct queue *queue)
{
    struct command *command = queue->sent.first;
    while (command && command->kind == COMMAND_OWN)
        command = command->next;
    return command;
}

/* Sets aside all the commands that a statement outside a pipeline can need. */
bool queue_reserve(struct queue *queue);

/* NULL without memory. */
struct command *queue_new_command(struct queue *queue, enum command_kind kind);

/* For one that is in no list. */
void queue_discard(struct queue *queue, const struct libpq *pq, struct command *command);

/* Drops pgheal's own commands, and makes all of the program's wait again. */
void queue_rewind(struct queue *queue, const struct libpq *pq);

/* Takes the oldest of the program's commands that await an answer for answered, and drops pgheal's
 * own. Returns the last that is answered. */
struct command *queue_answer_first(struct queue *queue, const struct libpq *pq);

void queue_clear(struct queue *queue, const struct libpq *pq);
void queue_free(struct queue *queue, const struct libpq *pq);

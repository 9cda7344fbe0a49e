/* Lets code that does no I/O ask the server as it goes. A question with no answer yet is put aside
 * for the caller to send, and the code is run again once the answer is here. */
#pragma once

#include "session/source.h"

enum answer_life {
    ANSWER_FOR_STATEMENT, /* until the replay moves on to its next one */
    ANSWER_FOR_SCHEMA,    /* until a statement may have changed what names mean */
    ANSWER_LIVES,
};

struct answer {
    struct entry entry; /* the key is the question */
    int rows;
    int columns;
    const char **cells; /* null is empty */
};

struct questions {
    struct session *session;
    PGconn *conn;
    struct table answers[ANSWER_LIVES];
    struct request *pending; /* to be sent; its SQL is the key of awaited */
    struct answer *awaited;
    bool is_out_of_memory;
};

/* NULL if it has yet to be sent. Frees the SQL. parameters may be NULL. */
const struct answer *questions_ask(struct questions *questions, enum answer_life life,
                                   struct buffer *sql, const struct source *parameters);
const struct answer *questions_ask_text(struct questions *questions, enum answer_life life,
                                        const char *sql);

/* The same for a SELECT whose names are all in pg_catalog, whatever the session's search path. */
const struct answer *questions_ask_catalog(struct questions *questions, enum answer_life life,
                                           struct buffer *select);

/* Takes the rows of the pending question, if it has any. */
void questions_take(struct questions *questions, const PGresult *result);
void questions_finish(struct questions *questions);

void questions_forget(struct questions *questions, enum answer_life life);
void questions_free(struct questions *questions);

/* Empty beyond the last row. */
const char *answer_text(const struct answer *answer, int row, int column);
int64_t answer_number(const struct answer *answer, int row, int column);

static inline bool answer_is_true(const struct answer *answer, int row, int column)
{
    return *answer_text(answer, row, column) == 't';
}

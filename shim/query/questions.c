#include "query/questions.h"

#include <stdlib.h>
#include <string.h>

const struct answer *questions_ask(struct questions *questions, enum answer_life life,
                                   struct buffer *sql, const struct source *parameters)
{
    struct table *answers = &questions->answers[life];
    const struct answer *answer = sql->failed ? NULL : table_find(answers, sql->data);
    if (!answer && !sql->failed) {
        struct request query = {REQUEST_QUERY, .sql = sql->data};
        questions->awaited = table_obtain(answers, sql->data, sizeof *answer);
        questions->pending =
            parameters ? source_with_text(parameters, sql->data) : request_copy(&query);
    }
    questions->is_out_of_memory |= !answer && !(questions->awaited && questions->pending);
    if (questions->pending)
        questions->pending->result_format = 0;
    buffer_free(sql);
    return answer;
}

const struct answer *questions_ask_text(struct questions *questions, enum answer_life life,
                                        const char *sql)
{
    struct buffer text = {0};
    buffer_add(&text, sql);
    return questions_ask(questions, life, &text, NULL);
}

const struct answer *questions_ask_catalog(struct questions *questions, enum answer_life life,
                                           struct buffer *select)
{
    bool in_block = questions->session->pq->PQtransactionStatus(questions->conn) != PQTRANS_IDLE;
    struct buffer sql = {.failed = select->failed};
    buffer_format(&sql, "%sSET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off; %s%s",
                  in_block ? "SAVEPOINT pgheal; " : "", buffer_text(select),
                  in_block ? "; ROLLBACK TO pgheal; RELEASE pgheal" : "");
    buffer_free(select);
    return questions_ask(questions, life, &sql, NULL);
}

void questions_take(struct questions *questions, const PGresult *result)
{
    const struct libpq *pq = questions->session->pq;
    struct answer *answer = questions->awaited;
    int rows = pq->PQntuples(result), columns = pq->PQnfields(result);
    size_t count = (size_t)rows * (size_t)columns, size = count * sizeof(char *);
    if (!count || answer->cells)
        return;
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            size += (size_t)pq->PQgetlength(result, row, column) + 1;
    const char **cell = answer->cells = malloc(size);
    if (!cell) {
        questions->is_out_of_memory = true;
        return;
    }
    answer->rows = rows;
    answer->columns = columns;
    char *room = (char *)(cell + count);
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            *cell++ = room;
            room = stpcpy(room, pq->PQgetvalue(result, row, column)) + 1;
        }
    }
}

void questions_finish(struct questions *questions)
{
    free(questions->pending);
    questions->pending = NULL;
    questions->awaited = NULL;
}

static void free_answer(void *answer)
{
    free(((struct answer *)answer)->cells);
    free(answer);
}

void questions_forget(struct questions *questions, enum answer_life life)
{
    table_clear(&questions->answers[life], free_answer);
}

void questions_free(struct questions *questions)
{
    questions_finish(questions);
    for (enum answer_life life = 0; life < ANSWER_LIVES; life++)
        questions_forget(questions, life);
}

const char *answer_text(const struct answer *answer, int row, int column)
{
    return row < answer->rows && column < answer->columns
               ? answer->cells[(size_t)row * (size_t)answer->columns + (size_t)column]
               : "";
}

int64_t answer_number(const struct answer *answer, int row, int column)
{
    return strtoll(answer_text(answer, row, column), NULL, 10);
}

#include "engine/text.h"

#include "query/guards.h"
#include "query/probe.h"
#include "query/serialize.h"

#include <string.h>

struct composer {
    struct batch *batch;
    const char *copied_to;
    unsigned results;
};

static void copy_up_to(struct composer *composer, const char *place)
{
    buffer_append(&composer->batch->text, composer->copied_to,
                  (size_t)(place - composer->copied_to));
    composer->copied_to = place;
}

static void hide(struct composer *composer, unsigned count)
{
    for (; count; count--, composer->results++)
        buffer_append(&composer->batch->hidden, &composer->results, sizeof composer->results);
}

static void insert(struct composer *composer, const char *place, const char *sql, unsigned count)
{
    copy_up_to(composer, place);
    buffer_add(&composer->batch->text, sql);
    hide(composer, count);
}

bool text_guards_reads(const struct connection *connection)
{
    const struct outline *outline = &connection->batch.plan.outline;
    return text_needs_read_only(&connection->batch) && outline->statements > 1 &&
           outline_leaves_block(outline, connection->session.transaction.in_block);
}

static void wrap_statements(struct connection *connection, struct composer *composer)
{
    struct sql_lexer lexer = dialect_lexer(connection->pq, connection->live, composer->copied_to);
    struct sql_statement statement;
    struct buffer lock = {0};
    while (sql_next_statement(&lexer, &(struct sql_visitor){0}, &statement)) {
        const char *end = statement.start + statement.length;
        bool is_guarded = text_guards_reads(connection) &&
                          (statement.kind == SQL_READ || statement.kind == SQL_EXECUTE);
        if (connection->policy->serialize &&
            serialize_add_lock(&(struct serializer){connection->policy->serialize,
                                                    &connection->session, connection->live},
                               (struct sql_lexer){statement.start, end, lexer.dialect}, &lock)) {
            buffer_add(&lock, ";");
            connection->batch.text.failed |= lock.failed;
            insert(composer, statement.start, buffer_text(&lock), 1);
            buffer_clear(&lock);
        }
        if (is_guarded)
            insert(composer, statement.start, READ_ONLY_SAVEPOINT ";", 2);
        composer->results++;
        if (is_guarded)
            insert(composer, end, ";" READ_ONLY_RELEASE, 1);
    }
    buffer_free(&lock);
}

static void insert_probe(const struct connection *connection, struct composer *composer,
                         const char *place)
{
    if (connection->batch.run.is_bounded)
        insert(composer, place, COMMIT_BOUND ";", 1);
    insert(composer, place, probe_query(&connection->backend.identity), 1);
}

static void compose_query(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    const struct outline *outline = &batch->plan.outline;
    const char *sql = batch->statement->request->sql, *end = sql + batch->size - 1;
    struct composer composer = {batch, .copied_to = sql};
    if (text_guards_reads(connection) || (connection->policy->serialize && outline->statements > 1))
        wrap_statements(connection, &composer);
    else
        composer.results = outline->statements;

    /* The new line ends a comment, and keeps ours out of the line that an error quotes. */
    if (batch->run.hold == HOLD_APPENDED) {
        insert(&composer, end, "\n;BEGIN;", 1);
        insert_probe(connection, &composer, end);
    } else if (batch->run.hold == HOLD_SPLIT) {
        composer.results--;
        insert(&composer, sql + outline->last_offset, "\n", 0);
        insert_probe(connection, &composer, sql + outline->last_offset);
        buffer_append(&batch->text, "", 1);
    }
    if (composer.copied_to != sql || batch->text.length)
        copy_up_to(&composer, end);
}

bool text_compose(struct connection *connection)
{
    struct batch *batch = &connection->batch;
    if (batch->statement->request_kind != REQUEST_QUERY ||
        (!batch->run.hold && batch->statement->rerun != RERUN_READ &&
         !connection->policy->serialize))
        return true;
    compose_query(connection);
    if (!batch->text.failed && !batch->hidden.failed)
        return true;
    session_give_up(&connection->session, REASON_OUT_OF_MEMORY);
    buffer_free(&batch->text);
    buffer_free(&batch->hidden);
    batch->run.hold = HOLD_NONE;
    batch->run.guard = GUARD_NONE;
    batch->run.commit = COMMIT_UNWATCHED;
    return !text_guards_reads(connection);
}

const char *text_split_commit(const struct batch *batch)
{
    return batch->text.data + strlen(batch->text.data) + 1;
}

#include "heal/text.h"

#include "query/serialize.h"

#include <string.h>

struct composer {
    struct call *call;
    const char *copied_to;
    unsigned results;
};

static void copy_up_to(struct composer *composer, const char *place)
{
    buffer_append(&composer->call->text, composer->copied_to,
                  (size_t)(place - composer->copied_to));
    composer->copied_to = place;
}

static void hide(struct composer *composer, unsigned count)
{
    for (; count; count--, composer->results++)
        buffer_append(&composer->call->hidden, &composer->results, sizeof composer->results);
}

static void insert(struct composer *composer, const char *place, const char *sql, unsigned count)
{
    copy_up_to(composer, place);
    buffer_add(&composer->call->text, sql);
    hide(composer, count);
}

bool text_guards_reads(const struct link *link)
{
    const struct outline *outline = &link->call.plan.outline;
    return text_needs_read_only(&link->call) && outline->statements > 1 &&
           outline_leaves_block(outline, link->session.transaction.in_block);
}

static void wrap_statements(struct link *link, struct composer *composer)
{
    struct sql_lexer lexer = dialect_lexer(link->pq, link->live, composer->copied_to);
    struct sql_statement statement;
    struct buffer lock = {0};
    while (sql_next_statement(&lexer, &(struct sql_visitor){0}, &statement)) {
        const char *end = statement.start + statement.length;
        bool is_guarded = text_guards_reads(link) &&
                          (statement.kind == SQL_READ || statement.kind == SQL_EXECUTE);
        if (link->policy->serialize &&
            serialize_add_lock(
                &(struct serializer){link->policy->serialize, &link->session, link->live},
                (struct sql_lexer){statement.start, end, lexer.dialect}, &lock)) {
            buffer_add(&lock, ";");
            link->call.text.failed |= lock.failed;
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

static void compose_query(struct link *link)
{
    struct call *call = &link->call;
    const struct outline *outline = &call->plan.outline;
    const char *sql = call->request->sql, *end = sql + call->size - 1;
    struct composer composer = {call, .copied_to = sql};
    if (text_guards_reads(link) || (link->policy->serialize && outline->statements > 1))
        wrap_statements(link, &composer);
    else
        composer.results = outline->statements;

    /* The new line ends a comment, and keeps ours out of the line that an error quotes. */
    if (call->attempt.hold == HOLD_APPENDED) {
        insert(&composer, end, "\n;BEGIN;", 1);
        insert(&composer, end, probe_query(&link->identity), 1);
    } else if (call->attempt.hold == HOLD_SPLIT) {
        composer.results--;
        insert(&composer, sql + outline->last_offset, "\n", 0);
        insert(&composer, sql + outline->last_offset, probe_query(&link->identity), 1);
        buffer_append(&call->text, "", 1);
    }
    if (composer.copied_to != sql || call->text.length)
        copy_up_to(&composer, end);
}

bool text_compose(struct link *link)
{
    struct call *call = &link->call;
    enum hold hold = call->attempt.hold;
    if (hold == HOLD_NONE && !call->is_proven && !link->policy->serialize && !call->hidden.length)
        return true;
    buffer_free(&call->text);
    buffer_free(&call->hidden);
    if (call->kind == REQUEST_QUERY) {
        compose_query(link);
    } else if (hold == HOLD_PIPELINED) {
        unsigned ordinals[] = {call->plan.outline.first_kind == SQL_CALL ? 0 : 1, 2};
        buffer_append(&call->hidden, ordinals, sizeof ordinals);
    }
    if (!call->text.failed && !call->hidden.failed)
        return true;
    session_give_up(&link->session, REASON_OUT_OF_MEMORY);
    buffer_free(&call->text);
    buffer_free(&call->hidden);
    call->attempt.hold = HOLD_NONE;
    return !text_guards_reads(link);
}

const char *text_split_commit(const struct call *call)
{
    return call->text.data + strlen(call->text.data) + 1;
}

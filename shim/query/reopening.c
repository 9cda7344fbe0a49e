#include "query/reopening.h"

#include "base/digest.h"
#include "base/writes.h"
#include "session/source.h"
#include "sql/portal.h"

#include <stdlib.h>

static const struct cursor_command *command_at(const struct held_cursor *cursor, size_t index)
{
    return index < BUFFER_COUNT(&cursor->commands, struct cursor_command)
               ? BUFFER_ITEMS(&cursor->commands, struct cursor_command) + index
               : NULL;
}

static void turn_to(struct reopening *reopening, PGconn *conn, const struct entry *entry)
{
    while (entry && !((const struct held_cursor *)entry)->is_committed)
        entry = entry->next;
    reopening->cursor = (const struct held_cursor *)entry;
    reopening->stage = REOPENING_PROOF;
    reopening->command = 0;
    if (!entry)
        return;
    read_proof_start(&reopening->proof, reopening->session);
    read_proof_add(&reopening->proof, conn, command_at(reopening->cursor, 0)->request, NULL);
}

void reopening_start(struct reopening *reopening, struct session *session, PGconn *conn)
{
    *reopening = (struct reopening){.session = session};
    turn_to(reopening, conn, session->cursors.by_name.first);
}

const struct cursor_command *reopening_next(struct reopening *reopening, PGconn *conn,
                                            struct buffer *sql)
{
    if (reopening->cursor && reopening->stage == REOPENING_FETCHES &&
        !command_at(reopening->cursor, reopening->command))
        turn_to(reopening, conn, reopening->cursor->entry.next);
    const struct held_cursor *cursor = reopening->cursor;
    if (!cursor || reopening->reason)
        return NULL;
    /* The last time is after the new snapshot is taken, so that it covers other threads. */
    if (reopening->stage != REOPENING_FETCHES && cursor->process_writes != process_writes()) {
        reopening->reason = REASON_STREAM_DIFFERS;
        return NULL;
    }
    switch (reopening->stage) {
    case REOPENING_PROOF:
        if (read_proof_ask(&reopening->proof, conn, sql))
            return NULL;
        if (reopening->proof.verdict != READ_PROVEN)
            reopening->reason = REASON_HELD_CURSOR;
        buffer_add(sql, "BEGIN READ ONLY");
        reopening->stage = REOPENING_DECLARATION;
        return NULL;
    case REOPENING_COMMIT:
        buffer_add(sql, "COMMIT");
        reopening->stage = REOPENING_FETCHES;
        return NULL;
    default:
        return command_at(cursor, reopening->command);
    }
}

void reopening_take_digest(struct reopening *reopening, uint64_t digest)
{
    const struct cursor_command *command = command_at(reopening->cursor, reopening->command);
    reopening->digest = digest_number(reopening->digest, digest);
    if (++reopening->times < command->times)
        return;
    if (reopening->digest != command->digest)
        reopening->reason = REASON_STREAM_DIFFERS;
    if (!reopening->command++)
        reopening->stage = REOPENING_COMMIT;
    reopening->times = reopening->digest = 0;
}

void reopening_free(struct reopening *reopening)
{
    read_proof_free(&reopening->proof);
}

struct open_cursor {
    struct entry entry;
    uint64_t others_writes;
};

static bool follow_statement(struct table *open, enum sql_portal_verb verb, const char *name,
                             uint64_t others_writes)
{
    struct open_cursor *cursor = table_find(open, name);
    if (verb == SQL_PORTAL_CLOSE_ALL) {
        table_clear(open, free);
    } else if (verb == SQL_PORTAL_CLOSE && cursor) {
        table_remove(open, &cursor->entry);
        free(cursor);
    } else if (verb != SQL_PORTAL_CLOSE && !cursor) {
        if (!(cursor = table_obtain(open, name, sizeof *cursor)))
            return false;
        cursor->others_writes = others_writes;
    }
    return true;
}

static bool follow_entry(struct table *open, const struct session *session, PGconn *conn,
                         const struct journal_entry *entry)
{
    struct source source;
    struct sql_statement statement;
    char name[SQL_NAME_SIZE];
    if (entry->request->kind == REQUEST_CLOSE_PORTAL)
        return follow_statement(open, SQL_PORTAL_CLOSE, entry->request->name, 0);
    if (!(entry->kinds & KIND(SQL_OTHER)) ||
        !source_find(&source, session->pq, conn, entry->request, entry->uses ? *entry->uses : NULL))
        return true;
    while (sql_next_statement(&source.text, &(struct sql_visitor){0}, &statement)) {
        struct sql_lexer text = {statement.start, statement.start + statement.length,
                                 source.text.dialect};
        enum sql_portal_verb verb = sql_read_portal_statement(text, name);
        /* One that a function opened may be as old as the transaction. */
        const struct journal_entry *opener =
            verb == SQL_PORTAL_FETCH ? journal_at(&session->journal, 0) : entry;
        bool is_unclear = entry->failed && verb >= SQL_PORTAL_CLOSE;
        if (statement.traits & (SQL_DECLARES | SQL_USES_CURSOR) && !is_unclear &&
            !follow_statement(open, verb, name, opener->others_writes))
            return false;
    }
    return true;
}

/* The transaction's own writes were replayed in their order, so its cursors see no more of them. */
enum reason reopening_judge_transaction(const struct session *session, PGconn *conn)
{
    const struct journal *journal = &session->journal;
    struct table open = {0};
    enum reason reason = REASON_NONE;
    for (size_t i = 0; !reason && i < journal_length(journal); i++)
        if (!follow_entry(&open, session, conn, journal_at(journal, i)))
            reason = REASON_OUT_OF_MEMORY;
    TABLE_EACH(const struct open_cursor, cursor, &open)
    {
        if (cursor->others_writes != process_writes() - journal->own_writes)
            reason = REASON_STREAM_DIFFERS;
    }
    table_clear(&open, free);
    return reason;
}

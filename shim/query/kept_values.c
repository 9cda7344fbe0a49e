#include "query/kept_values.h"

#include "query/kept_time.h"
#include "sql/generated.h"
#include "sql/span.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KINDS_IDLE = KINDS_SAVEPOINT | KINDS_PREPARING | KIND(SQL_BEGIN) | KIND(SQL_SHOW),
};

/* An INSERT that is given its number draws none, so currval and lastval would tell of an older
 * draw. After this they fail, which the engine reports as the loss. */
static const char discard_query[] = "DISCARD SEQUENCES";

/* If a trigger or a function drew as well, the number that the program read may have been theirs.
 */
static const char no_draw_query[] =
    "DO $$BEGIN PERFORM pg_catalog.lastval(); RAISE 'a sequence was used'; "
    "EXCEPTION WHEN object_not_in_prerequisite_state THEN END$$";

/* The one statement of an entry that does any work. */
struct sole_statement {
    struct source source;
    struct sql_lexer text;
    unsigned ordinal;
};

/* A SELECT of nextval, currval or lastval. */
struct sequence_read {
    enum sql_sequence_call call;
    struct sole_statement statement;
    struct sql_lexer sequence;
    const struct returned *returned;
    const struct returned_rows *rows;
};

static const struct journal *journal_of(const struct kept_values *kept)
{
    return &kept->questions.session->journal;
}

static const struct prepared *first_use(const struct journal_entry *entry)
{
    return entry->uses ? *entry->uses : NULL;
}

static bool find_sole_statement(struct kept_values *kept, const struct journal_entry *entry,
                                struct sole_statement *sole)
{
    struct session *session = kept->questions.session;
    struct sql_statement statement;
    unsigned working = 0;
    if (entry->failed || entry->is_own ||
        !source_find(&sole->source, session->pq, kept->questions.conn, entry->request,
                     first_use(entry)) ||
        !source_can_be_sent(&sole->source, session, kept->questions.conn))
        return false;
    struct sql_lexer rest = sole->source.text;
    for (unsigned i = 0; sql_next_statement(&rest, &(struct sql_visitor){0}, &statement); i++) {
        if (KIND(statement.kind) & KINDS_IDLE)
            continue;
        working++;
        sole->text =
            (struct sql_lexer){statement.start, statement.start + statement.length, rest.dialect};
        sole->ordinal = i;
    }
    return working == 1;
}

static bool find_sequence_read(struct kept_values *kept, const struct journal_entry *entry,
                               struct sequence_read *read)
{
    if (entry->kinds != KIND(SQL_READ) || !entry->details ||
        !find_sole_statement(kept, entry, &read->statement))
        return false;
    read->returned = &entry->details->returned;
    read->rows = returned_rows_of(read->returned, 0);
    read->call = sql_read_sequence_select(read->statement.text, &read->sequence);
    return read->rows && read->call;
}

static bool number_at(const struct sequence_read *read, size_t row, struct plain_value *value)
{
    return plain_value_of(returned_column_at(read->returned, read->rows, 0),
                          returned_cell_at(read->returned, read->rows, row, 0), value);
}

/* What currval or lastval told the program before it did any more work than reads. False while it
 * waits for an answer. */
static bool find_shown(struct kept_values *kept, size_t from, struct last_number *shown)
{
    const struct journal *journal = journal_of(kept);
    struct sequence_read read;
    *shown = (struct last_number){0};
    for (size_t i = from; i < journal_length(journal); i++) {
        const struct journal_entry *entry = journal_at(journal, i);
        if (entry->failed || entry->kinds & ~(KINDS_IDLE | KIND(SQL_READ)))
            break;
        bool is_sequence_read = find_sequence_read(kept, entry, &read);
        /* A function such as setval changes what they tell. */
        if (!is_sequence_read && !entry->may_write)
            continue;
        if (!is_sequence_read || read.call == SQL_SEQUENCE_NEXTVAL ||
            !number_at(&read, 0, &shown->value))
            break;
        return read.call == SQL_SEQUENCE_LASTVAL ||
               sequence_find(&kept->questions, read.sequence, &read.statement.source,
                             &shown->sequence);
    }
    *shown = (struct last_number){0};
    return true;
}

static bool accounts_for(const struct last_number *last, const struct last_number *shown)
{
    return last->sequence && (!shown->sequence || shown->sequence == last->sequence) &&
           strcmp(last->value.text, shown->value.text) == 0;
}

static bool discard(struct kept_values *kept)
{
    return kept->is_on_same_backend ||
           questions_ask_text(&kept->questions, ANSWER_FOR_STATEMENT, discard_query) != NULL;
}

static bool ignores_earlier_draws(const struct kept_values *kept)
{
    return kept->has_failure && !kept->has_other_writes;
}

static enum kept_step keep_nextval(struct kept_values *kept, size_t index,
                                   const struct sequence_read *read)
{
    struct sequence sequence;
    struct last_number last;
    if (!sequence_find(&kept->questions, read->sequence, &read->statement.source, &last.sequence) ||
        !sequence_describe(&kept->questions, last.sequence, 0, &sequence))
        return KEPT_ASK;
    if (!sequence_keeps_numbers(&sequence, journal_at(journal_of(kept), index)->survival) ||
        (sequence.is_drawn && !ignores_earlier_draws(kept)))
        return KEPT_RUN;
    enum kept_step step = kept_time_hold(&kept->questions, index, "");
    if (step != KEPT_RUN)
        return step;
    if (!discard(kept))
        return KEPT_ASK;
    for (size_t row = 0; row < read->rows->row_count; row++)
        if (!number_at(read, row, &last.value) ||
            !kept_numbers_add(&kept->numbers, &sequence, last.value.text))
            return KEPT_REFUSE;
    kept->last = last;
    kept->has_kept = true;
    kept->owes_discard = true;
    return KEPT_SKIP;
}

static enum kept_step keep_currval(struct kept_values *kept, size_t index)
{
    struct last_number shown;
    if (!kept->last.sequence)
        return KEPT_RUN;
    if (!find_shown(kept, index, &shown) ||
        !questions_ask_text(&kept->questions, ANSWER_FOR_STATEMENT, no_draw_query))
        return KEPT_ASK;
    return accounts_for(&kept->last, &shown) ? KEPT_SKIP : KEPT_RUN;
}

static struct request *splice(const struct sole_statement *sole, const struct buffer *statement)
{
    struct buffer sql = {.failed = statement->failed};
    buffer_append(&sql, sole->source.text.at, (size_t)(sole->text.at - sole->source.text.at));
    buffer_add(&sql, buffer_text(statement));
    buffer_add(&sql, sole->text.end);
    struct request *request = sql.failed ? NULL : source_with_text(&sole->source, sql.data);
    buffer_free(&sql);
    return request;
}

static enum kept_step use_insert(struct kept_values *kept, size_t index,
                                 const struct kept_insert *insert)
{
    if (!insert->sql.length)
        return KEPT_RUN;
    enum kept_step step = kept_time_hold(&kept->questions, index, insert->transaction_time.text);
    if (step != KEPT_RUN)
        return step;
    kept->has_kept = true;
    if (!insert->keeps_numbers)
        return KEPT_RUN;
    if (!discard(kept))
        return KEPT_ASK;
    kept->last = insert->last;
    kept->owes_discard = true;
    return KEPT_RUN;
}

static enum kept_step keep_insert(struct kept_values *kept, size_t index,
                                  struct request **substitute)
{
    struct kept_insert insert = {.entry = journal_at(journal_of(kept), index),
                                 .ignores_earlier_draws = ignores_earlier_draws(kept),
                                 .leaves_clock = kept->is_on_same_backend};
    struct sole_statement sole;
    if (!find_shown(kept, index + 1, &insert.shown))
        return KEPT_ASK;
    /* The program may yet ask for the number that pgheal has read, and a new one would not do. */
    if (!*insert.shown.value.text && insert.entry->drawn.is_known && kept->has_kept &&
        !kept->is_on_same_backend)
        (void)snprintf(insert.shown.value.text, sizeof insert.shown.value.text, "%" PRId64,
                       insert.entry->drawn.value);
    if ((!insert.entry->details && !*insert.shown.value.text) ||
        !find_sole_statement(kept, insert.entry, &sole))
        return KEPT_RUN;
    insert.text = sole.text;
    insert.ordinal = sole.ordinal;
    enum kept_step step = kept_insert_write(&insert, &kept->questions, &kept->numbers)
                              ? use_insert(kept, index, &insert)
                              : KEPT_ASK;
    if (step == KEPT_RUN && (insert.sql.length || insert.sql.failed) &&
        !(*substitute = splice(&sole, &insert.sql)))
        kept->questions.is_out_of_memory = true;
    buffer_free(&insert.sql);
    return step;
}

/* It waits while currval or lastval is still to come, whose step must see any other draw. */
static bool settle_discard(struct kept_values *kept, size_t index)
{
    struct last_number shown = {0};
    if (!kept->owes_discard)
        return true;
    if (kept->last.sequence && !find_shown(kept, index, &shown))
        return false;
    if (accounts_for(&kept->last, &shown))
        return true;
    if (kept->last.sequence && kept->drawn_from && !kept->is_on_same_backend &&
        !questions_ask_text(&kept->questions, ANSWER_FOR_STATEMENT, no_draw_query))
        return false;
    kept->last = (struct last_number){0};
    if (!discard(kept))
        return false;
    kept->owes_discard = false;
    return true;
}

static enum kept_step keep_generated(struct kept_values *kept, size_t index,
                                     struct request **substitute)
{
    const struct journal_entry *entry = journal_at(journal_of(kept), index);
    struct sequence_read read;
    if (!settle_discard(kept, index))
        return KEPT_ASK;
    if (find_sequence_read(kept, entry, &read))
        return read.call == SQL_SEQUENCE_NEXTVAL ? keep_nextval(kept, index, &read)
                                                 : keep_currval(kept, index);
    return entry->kinds & KIND(SQL_WRITE) ? keep_insert(kept, index, substitute) : KEPT_RUN;
}

enum kept_step kept_values_step(struct kept_values *kept, size_t index, struct request **substitute)
{
    const struct journal_entry *entry = journal_at(journal_of(kept), index);
    *substitute = NULL;
    enum kept_step step = keep_generated(kept, index, substitute);
    if (step != KEPT_RUN)
        return step;
    if (entry->drawn.is_known) {
        kept->has_redrawn =
            !kept->last.sequence || strtoll(kept->last.value.text, NULL, 10) != entry->drawn.value;
        kept->drawn_from = kept->last.sequence;
    }
    kept->has_failure |= entry->failed;
    kept->has_other_writes |= entry->may_write && !entry->failed && !kept->owes_discard;
    return kept_time_write(&kept->questions, index, substitute);
}

void kept_values_pass(struct kept_values *kept, size_t index)
{
    const struct journal_entry *entry = journal_at(journal_of(kept), index);
    questions_forget(&kept->questions, ANSWER_FOR_STATEMENT);
    if (!entry->is_plain || entry->may_set)
        questions_forget(&kept->questions, ANSWER_FOR_SCHEMA);
}

/* A number that the program had not read is drawn anew, so currval and lastval must forget it. */
static bool hide_new_values(struct kept_values *kept)
{
    struct journal *journal = &kept->questions.session->journal;
    const struct journal_entry *last = journal_at(journal, journal_length(journal) - 1);
    journal->owes_discard = !kept->is_on_same_backend && last->failed;
    return discard(kept);
}

enum kept_step kept_values_confirm(struct kept_values *kept)
{
    if (kept->is_confirmed)
        return KEPT_RUN;
    bool has_drawn = false;
    if (kept->is_on_same_backend && kept->numbers.furthest.length &&
        !sequences_find_any_drawn(&kept->questions, &has_drawn))
        return KEPT_ASK;
    if (has_drawn)
        return KEPT_REFUSE;
    struct last_draw *draw = &kept->questions.session->last_draw;
    if (kept->has_redrawn)
        *draw = (struct last_draw){0};
    else if (kept->drawn_from)
        draw->sequence = kept->drawn_from;
    if (!settle_discard(kept, journal_length(journal_of(kept))) ||
        (kept->has_kept && !hide_new_values(kept)) ||
        !kept_numbers_confirm(&kept->numbers, &kept->questions, &kept->is_confirmed))
        return KEPT_ASK;
    return kept->is_confirmed ? KEPT_RUN : KEPT_REFUSE;
}

void kept_values_free(struct kept_values *kept)
{
    questions_free(&kept->questions);
    kept_numbers_free(&kept->numbers);
}

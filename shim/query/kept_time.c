#include "query/kept_time.h"

#include "query/first_time.h"
#include "query/time_readers.h"

#include <stdlib.h>

static struct timed_request timed_request_at(const struct journal *journal, size_t index)
{
    const struct journal_entry *entry = journal_at(journal, index);
    return (struct timed_request){entry->request, entry->uses ? *entry->uses : NULL,
                                  entry->details ? &entry->details->copied : NULL};
}

enum kept_step kept_time_write(struct questions *questions, size_t index,
                               struct request **substitute)
{
    struct session *session = questions->session;
    if (journal_at(&session->journal, index)->is_own || !first_time_is_stored(session))
        return KEPT_RUN;
    struct timed_request timed = *substitute ? (struct timed_request){.request = *substitute}
                                             : timed_request_at(&session->journal, index);
    struct request *written = NULL;
    bool can_run = first_time_write(session, questions->conn, timed, &written);
    if (written || !can_run) {
        free(*substitute);
        *substitute = written;
    }
    return can_run ? KEPT_RUN : KEPT_REFUSE;
}

/* Checks the entries before end. Those before index have already run with another time. */
static enum kept_step check_entries(struct questions *questions, size_t index, size_t end)
{
    enum kept_step step = KEPT_RUN;
    for (size_t i = 0; i < end && step != KEPT_REFUSE; i++) {
        struct request *substitute = NULL;
        if (kept_time_write(questions, i, &substitute) == KEPT_REFUSE)
            step = KEPT_REFUSE;
        else if (substitute && i < index)
            step = questions->session->journal.forgets_unseen ? KEPT_REFUSE : KEPT_START_OVER;
        free(substitute);
    }
    return step;
}

enum kept_step kept_time_hold(struct questions *questions, size_t index, const char *time)
{
    const struct first_time *first = &questions->session->journal.first_time;
    if (first->rule == FIRST_TIME_HELD && (*first->text || !*time))
        return KEPT_RUN;
    return time_readers_learn_held(questions, time) ? check_entries(questions, index, index)
                                                    : KEPT_ASK;
}

enum kept_step kept_time_date_back(struct questions *questions, size_t index)
{
    struct journal *journal = &questions->session->journal;
    if (first_time_applies(questions->session) || journal->needs_new_time || !journal->began_by)
        return KEPT_RUN;
    if (!time_readers_learn_dated(questions))
        return KEPT_ASK;
    enum kept_step step = check_entries(questions, index, journal_length(journal));
    if (step != KEPT_REFUSE)
        return step;
    journal->needs_new_time = true;
    journal_forget_first_time(journal);
    return KEPT_RUN;
}

bool kept_time_hide(struct questions *questions)
{
    struct session *session = questions->session;
    struct journal *journal = &session->journal;
    if (first_time_applies(session))
        return true;
    if (!time_readers_learn_hidden(questions))
        return false;
    for (size_t i = 0; i < journal_length(journal); i++)
        journal->first_time.may_be_in_a_cursor |=
            first_time_may_show(session, questions->conn, timed_request_at(journal, i));
    return true;
}

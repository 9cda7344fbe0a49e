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
    if (journal_at(&session->journal, index)->is_own || !first_time_applies(session))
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

/* These have already run with the new time. */
static enum kept_step check_earlier_entries(struct questions *questions, size_t index)
{
    enum kept_step step = KEPT_RUN;
    for (size_t i = 0; i < index && step != KEPT_REFUSE; i++) {
        struct request *substitute = NULL;
        if (kept_time_write(questions, i, &substitute) == KEPT_REFUSE)
            step = KEPT_REFUSE;
        else if (substitute)
            step = questions->session->journal.forgets_unseen ? KEPT_REFUSE : KEPT_START_OVER;
        free(substitute);
    }
    return step;
}

enum kept_step kept_time_hold(struct questions *questions, size_t index, const char *time)
{
    struct journal *journal = &questions->session->journal;
    struct first_time *first = &journal->first_time;
    if (first->is_held && (*first->text || !*time))
        return KEPT_RUN;
    if (!time_readers_learn(questions, time))
        return KEPT_ASK;
    for (size_t i = index; i < journal_length(journal); i++)
        first->is_path_unsure |= journal_at(journal, i)->may_set;
    return check_earlier_entries(questions, index);
}

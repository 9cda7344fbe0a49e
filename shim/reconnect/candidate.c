#include "reconnect/candidate.h"

void candidate_reject(struct candidate *candidate, enum candidate_verdict verdict,
                      enum reason reason)
{
    if (candidate->verdict != CANDIDATE_FIT)
        return;
    candidate->verdict = verdict;
    candidate->reason = reason;
}

void candidate_refuse(struct candidate *candidate, enum reason reason, const char *culprit)
{
    if (culprit && candidate->verdict == CANDIDATE_FIT)
        buffer_add(&candidate->culprit, culprit);
    candidate_reject(candidate, CANDIDATE_ENDS_SEARCH, reason);
}

bool candidate_send(struct candidate *candidate, const struct request *request)
{
    if (request_send(candidate->backend.pq, candidate->backend.conn, request))
        return true;
    candidate_reject(candidate, CANDIDATE_NOT_NOW, REASON_TIMEOUT);
    return false;
}

bool candidate_send_text(struct candidate *candidate, struct buffer *sql)
{
    if (sql->failed)
        candidate_refuse(candidate, REASON_OUT_OF_MEMORY, NULL);
    bool is_sent = !sql->failed && sql->length &&
                   candidate_send(candidate, &(struct request){REQUEST_QUERY, .sql = sql->data});
    buffer_free(sql);
    return is_sent;
}

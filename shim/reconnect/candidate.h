/* A connection that may become the replacement, as the stages that examine it see it. */
#pragma once

#include "reconnect/needs.h"

enum candidate_verdict {
    CANDIDATE_FIT,         /* so far */
    CANDIDATE_NOT_NOW,     /* a later pass tries its address again */
    CANDIDATE_NEVER,       /* this search leaves its address out from now on */
    CANDIDATE_STANDBY,     /* not now, but it may serve as a standby fallback */
    CANDIDATE_NO_FALLBACK, /* no standby can run the work, so the search waits for a primary */
    CANDIDATE_ENDS_SEARCH, /* no other host or pass would do better */
};

struct candidate {
    const struct search_needs *needs;
    struct backend backend;
    bool is_from_policy; /* PGHEAL_HOSTS named it, and the program did not */
    bool must_be_primary;
    bool is_standby_fallback;
    unsigned queries; /* that the present stage has sent */
    bool is_paused;   /* a stage sets it to be asked again only after a moment */

    /* Each starts as zeroes, and is freed with the candidate. */
    struct server_checks *server_checks;
    struct session_checks *session_checks;

    enum outcome outcome; /* of needs->probe */
    enum candidate_verdict verdict;
    enum reason reason;
    struct buffer culprit;
};

/* The first verdict stands. The candidate is closed once the stage has returned. */
void candidate_reject(struct candidate *candidate, enum candidate_verdict verdict,
                      enum reason reason);

/* Ends the search. culprit names the function or object to blame, or is NULL. It is copied. */
void candidate_refuse(struct candidate *candidate, enum reason reason, const char *culprit);

/* These return whether a query has left. A failure rejects the candidate. */
bool candidate_send(struct candidate *candidate, const struct request *request);

/* Frees the text. An empty one is not sent. */
bool candidate_send_text(struct candidate *candidate, struct buffer *sql);

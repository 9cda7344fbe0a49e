/* Finds, verifies and restores a replacement: pass after pass over the hosts, within a deadline,
 * and in turn with the process's other connections. It never blocks, but to resolve a name. */
#pragma once

#include "base/wait.h"
#include "reconnect/needs.h"

/* Its texts last until the search is polled or freed. */
struct search_report {
    enum reason reason;  /* after POLL_FAILED */
    const char *culprit; /* the function or object that refused the heal, or NULL */
    const char *errors;  /* libpq's messages of the last pass */
    unsigned attempts;
    enum outcome outcome;
    bool is_standby_fallback;
};

/* Copies the needs. NULL without memory. */
struct search *search_start(const struct search_needs *needs);

/* Goes on from the candidate in hand with new needs, as from SEARCH_OUTCOME to SEARCH_SESSION. */
void search_continue(struct search *search, const struct search_needs *needs);

/* Safe to call early or spuriously. On a cancel or Ctrl-C the caller just frees the search. */
enum poll_status search_poll(struct search *search, struct wait *wait);

/* How long the caller may wait between looks for a cancel. It grows with the crowd. */
int64_t search_slice(const struct search *search, int64_t shortest);

/* Whether it has had to wait for a turn, as it does after any failure. */
bool search_has_paused(const struct search *search);

struct search_report search_report(const struct search *search);

/* The connection being made, or NULL. */
PGconn *search_candidate(const struct search *search);

/* After POLL_DONE. The caller owns the backend, whose identity carries on the lost one's. */
struct backend search_take(struct search *search);

/* Ignores NULL. In a forked child it leaves the parent's candidate untouched. */
void search_free(struct search *search);

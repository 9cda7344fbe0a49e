/* How a search shares its time out among its passes and their hosts. */
#pragma once

#include "reconnect/pass.h"

struct budget {
    int64_t started_at;
    int64_t patience; /* 0 for a single pass */
    int64_t deadline;
    int64_t poll_due_at;
};

/* From now, for the needs of the pass. */
struct budget budget_start(const struct pass *pass);

void budget_set_first_host_timeout(const struct budget *budget, struct pass *pass);

/* After a pass has failed. */
void budget_set_next_host_timeout(const struct budget *budget, struct pass *pass, bool was_first);

/* Gives each host the least time that could do. */
void budget_hurry_hosts(struct pass *pass);

/* As a pass begins. A search is hurried if an earlier call has waited in vain. */
void budget_set_pass_deadline(struct budget *budget, struct pass *pass, bool is_first,
                              bool is_hurried);

/* Returns when the pass is to be polled again, by the deadline at the latest. */
int64_t budget_expect_poll(struct budget *budget, int64_t deadline);

/* The time in which the program did not poll is not held against the host. */
void budget_excuse_late_poll(const struct budget *budget, struct pass *pass);

#include "reconnect/redirect.h"

#include "base/clock.h"

#include <stdlib.h>

bool redirect_is_possible(const struct policy *policy, const struct destination *destination)
{
    return policy->host_count && destination && destination->cluster;
}

struct redirect *redirect_start(const struct libpq *pq, PGconn *handle,
                                const struct destination *destination, int64_t waited)
{
    struct redirect *redirect = calloc(1, sizeof *redirect);
    if (!redirect)
        return NULL;
    struct backend *expected = &redirect->expected;
    backend_init(expected, pq, handle, policy_get(), clock_now());
    expected->encryption = (struct encryption){0};
    expected->identity.known = true;
    expected->identity.primary = !destination->was_standby;
    expected->identity.cluster = destination->cluster;
    session_init(&redirect->session, pq);
    redirect->search = search_start(&(struct search_needs){
        SEARCH_RESET, policy_get(), handle, expected, &redirect->session, .waited = waited});
    if (redirect->search)
        return redirect;
    redirect_free(redirect);
    return NULL;
}

void redirect_free(struct redirect *redirect)
{
    if (!redirect)
        return;
    search_free(redirect->search);
    session_free(&redirect->session);
    backend_free(&redirect->expected);
    free(redirect);
}

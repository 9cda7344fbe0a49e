#include "reconnect/withhold.h"

#include "libpq/divert.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>

static _Thread_local enum {
    WITHHOLDING_OFF,
    WITHHOLDING_ON,
    WITHHOLDING_HAS_STRUCK,
} withholding __attribute__((tls_model("initial-exec")));

static int connect_for_libpq(int socket, const struct sockaddr *address, socklen_t size)
{
    if (withholding == WITHHOLDING_OFF)
        return connect(socket, address, size);
    withholding = WITHHOLDING_HAS_STRUCK;
    errno = ECONNREFUSED;
    return -1;
}

void withhold_begin(const struct libpq *pq)
{
    static atomic_bool is_diverted[LIBPQ_MAX_COPIES];
    if (!is_diverted[pq->index])
        is_diverted[pq->index] = libpq_divert(pq, "connect", (void *)connect_for_libpq);
    withholding = WITHHOLDING_ON;
}

bool withhold_end(void)
{
    bool has_struck = withholding == WITHHOLDING_HAS_STRUCK;
    withholding = WITHHOLDING_OFF;
    return has_struck;
}

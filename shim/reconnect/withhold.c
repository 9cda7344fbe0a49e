#include "reconnect/withhold.h"

#include "libpq/divert.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>

static _Thread_local struct withholding {
    bool is_on;
    unsigned count;
} withholding __attribute__((tls_model("initial-exec")));

static int connect_for_libpq(int socket, const struct sockaddr *address, socklen_t size)
{
    /* PQcancel, which a signal handler may call at any moment, uses a blocking socket. */
    if (!withholding.is_on || !(fcntl(socket, F_GETFL) & O_NONBLOCK))
        return connect(socket, address, size);
    withholding.count++;
    errno = ECONNREFUSED;
    return -1;
}

void withhold_begin(const struct libpq *pq)
{
    static atomic_bool is_diverted[LIBPQ_MAX_COPIES];
    if (!is_diverted[pq->index])
        is_diverted[pq->index] = libpq_divert(pq, "connect", (void *)connect_for_libpq);
    withholding = (struct withholding){.is_on = true};
}

unsigned withhold_end(void)
{
    unsigned count = withholding.count;
    withholding = (struct withholding){0};
    return count;
}

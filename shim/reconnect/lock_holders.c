#include "reconnect/lock_holders.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* They are reused and never freed, so the list needs no lock and survives fork. */
struct lock_holder {
    _Atomic bool is_taken;
    _Atomic pid_t process; /* written last; 0 while the rest is not to be read */
    _Atomic(const PGconn *) conn;
    _Atomic int socket;
    _Atomic uint64_t address;
    _Atomic uint64_t cluster;
    _Atomic int64_t server_started_at;
    _Atomic uint32_t pid;
    _Atomic bool is_on_primary;
    struct lock_holder *next;
};

static _Atomic(struct lock_holder *) holders;

static struct lock_holder *take_holder(void)
{
    for (struct lock_holder *holder = holders; holder; holder = holder->next)
        if (!atomic_exchange(&holder->is_taken, true))
            return holder;
    struct lock_holder *holder = calloc(1, sizeof *holder);
    if (!holder)
        return NULL;
    holder->is_taken = true;
    holder->next = holders;
    while (!atomic_compare_exchange_weak(&holders, &holder->next, holder))
        continue;
    return holder;
}

bool lock_holder_set(struct lock_holder **holder, const struct backend *backend)
{
    const struct identity *identity = &backend->identity;
    struct lock_holder *own = *holder;
    if (own && own->conn == backend->conn && own->pid == identity->pid)
        return true;
    if (!own && !(own = *holder = take_holder()))
        return false;
    own->conn = backend->conn;
    own->socket = backend->pq->PQsocket(backend->conn);
    own->address = identity->address;
    own->cluster = identity->cluster;
    own->server_started_at = identity->server.started_at;
    own->pid = identity->pid;
    own->is_on_primary = identity->known && !identity->server.in_recovery;
    own->process = getpid();
    return true;
}

void lock_holder_clear(struct lock_holder **holder)
{
    if (!*holder)
        return;
    (*holder)->process = 0;
    (*holder)->is_taken = false;
    *holder = NULL;
}

static bool is_of_cluster(const struct lock_holder *holder, const struct backend *lost,
                          const struct identity *found)
{
    if (holder->cluster && found->cluster)
        return holder->cluster == found->cluster;
    return holder->address == found->address || holder->address == lost->identity.address;
}

static bool is_hung_up(int socket)
{
    return socket < 0 || poll(&(struct pollfd){socket, POLLRDHUP, 0}, 1, 0) != 0;
}

static void add_pid(struct buffer *pids, uint32_t pid)
{
    for (size_t i = 0; i < BUFFER_COUNT(pids, uint32_t); i++)
        if (BUFFER_ITEMS(pids, uint32_t)[i] == pid)
            return;
    buffer_append(pids, &pid, sizeof pid);
}

void lock_holders_survey(struct sibling_locks *siblings, const struct backend *lost,
                         const struct identity *found)
{
    const struct server_state *server = &found->server;
    siblings->is_any_lost = false;
    buffer_clear(&siblings->pids);
    pid_t self = holders ? getpid() : 0;
    for (const struct lock_holder *holder = holders; holder; holder = holder->next) {
        if (holder->process != self || holder->conn == lost->conn ||
            !is_of_cluster(holder, lost, found))
            continue;
        bool are_both_told = holder->server_started_at && server->started_at;
        if (are_both_told && holder->server_started_at == server->started_at && holder->pid)
            add_pid(&siblings->pids, holder->pid);
        else if (are_both_told && holder->server_started_at != server->started_at &&
                 holder->is_on_primary && !server->in_recovery)
            siblings->is_any_lost = true; /* a lock on a former primary guards nothing here */
        else
            siblings->is_any_lost |= is_hung_up(holder->socket);
    }
}

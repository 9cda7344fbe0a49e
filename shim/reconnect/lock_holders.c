#include "reconnect/lock_holders.h"

#include "base/hot.h"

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
    _Atomic bool is_sure;
    _Atomic uint32_t database;
    _Atomic uint64_t footprint[FOOTPRINT_WORDS];
    struct lock_holder *next;
};

static _Atomic(struct lock_holder *) holders;

static struct lock_holder *take_holder(void)
{
    for (struct lock_holder *holder = holders; holder; holder = holder->next)
        if (!holder->is_taken && !atomic_exchange(&holder->is_taken, true))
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

HOT bool lock_holder_set(struct lock_holder **holder, const struct backend *backend, bool is_sure,
                         struct footprint *footprint)
{
    const struct identity *identity = &backend->identity;
    struct lock_holder *own = *holder;
    footprint->has_changed |= !own;
    if (!own && !(own = *holder = take_holder()))
        return false;
    for (int i = 0; footprint->has_changed && i < FOOTPRINT_WORDS; i++)
        atomic_store_explicit(&own->footprint[i], footprint->words[i], memory_order_relaxed);
    footprint->has_changed = false;
    if (own->is_sure != is_sure)
        own->is_sure = is_sure;
    if (own->process && own->conn == backend->conn && own->pid == identity->pid)
        return true;
    own->database = identity->database;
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

static void add_footprint(struct footprint *all, const struct lock_holder *holder)
{
    for (int i = 0; i < FOOTPRINT_WORDS; i++)
        all->words[i] |= holder->footprint[i];
    all->is_marked = true;
}

void lock_holders_survey(struct sibling_locks *siblings, const struct backend *lost,
                         const struct identity *found)
{
    const struct server_state *server = &found->server;
    siblings->is_any_lost = false;
    siblings->footprint = (struct footprint){0};
    buffer_clear(&siblings->pids);
    pid_t self = holders ? getpid() : 0;
    for (const struct lock_holder *holder = holders; holder; holder = holder->next) {
        if (holder->process != self || holder->conn == lost->conn ||
            !is_of_cluster(holder, lost, found))
            continue;
        bool are_both_told = holder->server_started_at && server->started_at;
        bool is_same_server = are_both_told && holder->server_started_at == server->started_at;
        /* A lock on a former primary guards nothing here. */
        bool is_deposed =
            are_both_told && !is_same_server && holder->is_on_primary && !server->in_recovery;
        if (holder->is_sure && is_same_server && holder->pid)
            add_pid(&siblings->pids, holder->pid);
        else if (holder->is_sure)
            siblings->is_any_lost |= is_deposed || is_hung_up(holder->socket);
        else if (holder->database == found->database && (is_deposed || is_hung_up(holder->socket)))
            add_footprint(&siblings->footprint, holder);
    }
}

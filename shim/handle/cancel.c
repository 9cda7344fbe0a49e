#include "handle/cancel.h"

#include "base/buffer.h"
#include "base/hot.h"
#include "base/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Larger than any libpq's PGcancel, which some drivers read. */
enum {
    STAND_IN_SIZE = 1024
};

struct canceller {
    const struct libpq *pq;
    atomic_uint references;
    atomic_uint requests;
    atomic_bool suspended;
    atomic_uint senders;
    _Atomic(PGcancel *) current; /* NULL until the first heal */
    struct buffer outdated;      /* PGcancel *, replaced while one was being sent */
    pthread_mutex_t lock;        /* over the list, and each successor in it */
    struct ticket *conn_tickets;
};

struct ticket {
    struct canceller *canceller;
    void *handle;
    bool is_stand_in; /* made while there was no backend, for which libpq makes none */
    bool is_done;
    int idle_socket;
    PGcancelConn *in_use;
    PGcancelConn *successor;
    struct ticket *next;
};

static struct registry tickets;

struct canceller *canceller_create(const struct libpq *pq)
{
    struct canceller *canceller = malloc(sizeof *canceller);
    if (canceller)
        *canceller = (struct canceller){pq, 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return canceller;
}

static void free_outdated(struct canceller *canceller)
{
    for (size_t i = 0; i < BUFFER_COUNT(&canceller->outdated, PGcancel *); i++)
        canceller->pq->PQfreeCancel(BUFFER_ITEMS(&canceller->outdated, PGcancel *)[i]);
    buffer_free(&canceller->outdated);
}

void canceller_release(struct canceller *canceller)
{
    if (!canceller || --canceller->references)
        return;
    free_outdated(canceller);
    canceller->pq->PQfreeCancel(canceller->current);
    free(canceller);
}

bool canceller_note_request(struct canceller *canceller)
{
    canceller->requests++;
    return !canceller->suspended;
}

HOT unsigned canceller_requests(const struct canceller *canceller)
{
    return canceller->requests;
}

void canceller_suspend(struct canceller *canceller, bool suspended)
{
    canceller->suspended = suspended;
}

void canceller_redirect(struct canceller *canceller, PGconn *conn)
{
    const struct libpq *pq = canceller->pq;
    PGcancel *old = atomic_exchange(&canceller->current, pq->PQgetCancel(conn));
    if (old)
        buffer_append(&canceller->outdated, &old, sizeof(PGcancel *));
    if (!canceller->senders)
        free_outdated(canceller);

    pthread_mutex_lock(&canceller->lock);
    for (struct ticket *ticket = canceller->conn_tickets; ticket; ticket = ticket->next) {
        if (ticket->successor)
            pq->PQcancelFinish(ticket->successor);
        ticket->successor = pq->PQcancelCreate(conn);
    }
    pthread_mutex_unlock(&canceller->lock);
}

struct ticket *ticket_find(const void *handle)
{
    return registry_find(&tickets, handle);
}

const struct libpq *ticket_libpq(const struct ticket *ticket)
{
    return ticket->canceller->pq;
}

static struct ticket *issue(struct canceller *canceller, void *handle, bool is_stand_in)
{
    struct ticket *ticket = handle ? malloc(sizeof *ticket) : NULL;
    if (!ticket)
        return NULL;
    *ticket = (struct ticket){canceller, handle, .is_stand_in = is_stand_in, .idle_socket = -1};
    if (!registry_add(&tickets, handle, ticket)) {
        free(ticket);
        return NULL;
    }
    canceller->references++;
    return ticket;
}

static void discard(struct ticket *ticket)
{
    if (ticket->idle_socket >= 0)
        close(ticket->idle_socket);
    canceller_release(ticket->canceller);
    free(ticket);
}

PGcancel *cancel_create(struct canceller *canceller, PGconn *conn)
{
    PGcancel *cancel = canceller->pq->PQgetCancel(conn);
    if (cancel) {
        /* One that pgheal cannot follow would let a cancelled statement be sent again. */
        if (issue(canceller, cancel, false))
            return cancel;
        canceller->pq->PQfreeCancel(cancel);
        return NULL;
    }
    void *stand_in = canceller->suspended ? calloc(1, STAND_IN_SIZE) : NULL;
    if (issue(canceller, stand_in, true))
        return stand_in;
    free(stand_in);
    return NULL;
}

int cancel_send(struct ticket *ticket, char *error, int size)
{
    struct canceller *canceller = ticket->canceller;
    if (!canceller_note_request(canceller))
        return 1;
    canceller->senders++;
    PGcancel *cancel = canceller->current;
    if (!cancel && !ticket->is_stand_in)
        cancel = ticket->handle;
    int sent = canceller->pq->PQcancel(cancel, error, size);
    canceller->senders--;
    return sent;
}

void cancel_free(struct ticket *ticket)
{
    registry_remove(&tickets, ticket->handle);
    if (ticket->is_stand_in)
        free(ticket->handle);
    else
        ticket->canceller->pq->PQfreeCancel(ticket->handle);
    discard(ticket);
}

PGcancelConn *cancel_conn_create(struct canceller *canceller, PGconn *conn)
{
    const struct libpq *pq = canceller->pq;
    PGcancelConn *handle = pq->PQcancelCreate(conn);
    struct ticket *ticket = issue(canceller, handle, canceller->suspended);
    if (!ticket) {
        pq->PQcancelFinish(handle);
        return NULL;
    }
    ticket->in_use = handle;
    pthread_mutex_lock(&canceller->lock);
    ticket->next = canceller->conn_tickets;
    canceller->conn_tickets = ticket;
    pthread_mutex_unlock(&canceller->lock);
    return handle;
}

PGcancelConn *cancel_conn_start(struct ticket *ticket)
{
    struct canceller *canceller = ticket->canceller;
    bool has_backend = canceller_note_request(canceller);
    pthread_mutex_lock(&canceller->lock);
    if (ticket->successor) {
        if (ticket->in_use != ticket->handle)
            canceller->pq->PQcancelFinish(ticket->in_use);
        ticket->in_use = ticket->successor;
        ticket->successor = NULL;
        ticket->is_stand_in = false;
    }
    pthread_mutex_unlock(&canceller->lock);
    ticket->is_done = !has_backend || ticket->is_stand_in;
    return cancel_conn_in_use(ticket);
}

PGcancelConn *cancel_conn_in_use(const struct ticket *ticket)
{
    return ticket->is_done || ticket->is_stand_in ? NULL : ticket->in_use;
}

int cancel_conn_idle_socket(struct ticket *ticket)
{
    if (ticket->idle_socket < 0)
        ticket->idle_socket = eventfd(1, EFD_CLOEXEC);
    return ticket->idle_socket;
}

void cancel_conn_reset(struct ticket *ticket)
{
    ticket->is_done = false;
    if (!ticket->is_stand_in)
        ticket->canceller->pq->PQcancelReset(ticket->in_use);
}

void cancel_conn_finish(struct ticket *ticket)
{
    struct canceller *canceller = ticket->canceller;
    registry_remove(&tickets, ticket->handle);
    pthread_mutex_lock(&canceller->lock);
    struct ticket **place = &canceller->conn_tickets;
    while (*place != ticket)
        place = &(*place)->next;
    *place = ticket->next;
    pthread_mutex_unlock(&canceller->lock);

    if (ticket->successor)
        canceller->pq->PQcancelFinish(ticket->successor);
    if (ticket->in_use != ticket->handle)
        canceller->pq->PQcancelFinish(ticket->in_use);
    canceller->pq->PQcancelFinish(ticket->handle);
    discard(ticket);
}

#include "handle/events.h"

#include "base/registry.h"

struct registration {
    PGEventProc proc;
    void *pass_through;
};

static struct {
    _Atomic(PGEventProc) proc;
    _Atomic(const struct libpq *) pq;
} slots[EVENTS_MOST_PROCS];

/* From each replacement that has event procs to the program's handle. */
static struct registry replacements;
static _Thread_local bool is_finishing_replacement __attribute__((tls_model("initial-exec")));
static char hidden_mark;

_Thread_local bool events_hide_results __attribute__((tls_model("initial-exec")));

static int relay(unsigned slot, PGEventProc self, PGEventId id, void *event, void *pass_through)
{
    const struct libpq *pq = slots[slot].pq;
    PGEventProc proc = slots[slot].proc;
    if (id == PGEVT_RESULTDESTROY &&
        pq->PQresultInstanceData(((PGEventResultDestroy *)event)->result, self) == &hidden_mark)
        return 1;
    if (id == PGEVT_RESULTDESTROY || id == PGEVT_RESULTCOPY)
        return proc(id, event, pass_through);

    /* Each of the other events begins with the connection. */
    PGconn *handle = registry_find(&replacements, *(PGconn **)event);
    if (id != PGEVT_RESULTCREATE)
        return handle || is_finishing_replacement ? 1 : proc(id, event, pass_through);
    PGEventResultCreate creation = *(PGEventResultCreate *)event;
    creation.conn = handle ? handle : creation.conn;
    if (events_hide_results)
        return pq->PQresultSetInstanceData(creation.result, self, &hidden_mark);
    return proc(id, &creation, pass_through);
}

/* libpq tells procs apart by address. */
/* clang-format off */
#define EACH_SLOT(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define X(slot) \
    static int relay_##slot(PGEventId id, void *event, void *pass_through) \
    { \
        return relay(slot, relay_##slot, id, event, pass_through); \
    }
EACH_SLOT(X)
#undef X

static PGEventProc relay_at(unsigned slot)
{
    switch (slot) {
#define X(slot) case slot: return relay_##slot;
    EACH_SLOT(X)
#undef X
    }
    return NULL;
}
/* clang-format on */

PGEventProc events_relay_of(PGEventProc proc, const struct libpq **pq)
{
    for (unsigned slot = 0; proc && slot < EVENTS_MOST_PROCS; slot++) {
        if (slots[slot].proc == proc && slots[slot].pq) {
            *pq = slots[slot].pq;
            return relay_at(slot);
        }
    }
    return proc;
}

PGEventProc events_claim_relay(PGEventProc proc, const struct libpq *pq)
{
    for (unsigned slot = 0; proc && slot < EVENTS_MOST_PROCS; slot++) {
        PGEventProc found = NULL;
        if (atomic_compare_exchange_strong(&slots[slot].proc, &found, proc) || found == proc) {
            slots[slot].pq = pq;
            return relay_at(slot);
        }
    }
    return proc;
}

int events_register(struct events *events, const struct libpq *pq, PGconn *handle, PGEventProc proc,
                    const char *name, void *pass_through)
{
    struct registration registration = {proc, pass_through};
    PGEventProc known_as = events_claim_relay(proc, pq);
    if (!pq->PQregisterEventProc(handle, known_as, name, pass_through))
        return 0;
    if (known_as == proc)
        events->obstacle = REASON_LIMIT_REACHED;
    else if (!buffer_append(&events->registrations, &registration, sizeof registration))
        events->obstacle = REASON_OUT_OF_MEMORY;
    return 1;
}

void events_attach(const struct events *events, const struct libpq *pq, PGconn *handle,
                   PGconn *replacement)
{
    const struct registration *items = BUFFER_ITEMS(&events->registrations, struct registration);
    size_t count = BUFFER_COUNT(&events->registrations, struct registration);
    if (count && !registry_find(&replacements, replacement) &&
        !registry_add(&replacements, replacement, handle))
        return;
    /* libpq refuses those that it already has. */
    for (size_t i = 0; i < count; i++)
        pq->PQregisterEventProc(replacement,
                                events_relay_of(items[i].proc, &(const struct libpq *){0}),
                                "pgheal", items[i].pass_through);
}

void events_fire_reset(const struct events *events, PGconn *handle)
{
    for (size_t i = 0; i < BUFFER_COUNT(&events->registrations, struct registration); i++) {
        struct registration registration =
            BUFFER_ITEMS(&events->registrations, struct registration)[i];
        registration.proc(PGEVT_CONNRESET, &(PGEventConnReset){handle}, registration.pass_through);
    }
}

void events_finish_replacement(const struct libpq *pq, PGconn *replacement)
{
    /* First, since another thread may be given the address as soon as it is free. */
    registry_remove(&replacements, replacement);
    is_finishing_replacement = true;
    pq->PQfinish(replacement);
    is_finishing_replacement = false;
}

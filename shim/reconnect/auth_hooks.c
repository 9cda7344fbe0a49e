#include "reconnect/auth_hooks.h"

#include "libpq/lock.h"

/* How libpq's PGoauthBearerRequest begins. Headers before 18 lack it. */
struct oauth_request {
    const char *openid_configuration;
    const char *scope;
    PostgresPollingStatusType (*async)(PGconn *, struct oauth_request *, int *);
    void (*cleanup)(PGconn *, struct oauth_request *);
};

/* A hook is global to its libpq, so ours stand in for as long as any thread needs them. */
static struct hooks {
    unsigned users;
    _Atomic(auth_data_hook) auth_data;
    _Atomic(key_password_hook) key_password;
    bool is_left_alone; /* the program set a hook meanwhile, which may call ours in turn */
} hooks_by_copy[LIBPQ_MAX_COPIES];

static process_lock lock;
static _Thread_local struct auth_relay *current __attribute__((tls_model("initial-exec")));

static bool is_candidate(const PGconn *conn)
{
    return current && conn == current->candidate;
}

static const struct hooks *hooks_for(const PGconn *conn, const void *caller)
{
    return &hooks_by_copy[(is_candidate(conn) ? current->pq : libpq_for_caller(caller))->index];
}

static PostgresPollingStatusType relay_async(PGconn *conn, struct oauth_request *request,
                                             int *socket)
{
    return is_candidate(conn) ? current->async(current->handle, request, socket)
                              : PGRES_POLLING_FAILED;
}

static void relay_cleanup(PGconn *conn, struct oauth_request *request)
{
    if (is_candidate(conn))
        current->cleanup(current->handle, request);
}

static int relay_auth_data(PGauthData type, PGconn *conn, void *data)
{
    auth_data_hook hook = hooks_for(conn, __builtin_return_address(0))->auth_data;
    if (!is_candidate(conn))
        return hook(type, conn, data);
    int answer = hook(type, current->handle, data);
    if (answer > 0 && type == PQAUTHDATA_OAUTH_BEARER_TOKEN) {
        struct oauth_request *request = data;
        current->async = request->async;
        current->cleanup = request->cleanup;
        request->async = request->async ? relay_async : NULL;
        request->cleanup = request->cleanup ? relay_cleanup : NULL;
    }
    return answer;
}

static int relay_key_password(char *buffer, int size, PGconn *conn)
{
    key_password_hook hook = hooks_for(conn, __builtin_return_address(0))->key_password;
    return hook(buffer, size, is_candidate(conn) ? current->handle : conn);
}

static void stand_in(const struct libpq *pq, struct hooks *hooks)
{
    if (pq->PQgetAuthDataHook) {
        hooks->auth_data = pq->PQgetAuthDataHook();
        pq->PQsetAuthDataHook(relay_auth_data);
    }
    key_password_hook key_password =
        pq->PQgetSSLKeyPassHook_OpenSSL ? pq->PQgetSSLKeyPassHook_OpenSSL() : NULL;
    if (key_password) {
        hooks->key_password = key_password;
        pq->PQsetSSLKeyPassHook_OpenSSL(relay_key_password);
    }
}

static void step_back(const struct libpq *pq, struct hooks *hooks)
{
    if (hooks->auth_data && pq->PQgetAuthDataHook() == relay_auth_data)
        pq->PQsetAuthDataHook(hooks->auth_data);
    else if (hooks->auth_data)
        hooks->is_left_alone = true;
    if (hooks->key_password && pq->PQgetSSLKeyPassHook_OpenSSL() == relay_key_password)
        pq->PQsetSSLKeyPassHook_OpenSSL(hooks->key_password);
    else if (hooks->key_password && pq->PQgetSSLKeyPassHook_OpenSSL())
        hooks->is_left_alone = true;
}

void auth_hooks_enter(struct auth_relay *relay)
{
    struct hooks *hooks = &hooks_by_copy[relay->pq->index];
    relay->outer = current;
    current = relay;
    process_lock_take(&lock);
    if (!hooks->users++ && !hooks->is_left_alone)
        stand_in(relay->pq, hooks);
    process_lock_release(&lock);
}

void auth_hooks_leave(struct auth_relay *relay)
{
    struct hooks *hooks = &hooks_by_copy[relay->pq->index];
    process_lock_take(&lock);
    if (!--hooks->users && !hooks->is_left_alone)
        step_back(relay->pq, hooks);
    process_lock_release(&lock);
    current = relay->outer;
}

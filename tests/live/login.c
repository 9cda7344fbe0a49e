/* Which failed logins are final, whom they hold up, and what a login shows the program. */
#include "live/outage/connecting.h"
#include "live/outage/pending.h"
#include "support/newer.h"
#include "support/pooler.h"

#include <dlfcn.h>
#include <netdb.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#pragma weak PQsetAuthDataHook
#pragma weak PQsetSSLKeyPassHook_OpenSSL
#pragma weak PQgetSSLKeyPassHook_OpenSSL
void PQsetAuthDataHook(auth_data_hook hook);              /* NOLINT(readability-redundant-*) */
void PQsetSSLKeyPassHook_OpenSSL(key_password_hook hook); /* NOLINT(readability-redundant-*) */
key_password_hook PQgetSSLKeyPassHook_OpenSSL(void);      /* NOLINT(readability-redundant-*) */

static const struct mistake {
    const char *name;
    const char *options;
} mistakes[] = {
    {"role", "user=nobody_here"},
    {"database", "dbname=nowhere"},
    {"setting", "options=-cno_such_setting=1"},
    {"option", "sslmode=sometimes"},
    {"keyword", "colour=blue"},
    {"port", "port=abc"},
    {"connect_timeout", "connect_timeout=soon"},
    {"demand_for_tls", "sslmode=require"},
};

static struct text message_of_mistake(const void *row)
{
    const struct mistake *mistake = row;
    set_policy("TIMEOUT=1min CONNECT=always");
    client_finish(client_connect("%s", server_shared()->conninfo));
    PGconn *conn = try_connect(text_of("%s %s", server_shared()->conninfo, mistake->options).text);
    struct text message = text_of("%s", PQerrorMessage(conn));
    PQfinish(conn);
    return message;
}

TEST_ROWS(mistake_fails_at_once_in_libpqs_own_words, BOTH_FACES, mistakes)
{
    struct text expected = story_unprotected(message_of_mistake, row);
    assert_string_equal(message_of_mistake(row).text, expected.text);
    assert_logged("event=connect_", 0);
}

static const struct {
    const char *name;
    const char *sqlstate;
    const char *message;
    unsigned tries; /* of a new connection; the second is to learn the SQLSTATE */
} refusals[] = {
    {"password", "28P01", "password authentication failed for user \"x\"", 1},
    {"database_in_german", "3D000", "Datenbank »x« existiert nicht", 2},
    {"login_trigger", "P0001", "come back on Monday", 2},
};

TEST_ROWS(refusal_is_final_in_any_language, BOTH_FACES, refusals)
{
    struct scene scene = scene_after("TIMEOUT=1min", "SELECT 1");
    proxy_retarget(scene.proxy, refuser_start(row->sqlstate, row->message));
    PGconn *conn = try_connect(proxy_conninfo(scene.proxy));
    const char *error = strstr(PQerrorMessage(conn), "FATAL:");
    assert_non_null(error);
    assert_string_equal(error, text_of("FATAL:  %s\n", row->message).text);
    PQfinish(conn);
    assert_connections(scene.proxy, 1 + row->tries);

    proxy_cut(scene.proxy);
    assert_lost(scene.client, "SELECT 1");
    assert_connections(scene.proxy, 2 + row->tries);
    assert_logged("event=refused reason=login_refused", 1);
}

TEST(poolers_refusal_is_final, BLOCKING)
{
    set_policy("TIMEOUT=1min CONNECT=always");
    struct pooler *pooler = pooler_new(server_shared(), "session", "");
    static const char *const options[] = {"user=nobody_here", "options=-cgeqo=off"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        PGconn *conn = try_connect(
            text_of("%s port=%d %s", server_shared()->conninfo, pooler->port, options[i]).text);
        assert_int_equal(PQstatus(conn), CONNECTION_BAD);
        PQfinish(conn);
    }
    assert_logged("event=connect_", 0);
}

TEST(login_trigger_refuses_for_good, BLOCKING)
{
    if (server_shared()->version < 17)
        case_skip("login triggers");
    set_policy("TIMEOUT=1min");
    struct server *server = server_new();
    struct proxy *proxy = proxy_start(server->port);
    struct client *client = client_connect("%s user=tenant", proxy_conninfo(proxy));
    server_query(server,
                 "CREATE FUNCTION bar() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN "
                 "IF session_user = 'tenant' THEN RAISE E'closed\\nfor today'; END IF; END$$;"
                 "CREATE EVENT TRIGGER bar ON login EXECUTE FUNCTION bar()");
    proxy_cut(proxy);
    assert_lost(client, "SELECT 1");
    assert_logged("event=refused reason=login_refused", 1);
    assert_connections(proxy, 2);
}

TEST(role_at_its_limit_makes_no_other_fail_fast, BOTH_FACES)
{
    struct scene scene = scene_after("TIMEOUT=300ms", "SELECT 1");
    server_query(scene.server, "DROP ROLE IF EXISTS capped; CREATE ROLE capped LOGIN");
    struct text conninfo = text_of("%s user=capped", proxy_conninfo(scene.proxy));
    struct client *capped = client_connect("%s", conninfo.text);
    server_query(scene.server, "ALTER ROLE capped CONNECTION LIMIT 0");
    scene_terminate(scene);
    assert_lost(capped, "SELECT 1");
    assert_logged("event=refused reason=timeout", 1);
    PQfinish(try_connect(conninfo.text));
    assert_logged("event=connect_failed reason=still_down", 1);
    assert_runs(scene.client, "INSERT INTO t VALUES (1)");
    assert_table(scene.server, "1");
}

static PGconn *hooked;

static int give_key_password(char *buffer, int size, PGconn *conn)
{
    hooked = conn;
    return snprintf(buffer, (size_t)size, "secret");
}

TEST(key_password_hook_gets_the_programs_handle, BLOCKING)
{
    require_libpq(13);
    struct server *server = server_new();
    server_enable_tls(server);
    struct text key = scratch_path("client.key");
    process_run((struct command){
        .arguments =
            ARGUMENTS("openssl", "pkey", "-aes128", "-passout", "pass:secret", "-in",
                      text_of("%s/server.key", server->directory).text, "-out", key.text)});
    PQsetSSLKeyPassHook_OpenSSL(give_key_password);
    struct client *client = client_connect("%s sslmode=require sslcert=%s/server.crt sslkey=%s",
                                           server->conninfo, server->directory, key.text);
    assert_runs(client, "SELECT 1");
    hooked = NULL;
    server_terminate(server);
    assert_runs(client, "SELECT 1");
    assert_ptr_equal(hooked, client->conn);
    assert_true(PQgetSSLKeyPassHook_OpenSSL() == give_key_password);
}

/* PGoauthBearerRequest, which headers before 18 lack. */
struct token_request {
    const char *openid_configuration, *scope;
    void *async;
    void (*cleanup)(PGconn *, struct token_request *);
    const char *token;
};

static PGconn *cleaned;

static void clean_up_token(PGconn *conn, struct token_request *request)
{
    (void)request;
    cleaned = conn;
}

static int give_token(PGauthData type, PGconn *conn, void *data)
{
    struct token_request *request = data;
    assert_int_equal(type, PQAUTHDATA_OAUTH_BEARER_TOKEN);
    hooked = conn;
    request->token = "token";
    request->cleanup = clean_up_token;
    return 1;
}

TEST(oauth_hook_gets_the_programs_handle, BLOCKING)
{
    require_libpq(18);
    set_policy("TIMEOUT=0");
    PQsetAuthDataHook(give_token);
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct client *client = client_connect(
        "%s oauth_client_id=x oauth_issuer=https://localhost/.well-known/openid-configuration",
        proxy_conninfo(proxy));
    proxy_retarget(proxy, responder_start('R', "|||\nOAUTHBEARER||"));
    proxy_cut(proxy);
    assert_lost(client, "SELECT 1");
    assert_ptr_equal(hooked, client->conn);
    assert_ptr_equal(cleaned, client->conn);
}

/* A resolver that knows one name more, and can be made slow. */
static _Atomic(const char *) address_of_name = "127.0.0.1";
static atomic_uint lookups;
static atomic_bool is_resolver_slow, is_resolving;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    __typeof__(getaddrinfo) *real = (__typeof__(real))dlsym(RTLD_NEXT, "getaddrinfo");
    if (!name || strcmp(name, "db.test") != 0)
        return real(name, service, hints, found);
    lookups++;
    is_resolving = true;
    if (is_resolver_slow)
        sleep_ms(50);
    is_resolving = false;
    return real(address_of_name, service, hints, found);
}

TEST(known_address_is_tried_before_the_name_is_resolved, BOTH_FACES)
{
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct client *client = client_connect("%s host=db.test", proxy_conninfo(proxy));
    proxy_cut(proxy);
    assert_runs(client, "SELECT 1");
    assert_connections(proxy, 2);
    assert_int_equal(lookups, 1);
    assert_true(client_reset(client));
    assert_int_equal(lookups, 2);
}

TEST(refusal_at_an_address_that_the_name_has_left_is_not_final, BLOCKING)
{
    set_policy("TIMEOUT=300ms");
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct client *stays = client_connect("%s host=db.test", proxy_conninfo(proxy));
    struct client *moves = client_connect("%s host=db.test", proxy_conninfo(proxy));
    proxy_retarget(proxy, refuser_start("28000", "who are you"));
    proxy_cut(proxy);
    assert_lost(stays, "SELECT 1");
    assert_logged("event=refused reason=login_refused", 1);
    address_of_name = "127.0.0.2"; /* where the server is yet to listen */
    assert_lost(moves, "SELECT 1");
    assert_logged("event=refused reason=timeout", 1);
    assert_connections(proxy, 4);
}

TEST(fork_waits_until_a_heal_holds_no_lock_of_a_library, BLOCKING)
{
    set_policy("TIMEOUT=1min");
    struct proxy *proxy = proxy_start(server_shared()->port);
    struct client *client = client_connect("%s host=db.test", proxy_conninfo(proxy));
    proxy_retarget(proxy, 0);
    proxy_cut(proxy);
    is_resolver_slow = true;
    struct pending *read = pending_query(client, "SELECT 1");
    AWAIT(is_resolving);
    int64_t start = now_ms();
    pid_t child = fork();
    if (!child)
        _exit(is_resolving);
    /* The fork waits for half a second at most, which a starved machine may use up. */
    bool gave_up = now_ms() - start >= 499;
    assert_true(process_wait(child) == 0 || gave_up);
    proxy_retarget(proxy, server_shared()->port);
    assert_ok(pending_reply(read));
}

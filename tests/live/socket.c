/* The number from PQsocket stays valid across a heal, and acts as the real socket does. */
#include "live/outage/pending.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

static bool wait_by_select(int socket, int epoll)
{
    (void)epoll;
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(socket, &readable);
    return select(socket + 1, &readable, NULL, NULL, &(struct timeval){PATIENCE_MS / 1000, 0}) == 1;
}

static bool wait_by_poll(int socket, int epoll)
{
    (void)epoll;
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    return poll(&watched, 1, PATIENCE_MS) == 1 && !(watched.revents & POLLNVAL);
}

static bool wait_by_epoll(int socket, int epoll)
{
    struct epoll_event event;
    return epoll_wait(epoll, &event, 1, PATIENCE_MS) == 1 && event.data.u64 == ~(uint64_t)socket;
}

static const struct waiter {
    const char *name;
    bool (*wait)(int socket, int epoll);
    uint32_t events;
} waiters[] = {
    {"select", wait_by_select, 0},
    {"poll", wait_by_poll, 0},
    {"epoll", wait_by_epoll, EPOLLIN},
    {"edge_triggered_epoll", wait_by_epoll, EPOLLIN | EPOLLET},
};

/* As some event loops do, it waits before it first asks whether the result is there. */
static void assert_wakes(struct scene scene, const struct waiter *waiter, int socket, int epoll)
{
    PGconn *conn = scene.client->conn;
    assert_true(PQsendQuery(conn, "SELECT 7 " MARK));
    do {
        assert_true(waiter->wait(socket, epoll));
        assert_true(PQconsumeInput(conn));
    } while (waiter->events & EPOLLET ? PQconsumeInput(conn) && PQisBusy(conn) : PQisBusy(conn));
    assert_rows(client_collect(scene.client, 1), "7");
    assert_int_equal(PQsocket(conn), socket);
}

TEST_ROWS(waiter_wakes_on_the_number_that_it_read_at_first, BLOCKING, waiters)
{
    struct scene scene = scene_after("", "");
    int socket = PQsocket(scene.client->conn);
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = row->events, .data.u64 = ~(uint64_t)socket};
    assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event), 0);

    assert_wakes(scene, row, socket, epoll);
    scene_terminate(scene);
    assert_wakes(scene, row, socket, epoll);
    proxy_lose_reply(scene.proxy, MARK);
    assert_wakes(scene, row, socket, epoll);

    assert_connections(scene.proxy, 3);
    assert_int_equal(epoll_wait(epoll, &event, 1, 0), 0);
    assert_int_equal(epoll_ctl(epoll, EPOLL_CTL_DEL, socket, NULL), 0);
}

/* Above the standard three, and only those that lack these flags. */
static unsigned count_descriptors(int lacking)
{
    DIR *directory = opendir("/proc/self/fd");
    REQUIRE(directory);
    unsigned count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        count += descriptor > STDERR_FILENO && !(fcntl(descriptor, F_GETFD) & lacking);
    }
    closedir(directory);
    return count;
}

TEST(no_descriptor_leaks_and_finish_closes_the_link, BOTH_FACES)
{
    struct server *server = server_shared();
    unsigned before = count_descriptors(0);
    unsigned inheritable = count_descriptors(FD_CLOEXEC);
    struct client *client = client_connect("%s", server->conninfo);
    unsigned after_one_heal = 0;
    for (int heals = 1; heals <= 5; heals++) {
        assert_runs(client, "SELECT 1");
        server_terminate(server);
        assert_runs(client, "SELECT 1");
        if (heals == 1)
            after_one_heal = count_descriptors(0);
    }
    assert_int_equal(count_descriptors(0), after_one_heal);
    assert_true(client_reset(client));
    assert_int_equal(count_descriptors(FD_CLOEXEC), inheritable);
    client_finish(client);
    assert_int_equal(count_descriptors(0), before);
    server_await(server, "SELECT count(*) = 0 FROM pg_stat_activity WHERE client_port > 0");
}

static PGconn *discard(const struct scene *scene)
{
    PGconn *conn = scene->client->conn;
    REQUIRE(dup2(open("/dev/null", O_RDWR | O_CLOEXEC), PQsocket(conn)) >= 0);
    return conn;
}

static struct text discard_as_rails_does(const void *scene)
{
    PQfinish(discard(scene));
    return text_of("discarded");
}

static struct text discard_and_roll_back(const void *scene)
{
    PQclear(PQexec(discard(scene), "ROLLBACK"));
    return text_of("rolled back");
}

static struct text discard_and_commit(const void *scene)
{
    PQclear(PQexec(discard(scene), "COMMIT"));
    return text_of("committed");
}

static const struct {
    const char *name;
    const char *policy;
    struct text (*story)(const void *);
} children[] = {
    {"rollback", "", discard_and_roll_back},
    {"rollback_under_exact", "RETRY=exact", discard_and_roll_back},
    {"commit_under_replay", "RETRY=exact TRANSACTIONS=replay", discard_and_commit},
};

TEST_ROWS(child_that_uses_a_discarded_connection_leaves_the_parents_link_alone, BOTH_FACES,
          children)
{
    set_policy(row->policy);
    struct server *server = server_shared();
    struct scene scene = {server, .client = client_connect("%s", server->conninfo)};
    assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (1)");
    story_in_child(row->story, &scene);
    assert_runs(scene.client, "COMMIT");
    assert_table(server, "1");
}

static struct text discard_and_read(const void *scene)
{
    PGconn *conn = discard(scene);
    PQconsumeInput(conn);
    return text_of("%s", PQresStatus(PQresultStatus(PQgetResult(conn))));
}

TEST(child_does_not_resend_its_parents_write, ASYNC)
{
    set_policy("RETRY=exact");
    struct server *server = server_shared();
    struct scene scene = {server, .client = client_connect("%s", server->conninfo)};
    assert_runs(scene.client, "SELECT 1");
    assert_true(PQsendQuery(scene.client->conn, "INSERT INTO t VALUES (1)"));
    struct text seen = story_in_child(discard_and_read, &scene);
    assert_string_equal(seen.text, "PGRES_FATAL_ERROR");
    assert_ok(client_collect(scene.client, 1));
    assert_table(server, "1");
}

static struct text discard_and_end_copy(const void *scene)
{
    PGconn *conn = discard(scene);
    PQputCopyEnd(conn, NULL);
    PQclear(PQexec(conn, "SELECT 1"));
    return text_of("ended");
}

TEST(child_cannot_end_its_parents_copy, BOTH_FACES)
{
    struct server *server = server_shared();
    struct scene scene = {server, .client = client_connect("%s", server->conninfo)};
    assert_int_equal(client_query(scene.client, "COPY t FROM STDIN").status, PGRES_COPY_IN);
    story_in_child(discard_and_end_copy, &scene);
    assert_int_equal(PQputCopyData(scene.client->conn, "7\n", 2), 1);
    assert_ok(client_collect(scene.client, PQputCopyEnd(scene.client->conn, NULL)));
    assert_table(server, "7");
}

static const struct {
    const char *name;
    bool is_healed;
} links[] = {{"original", false}, {"replacement", true}};

TEST_ROWS(child_that_discards_the_connection_leaves_the_parents_link_alone, BOTH_FACES, links)
{
    struct scene scene = scene_after("", "SELECT 1");
    if (row->is_healed)
        scene_terminate(scene);
    assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (1)");
    story_in_child(discard_as_rails_does, &scene);
    assert_runs(scene.client, "COMMIT");
    assert_table(scene.server, "1");
    assert_connections(scene.proxy, 1 + row->is_healed);
}

TEST(child_forked_during_a_heal_leaves_the_replacement_alone, BLOCKING)
{
    struct scene scene = scene_after("TIMEOUT=1min", "SELECT 1");
    scene_terminate(scene);
    proxy_arm(scene.proxy, (struct fault){TO_CLIENT, HOLD, .type = 'T'});
    struct pending *write = pending_query(scene.client, "INSERT INTO t VALUES (1)");
    AWAIT(proxy_counts(scene.proxy).held > 0);
    int cue[2];
    REQUIRE(pipe(cue) == 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        close(cue[1]);
        REQUIRE(read(cue[0], &(char){0}, 1) == 0);
        discard_as_rails_does(&scene);
        _exit(0);
    }
    proxy_release(scene.proxy);
    assert_ok(pending_reply(write));

    assert_script(scene.client, "BEGIN\nINSERT INTO t VALUES (2)");
    close(cue[1]);
    int status;
    assert_true(waitpid(child, &status, 0) == child && status == 0);
    assert_runs(scene.client, "COMMIT");
    assert_table(scene.server, "1,2");
}

static struct text heal_a_connection_of_its_own(const void *server)
{
    struct client *client = client_connect("%s", ((const struct server *)server)->conninfo);
    assert_runs(client, "SET app.x = 'child'");
    assert_lost(client, "SELECT pg_terminate_backend(pg_backend_pid())");
    return client_query(client, "SHOW app.x").rows;
}

TEST(forked_child_heals_its_own_connections, BOTH_FACES)
{
    struct server *server = server_shared();
    struct client *parent = client_connect("%s", server->conninfo);
    assert_script(parent, "BEGIN\nINSERT INTO t VALUES (1)");
    struct text seen = story_in_child(heal_a_connection_of_its_own, server);
    assert_string_equal(seen.text, "child");
    assert_runs(parent, "COMMIT");
    assert_table(server, "1");
}

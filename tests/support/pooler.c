#include "support/pooler.h"

#include "support/process.h"
#include "support/wire.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static bool is_listening(int port)
{
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = wire_loopback(port);
    bool is_accepted = connect(probe, (struct sockaddr *)&address, sizeof address) == 0;
    close(probe);
    return is_accepted;
}

static void start(struct pooler *pooler)
{
    const char *program = getenv("TEST_PGBOUNCER");
    struct text log = scratch_path("pgbouncer.log");
    pooler->pid = process_start((struct command){
        .arguments =
            ARGUMENTS(program ? program : "/usr/sbin/pgbouncer", pooler->configuration.text),
        .output = log.text,
        .unprivileged = true,
    });
    AWAIT(is_listening(pooler->port) || !process_is_alive(pooler->pid));
    if (!process_is_alive(pooler->pid))
        FAIL("PgBouncer did not start:\n%s", file_read(log.text));
}

struct pooler *pooler_new(const struct server *server, const char *mode, const char *settings)
{
    struct pooler *pooler = allocate_for_good(sizeof *pooler);
    pooler->port = port_reserve();
    pooler->configuration = scratch_path(text_of("pgbouncer%d.ini", pooler->port).text);
    struct text users = scratch_path("pgbouncer.users");
    file_write(users.text, "w", "\"postgres\" \"\"\n");
    file_write(pooler->configuration.text, "w",
               text_of("[databases]\n"
                       "postgres = host=127.0.0.1 port=%d\n"
                       "[pgbouncer]\n"
                       "listen_addr = 127.0.0.1\n"
                       "listen_port = %d\n"
                       "unix_socket_dir =\n"
                       "auth_type = trust\n"
                       "auth_file = %s\n"
                       "admin_users = postgres\n"
                       "server_login_retry = 0.1\n"
                       "pool_mode = %s\n"
                       "%s\n",
                       server->port, pooler->port, users.text, mode, settings)
                   .text);
    start(pooler);
    return pooler;
}

void pooler_restart(struct pooler *pooler)
{
    /* What SIGTERM and SIGINT wait for depends on the version. */
    REQUIRE(kill(pooler->pid, SIGKILL) == 0);
    process_wait(pooler->pid);
    start(pooler);
}

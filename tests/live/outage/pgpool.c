#include "live/outage/pgpool.h"

#include "support/process.h"

#include <stdlib.h>
#include <string.h>

static bool has_logged(const struct pgpool *pgpool, const char *text)
{
    char *log = file_read(pgpool->log.text);
    bool is_there = strstr(log, text);
    free(log);
    return is_there;
}

static struct text node(int number, const struct server *server, int weight)
{
    return text_of("backend_hostname%d = '127.0.0.1'\nbackend_port%d = %d\nbackend_weight%d = %d\n",
                   number, number, server->port, number, weight);
}

struct pgpool pgpool_new(const struct server *primary, const struct server *standby,
                         const char *settings)
{
    struct pgpool pgpool = {port_reserve(), scratch_path("pgpool.log")};
    struct text directory = scratch_path(""), configuration = scratch_path("pgpool.conf");
    struct text managers = scratch_path("pcp.conf");
    file_write(managers.text, "w", "");
    file_write(pgpool.log.text, "w", "");
    file_write(configuration.text, "w",
               text_of("backend_clustering_mode = 'streaming_replication'\n"
                       "listen_addresses = '127.0.0.1'\nport = %d\n"
                       "pcp_listen_addresses = '127.0.0.1'\npcp_port = %d\n"
                       "pid_file_name = '%s/pgpool.pid'\nsocket_dir = '%s'\n"
                       "pcp_socket_dir = '%s'\nwd_ipc_socket_dir = '%s'\nlogdir = '%s'\n"
                       "sr_check_user = 'postgres'\nnum_init_children = 4\n%s%s%s\n",
                       pgpool.port, port_reserve(), directory.text, directory.text, directory.text,
                       directory.text, directory.text, node(0, primary, !standby).text,
                       standby ? node(1, standby, 1).text : "", settings)
                   .text);
    pid_t pid = process_start((struct command){
        .arguments = ARGUMENTS("/usr/sbin/pgpool", "--dont-detach", "--discard-status", "-f",
                               configuration.text, "-F", managers.text),
        .output = pgpool.log.text,
        .unprivileged = true,
    });
    AWAIT(has_logged(&pgpool, "successfully started") || !process_is_alive(pid));
    if (!process_is_alive(pid))
        FAIL("Pgpool-II did not start:\n%s", file_read(pgpool.log.text));
    return pgpool;
}

bool pgpool_has_failed_over(const struct pgpool *pgpool)
{
    return has_logged(pgpool, "degenerate backend request");
}

#include "live/outage/standby.h"

struct server *standby_new_synchronous(struct server *primary)
{
    struct server *standby = server_new_standby(primary);
    server_configure(primary, "synchronous_standby_names = 'standby'");
    server_await(primary, "SELECT sync_state = 'sync' FROM pg_stat_replication");
    return standby;
}

struct server *standby_new_stale(struct server *primary)
{
    struct server *standby = server_new_standby(primary);
    server_await_replay(standby, primary);
    /* Before version 13 a reload is not enough. */
    server_stop(standby);
    server_configure(standby, "primary_conninfo = ''");
    server_start(standby);
    return standby;
}

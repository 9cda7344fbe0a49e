#include "support/partition.h"

#include "support/case.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

static struct text far_namespace;

#define RUN_NEAR(...) process_run((struct command){.arguments = ARGUMENTS(__VA_ARGS__)})
#define RUN_FAR(...)                                                                               \
    process_run((struct command){.arguments = ARGUMENTS(__VA_ARGS__),                              \
                                 .network_namespace = far_namespace.text})

static void enter_namespaces(void)
{
    if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0) {
        REQUIRE(errno == EPERM);
        case_skip("a network partition needs the right to make namespaces; run it as root");
    }
    int far = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    REQUIRE(far >= 0 && unshare(CLONE_NEWNET) == 0);
    far_namespace = text_of("/proc/%d/fd/%d", getpid(), far);

    struct text hosts = scratch_path("hosts");
    partition_name("near.test", "192.0.2.1");
    REQUIRE(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    REQUIRE(mount(hosts.text, "/etc/hosts", NULL, MS_BIND, NULL) == 0);
}

static void lay_cable(void)
{
    RUN_NEAR("ip", "link", "add", "near", "type", "veth", "peer", "name", "far", "netns",
             far_namespace.text);
    RUN_NEAR("ip", "address", "add", "192.0.2.1/24", "dev", "near");
    RUN_FAR("ip", "address", "add", text_of("%s/24", FAR_ADDRESS).text, "dev", "far");
    RUN_FAR("ip", "address", "add", text_of("%s/24", OTHER_FAR_ADDRESS).text, "dev", "far");
    RUN_FAR("ip", "link", "set", "lo", "up");
    RUN_FAR("ip", "link", "set", "far", "up");
    RUN_NEAR("ip", "link", "set", "lo", "up");
    RUN_NEAR("ip", "link", "set", "near", "up");
    RUN_FAR("nft", "add table ip wall;"
                   "add chain ip wall arriving { type filter hook input priority 0; };"
                   "add chain ip wall leaving { type filter hook output priority 0; }");
}

struct server *partition_open(void)
{
    enter_namespaces();
    lay_cable();
    struct server *server = server_new();
    server_stop(server);
    server->network_namespace = far_namespace.text;
    server_configure(server, "listen_addresses = '" FAR_ADDRESS "," OTHER_FAR_ADDRESS "'");
    server_set_hba(server, "host all all 192.0.2.0/24 trust");
    server_start(server);
    return server;
}

void partition_filter(const char *rule)
{
    RUN_FAR("nft", text_of("add rule ip wall arriving %s", rule).text);
}

void partition_isolate(const char *address)
{
    RUN_FAR("nft", text_of("add rule ip wall arriving ip daddr %s drop;"
                           "add rule ip wall leaving ip saddr %s drop",
                           address, address)
                       .text);
}

void partition_name(const char *name, const char *address)
{
    /* Before version 15, a server's statistics collector needs localhost. */
    file_write(scratch_path("hosts").text, "w",
               text_of("127.0.0.1 localhost\n%s %s\n", address, name).text);
}

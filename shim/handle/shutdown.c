#include "handle/shutdown.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

/* The kernel's struct tcp_info, which has grown past glibc's. */
struct tcp_facts {
    uint8_t state;
    uint8_t before_acknowledged[119];
    uint64_t bytes_acknowledged;
    uint8_t before_sent[72];
    uint64_t bytes_sent;
    uint64_t bytes_sent_again;
};

static bool tcp_ended_here(const struct tcp_facts *facts)
{
    if (facts->state != TCP_CLOSE)
        return facts->state != TCP_CLOSE_WAIT && facts->state != TCP_LAST_ACK;
    /* The SYN counts as one byte, and a FIN from this side as another. */
    return facts->bytes_sent &&
           facts->bytes_acknowledged == facts->bytes_sent - facts->bytes_sent_again + 2;
}

static bool unix_peer_is_open(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)status.st_ino,
         .udiag_show = UDIAG_SHOW_PEER,
         .udiag_cookie = {~0U, ~0U}},
    };
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct nlattr attribute;
        uint32_t peer_inode;
    } reply = {0};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool answered = send(kernel, &request, sizeof request, 0) == sizeof request &&
                    recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply;
    close(kernel);
    return answered && reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
           reply.attribute.nla_type == UNIX_DIAG_PEER && reply.peer_inode;
}

bool shutdown_was_local(int descriptor)
{
    struct pollfd ended = {descriptor, POLLRDHUP, 0};
    if (descriptor < 0 || poll(&ended, 1, 0) != 1)
        return false;
    struct tcp_facts facts = {0};
    socklen_t size = sizeof facts;
    return getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &facts, &size) == 0
               ? tcp_ended_here(&facts)
               : unix_peer_is_open(descriptor);
}

#include "support/wire.h"

#include "support/check.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

uint32_t wire_number(const char *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return ntohl(number);
}

size_t wire_message_size(const char *header)
{
    return 1 + (size_t)wire_number(header + 1);
}

bool wire_send(int socket, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent > 0)
            done += (size_t)sent;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool wire_receive(int socket, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(socket, (char *)bytes + done, size - done, 0);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

struct sockaddr_in wire_loopback(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

int wire_bind(int *port)
{
    int bound = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = wire_loopback(0);
    socklen_t size = sizeof address;
    REQUIRE(bound >= 0 && bind(bound, (struct sockaddr *)&address, size) == 0);
    REQUIRE(getsockname(bound, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return bound;
}

/* The little of sockets and of PostgreSQL's protocol that the proxy and the observer share. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WIRE_HEADER = 5 /* a type byte, then a length that counts itself */
};

uint32_t wire_number(const char *bytes);
size_t wire_message_size(const char *header);

/* Each moves all the bytes, or returns false. Neither raises SIGPIPE. */
bool wire_send(int socket, const void *bytes, size_t size);
bool wire_receive(int socket, void *bytes, size_t size);

struct sockaddr_in wire_loopback(int port);
/* Binds a new socket to a free port of 127.0.0.1. */
int wire_bind(int *port);

/* What this process has learned about the servers that it reached, for all its connections. */
#pragma once

#include <stdint.h>

uint64_t endpoint_of(const char *host, const char *port, const char *database);

/* The latest timeline that this cluster has shown at this endpoint, or 0. */
uint32_t endpoint_timeline(uint64_t endpoint, uint64_t cluster);
void endpoint_note_timeline(uint64_t endpoint, uint64_t cluster, uint32_t timeline);

/* A set of facts that were denied to a login. It is forgotten in time, as grants may change. */
unsigned endpoint_denials(uint64_t login);

/* Returns those of them that this process had never been denied there. */
unsigned endpoint_note_denials(uint64_t login, unsigned facts);

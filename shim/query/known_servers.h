/* What this process has learned about the servers that it reached, for all its connections. */
#pragma once

#include "query/server_state.h"

/* A hash. The database counts, since a pooler may route by it. */
uint64_t known_address(const char *host, const char *port, const char *database);

/* The latest timeline that this cluster has shown at this address, or 0. */
uint32_t known_timeline(uint64_t address, uint64_t cluster);
void known_timeline_add(uint64_t address, uint64_t cluster, uint32_t timeline);

/* A set of facts that were denied to a login. It is forgotten in time, as grants may change. */
unsigned known_denials(uint64_t login);

/* Returns those of them that this process had never been denied there. */
unsigned known_denials_add(uint64_t login, unsigned facts);

/* A server's cluster and timeline are costly to ask, and last until it restarts or recovers. */
void known_server_add(uint64_t login, const struct server_state *server, uint64_t cluster);
bool known_server_is_likely(uint64_t login);

/* Fills in the timeline of a primary, and returns the cluster, or 0 if the server is a new one. */
uint64_t known_server_recall(uint64_t login, struct server_state *server);

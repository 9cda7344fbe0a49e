/* Two network namespaces joined by a cable, with a firewall at the far end. They have no names, so
 * they vanish with the case, and nothing outside them changes. */
#pragma once

#include "support/server.h"

#define FAR_ADDRESS "192.0.2.2"
#define OTHER_FAR_ADDRESS "192.0.2.3"

/* Moves this process to the near end, and returns a server that listens on both far addresses.
 * Call it before any thread starts. Skips the case if the user lacks the rights. */
struct server *partition_open(void);

/* Applies an nftables rule, such as "tcp sport 4000 drop", to what arrives at the far end. */
void partition_filter(const char *rule);
/* No packet reaches or leaves this far address any more. */
void partition_isolate(const char *address);

/* For this process only, the name now resolves to the address. */
void partition_name(const char *name, const char *address);

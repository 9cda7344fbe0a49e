/* A request of a pipeline may have to wait for the answers to earlier ones. */
#pragma once

#include "engine/connection.h"

/* Whether one waits only so that PGHEAL_RETRY=exact can hold or probe it. */
bool drain_is_only_for_exact(const struct connection *connection);

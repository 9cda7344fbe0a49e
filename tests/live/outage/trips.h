/* Counts the times that a client has to wait for the server, however many messages it sends. */
#pragma once

#include "support/case.h"

/* Slows the proxy down from now on. */
struct trips *trips_watch(struct proxy *proxy);
/* Round trips since the last call. A starved client can be counted too often, never too seldom. */
unsigned trips_take(struct trips *trips);

/* Invariants. Only a debug build checks them, since pgheal must never end its host. */
#pragma once

#ifdef PGHEAL_DEBUG
#include <assert.h>
#define ASSERT(condition) assert(condition)
#else
/* Compiled but never evaluated, so the names in it stay valid and count as used. */
#define ASSERT(condition) ((void)(0 && (condition)))
#endif

/* Keeps a fork from copying a lock that one of pgheal's connects holds in another thread. GSSAPI,
 * OpenSSL and the resolver take such locks, and the child would hang at its first connect. */
#pragma once

/* Between the two, a fork by another thread waits, though not for long. */
void fork_guard_enter(void);
void fork_guard_leave(void);

/* An epoll set watches a socket and not its number, so it must be told when one takes the other's
 * place. Linux lists each set's entries under /proc. */
#pragma once

#include <stdbool.h>

/* Spares the search the sets that pgheal makes, of which an outage may bring thousands. */
void epoll_note_own(int set, bool is_own);

/* Whether any set of this process watches the descriptor. */
bool epoll_watches(int descriptor);

/* As dup3, after which every set that watched the descriptor watches its new socket. */
void epoll_replace(int source, int descriptor);

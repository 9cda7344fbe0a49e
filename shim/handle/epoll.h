/* An epoll set watches a socket and not its number, so it must be told when one takes the other's
 * place. Linux lists each set's entries under /proc. */
#pragma once

/* Takes the descriptor out of every set of this process. */
void epoll_withdraw(int descriptor);

/* As dup3, after which every set that watched the descriptor watches its new socket. */
void epoll_replace(int source, int descriptor);

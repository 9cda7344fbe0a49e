/* An epoll set watches a socket and not its number, so it must be told when one takes the other's
 * place. Linux lists each set's entries under /proc. */
#pragma once

#include "base/buffer.h"

/* Takes the descriptor out of every set of this process, and returns how it was registered. */
struct buffer epoll_withdraw(int descriptor);

void epoll_enrol(int descriptor, const struct buffer *registrations);

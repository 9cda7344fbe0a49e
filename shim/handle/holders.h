/* What else of the program's holds the file behind a number: its epoll sets, and the copies that it
 * made with dup. They do not follow when another file takes the number, and would never wake it
 * again. Linux lists them under /proc. */
#pragma once

#include <stdbool.h>

struct held {
    int number;
    int timer;    /* -1, or the file is an epoll set that holds this timer */
    int own_copy; /* libpq's or pgheal's, or -1 */
};

/* Spares the search the sets that pgheal makes, of which an outage may bring thousands. */
void holders_note_own_set(int set, bool is_own);

bool holders_exist(struct held held);

/* As dup3, after which the copies and the sets have the new file too. */
void holders_replace(struct held held, int source);

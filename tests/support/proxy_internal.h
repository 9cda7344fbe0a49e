/* Shared by proxy.c, which takes the test's orders, and proxy_link.c, which carries one link. */
#pragma once

#include "support/proxy.h"

#include <pthread.h>

enum {
    MOST_FAULTS = 64
};

/* The proxy's lock guards all but the sockets' contents. */
struct link {
    struct proxy *proxy;
    struct link *next;
    int sockets[2]; /* where each direction leads; -1 when closed */
    bool is_open;   /* on the client's side */
    bool is_opaque;
    bool is_logged_in;
    bool is_cut;       /* nothing more is forwarded, and whoever cut it closes it */
    bool is_late;      /* cut, but its last request is still to be forwarded */
    uint64_t primed;   /* a bit for each fault whose after_request has been seen */
    unsigned requests; /* those that ReadyForQuery answers */
    unsigned answers;
    bool is_doomed; /* doom strikes at the end of the answer to request number doomed_request */
    unsigned doomed_request;
    struct fault doom;
};

struct proxy {
    struct proxy *next; /* in this process */
    pthread_mutex_t lock;
    pthread_cond_t released;
    unsigned releases;
    int listener;
    int port;
    int target_port;
    char conninfo[128];
    struct link *links;
    struct fault faults[MOST_FAULTS]; /* spent when times is 0 */
    unsigned fault_count;
    struct text missed; /* describes a fault that was disarmed before it struck */
    struct proxy_counts counts;
    char *transcript; /* the clients' messages, whole */
    size_t transcript_size;
    bool transcript_overflowed;
};

/* A thread's body. Takes the link out of its proxy and frees it at the end. */
void *link_carry(void *argument);
/* With the lock held. */
void link_close(struct link *link, bool keep_server_side);

/* A loopback proxy that knows PostgreSQL's messages, counts them, and breaks links on cue.
 * An encrypted link is only carried. Every function may be called from any thread. */
#pragma once

#include "support/check.h"

enum direction {
    TO_SERVER,
    TO_CLIENT,
};

enum effect {
    CUT_BEFORE,        /* the message is not forwarded */
    CUT_AFTER,         /* it is the last to be forwarded */
    CUT_MIDWAY,        /* half of it is forwarded */
    CUT_WHEN_ANSWERED, /* TO_SERVER: the server finishes the request; the client sees no reply */
    CUT_AND_HOLD,      /* TO_SERVER: the client is cut off; the request arrives at proxy_release */
    /* These leave the link up. */
    HOLD,   /* it and those behind it wait for proxy_release */
    OMIT,   /* it alone is not forwarded */
    PASS,   /* only the action runs, and delays the message for as long as it takes */
    CANCEL, /* a simple query: its backend is cancelled just before it reaches the text */
};

/* Strikes a message that meets every condition given. The messages of a login, up to the first
 * ReadyForQuery, meet none unless during_login is set. */
struct fault {
    enum direction direction;
    enum effect effect;
    char type;                 /* such as 'Q' or 'D' */
    const char *text;          /* bytes that the message holds */
    const char *after_request; /* bytes that the client has sent on this link since the arming */
    bool during_login;
    unsigned skip;          /* how many such messages pass first */
    unsigned times;         /* 0 means once */
    bool keep_server_side;  /* the server is not told of the cut */
    bool may_miss;          /* the case passes even if this never strikes */
    void (*action)(void *); /* runs before the client can see the effect; other links go on */
    void *argument;
};

struct proxy_counts {
    unsigned connections; /* accepted, less the cancel requests */
    unsigned clear_logins;
    unsigned cancels;
    unsigned open;        /* links whose client side is open */
    unsigned faults;      /* times that a fault struck */
    unsigned held;        /* messages that are waiting for proxy_release */
    unsigned messages[2]; /* after login, by direction */
};

struct proxy *proxy_start(int target_port);
int proxy_port(const struct proxy *proxy);
/* host, port, user and dbname */
const char *proxy_conninfo(const struct proxy *proxy);
/* For new links. With port 0, or nothing listening there, they are accepted and closed. */
void proxy_retarget(struct proxy *proxy, int target_port);

/* Several may be armed; the earliest that matches strikes. The strings must stay valid. */
void proxy_arm(struct proxy *proxy, struct fault fault);
void proxy_disarm(struct proxy *proxy);
/* The next request that holds the text never reaches the server. */
void proxy_lose_request(struct proxy *proxy, const char *text);
/* The next request that holds the text is carried out, and its whole reply is lost. */
void proxy_lose_reply(struct proxy *proxy, const char *text);
void proxy_release(struct proxy *proxy);

/* Fails if any proxy of this process was armed with a fault that had to strike and never did,
 * disarmed or not. The runner calls it at the end of each case. */
void proxy_require_strikes(void);

/* Closes every link now, with no word from the server. */
void proxy_cut(struct proxy *proxy);
/* After the server closed its side: returns once every client can see that. */
void proxy_await_closed(struct proxy *proxy);

struct proxy_counts proxy_counts(struct proxy *proxy);
/* How many messages from clients held the text, whether or not they were forwarded. */
unsigned proxy_sends(struct proxy *proxy, const char *text);

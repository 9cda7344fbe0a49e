/* The routines that the session has called by name, directly or through each other. */
#pragma once

#include "base/table.h"
#include "session/profile.h"

enum {
    ROUTINES_LIMIT = 50000,
    /* What a rollback does not undo. */
    STATE_BEYOND_ROLLBACK = SQL_STATE_LOCK | SQL_STATE_LIBRARY | SQL_STATE_PREPARED,
    STATE_OF_SESSION = SQL_STATE_ANY & ~SQL_STATE_TRANSACTION_LOCK,
    /* What the server can be asked about. */
    STATE_READABLE = SQL_STATE_LOCK | SQL_STATE_TEMP | SQL_STATE_CURSOR | SQL_STATE_LISTEN,
    /* Beside enum sql_state: the session has used it at all. Only a reset clears this. */
    STATE_USED = SQL_STATE_ANY + 1,
};

enum routine_lookup {
    ROUTINE_WANTED,  /* its profile is looked for after each call, and asked for if there is none */
    ROUTINE_MISSING, /* the catalog had nothing of the name, which may have been an alias */
    ROUTINE_UNASKED, /* a built-in, or one whose look-up failed: a heal reads the catalog */
};

/* Each mask holds enum sql_state. */
struct routine {
    struct entry entry;
    const char *encoding; /* of the name */
    uint64_t database;    /* under which its profile is published */
    const struct profile *profile;
    enum routine_lookup lookup;
    unsigned suspected;    /* what calls in finished transactions may have left */
    unsigned owed;         /* of that, what no profile has accounted for */
    unsigned left;         /* of that, what it may really have left and pgheal cannot restore */
    unsigned merged;       /* for which its profile's mentions are among the session's names */
    unsigned settled;      /* for which it was accounted in the pass below */
    unsigned settled_in;   /* that pass of calls_settle */
    unsigned last_stretch; /* the newest that names it */
    bool in_transaction;   /* called in the open one */
    bool is_queued;
    bool is_just_read;  /* this session has made its profile, after the calls that are owed */
    bool ran_unchecked; /* some call was accounted for by a profile from before it */
    bool must_exist;    /* a call that can be nothing else has succeeded */
    bool is_opaque;     /* why it has left something */
    bool is_built_in;
    bool looked_up; /* the next two are known */
    bool is_volatile;
    bool may_commit;
};

struct routines {
    struct table names;
    struct buffer called; /* struct routine *, in the open transaction */
    struct buffer queue;  /* struct routine *, owed and waiting for a profile */
    size_t asked;         /* how many of those the query in hand is about */
    unsigned passes;
    int server_version;
};

/* Each of these three fails only for lack of memory. */
struct routine *routines_name(struct routines *routines, const char *name, const char *encoding,
                              uint64_t database);
bool routines_call(struct routines *routines, struct routine *routine);
bool routines_owe(struct routines *routines, struct routine *routine, unsigned states);

bool routines_end_transaction(struct routines *routines, bool committed);

/* The session itself has created, altered or dropped a routine of this name. */
void routines_redefine(struct routines *routines, const char *name, uint64_t database);

/* The session is known to hold nothing unseen of these kinds. */
void routines_clear(struct routines *routines, unsigned states);

/* The session's, or else the process's. NULL if there is none that is up to date. */
const struct profile *routine_profile(const struct routine *routine);

void routines_free(struct routines *routines);

/* The requests that give a new backend the session's settings and channels. */
#pragma once

#include "session/session.h"

struct script {
    struct buffer requests; /* struct request *, each owned */
    size_t next;
    bool failed; /* for lack of memory */
};

struct restoration {
    const struct dialect *found;  /* the new backend's; NULL to leave its defaults alone */
    const char *search_path;      /* the old backend's default, where the new one's differs */
    const char *application_name; /* the same */
    int pid;                      /* of the backend, as the connection tells it */
    bool logs_in_to_role;         /* by a default or an option */
    bool roles_first;             /* for settings that only the role, not the login, may make */
    bool channels;
};

void restore_write(struct script *script, const struct session *session,
                   struct restoration restoration);

/* NULL at the end. */
const struct request *script_next(struct script *script);
void script_free(struct script *script);

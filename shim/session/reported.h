/* The parameters by which the server describes a session, beyond those of its dialect. */
#pragma once

#include "libpq/copy.h"

#include <stdint.h>

enum {
    APPLICATION_NAME_SIZE = 64
};

struct reported {
    uint64_t authority; /* a hash of session_authorization and is_superuser; 0 if not known */
    bool is_read_only;  /* by default; told from PostgreSQL 14 on */
    char application_name[APPLICATION_NAME_SIZE];
};

void reported_read(struct reported *reported, const struct libpq *pq, PGconn *conn);
bool reported_equal(const struct reported *one, const struct reported *other);

#pragma once

#include "support/case.h"
#include "support/dialogue.h"

#include <stdlib.h>

/* The path of something that loader.mk built from fixtures/. */
static inline struct text fixture(const char *name)
{
    return text_of("%s/%s", getenv("FIXTURES"), name);
}

/* From here on, the case runs the fixtures that were built for musl. See musl-libpq. */
static inline void use_musl(void)
{
    setenv("FIXTURES", text_of("%s", getenv("MUSL_FIXTURES")).text, 1);
    unsetenv("LD_LIBRARY_PATH"); /* scripts/matrix puts a libpq for glibc there */
    setenv("PGSSLMODE", "disable", 1);
    setenv("PGGSSENCMODE", "disable", 1);
}

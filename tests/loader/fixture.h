#pragma once

#include "support/case.h"
#include "support/dialogue.h"

#include <stdlib.h>

/* The path of something that loader.mk built from fixtures/. */
static inline struct text fixture(const char *name)
{
    return text_of("%s/%s", getenv("FIXTURES"), name);
}

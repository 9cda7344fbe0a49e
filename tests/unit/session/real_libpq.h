/* For unit tests of code that takes a struct libpq. */
#pragma once

#include "libpq/copy.h"

/* The functions of the libpq that tests are built with, with nothing of pgheal's in between. */
const struct libpq *real_libpq(void);

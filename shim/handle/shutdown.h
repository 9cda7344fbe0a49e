/* Tells the program's own shutdown() from a loss: to libpq both are an end of file. */
#pragma once

#include <stdbool.h>

bool shutdown_was_local(int descriptor);

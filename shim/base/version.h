#pragma once

/* The Makefile and the packages read it from this line. */
#define PGHEAL_VERSION "0.1.0"

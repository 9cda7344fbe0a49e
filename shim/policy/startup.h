/* The PGHEAL variables that the process started with. PHP-FPM and others clear the environment, or
 * overwrite it with a process title, before the first connection. */
#pragma once

/* Laid out as environ is. NULL if there were none. */
char *const *startup_environment(void);

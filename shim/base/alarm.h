/* A descriptor for a program to wait on, where pgheal waits only for time to pass. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Becomes readable at the deadline, by clock_now. In a Ruby process it is a socket, and becomes
 * readable after about 200 ms whatever the deadline. -1 if none can be had. */
int alarm_open(int64_t deadline);

/* Whether this is such a process. */
bool alarm_is_socket(void);

/* Makes it readable now. */
void alarm_set_off(int alarm);

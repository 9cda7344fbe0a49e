#pragma once

/* For what every ordinary statement runs. The linker puts these side by side. That matters more
 * than their instructions, since the server's turn leaves the caches and the TLB cold. */
#define HOT __attribute__((hot))

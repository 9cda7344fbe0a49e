/* The program that is measured: worker WORK SIZE ping|plain CONNINFO DIRECT CROWD.
 * Its standard input is a socket. It answers once when it is ready, and then answers each byte with
 * one measurement, as a double. */
#include "bench/work.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void answer(double value)
{
    REQUIRE(write(STDIN_FILENO, &value, sizeof value) == sizeof value);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 7);
    const struct work *work = work_named(argv[1]);
    static struct session session;
    session = (struct session){.size = (unsigned)strtoul(argv[2], NULL, 10),
                               .ping = strcmp(argv[3], "ping") == 0,
                               .conninfo = argv[4],
                               .direct_conninfo = argv[5],
                               .crowd_conninfo = argv[6]};
    srandom((unsigned)getpid());
    work->set_up(&session);
    answer(0);
    for (char cue; read(STDIN_FILENO, &cue, 1) == 1;)
        answer(work->measure(&session));
    return EXIT_SUCCESS;
}

/* Runs where psql cannot: on an old glibc, on musl, or emulated. It reaches libpq through dlsym on
 * a handle, as ctypes does, and reads a setting back after its backend is terminated. */
#include <dlfcn.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define CALL(name, ...) ((__typeof__(name) *)dlsym(libpq, #name))(__VA_ARGS__)

int main(int argc, char **argv)
{
    void *libpq = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!libpq) {
        fprintf(stderr, "usage: probe LIBPQ CONNINFO (%s)\n", dlerror());
        return 2;
    }
    char libc[32] = "no glibc";
    confstr(_CS_GNU_LIBC_VERSION, libc, sizeof libc);
    puts(libc);

    /* Were the wrapper to call the real dlsym, and not jump to it, this would skip pgheal. */
    Dl_info next;
    void *found = dlsym(RTLD_NEXT, "dlsym");
    printf("next %s\n", found && dladdr(found, &next) ? next.dli_fname : "unknown");

    PGconn *victim = CALL(PQconnectdb, argv[2]);
    PGconn *other = CALL(PQconnectdb, argv[2]);
    CALL(PQclear, CALL(PQexec, victim, "SET app.tenant = 'acme'"));
    char terminate[64];
    snprintf(terminate, sizeof terminate, "SELECT pg_terminate_backend(%d)",
             CALL(PQbackendPID, victim));
    CALL(PQclear, CALL(PQexec, other, terminate));
    poll(&(struct pollfd){.fd = CALL(PQsocket, victim), .events = POLLRDHUP}, 1, 60000);

    PGresult *result = CALL(PQexec, victim, "SHOW app.tenant");
    printf("tenant %s\n", CALL(PQntuples, result) ? CALL(PQgetvalue, result, 0, 0) : "lost");
    CALL(PQclear, result);
    CALL(PQfinish, victim);
    CALL(PQfinish, other);
    return 0;
}

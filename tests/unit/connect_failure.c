/* What libpq's message about a failed connect is taken to mean. */
#include "reconnect/failure.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define A "connection to server at \"a\" (10.0.0.1), port 5432 failed: "
#define B "Verbindung zum Server auf »b« (10.0.0.2), Port 5432 fehlgeschlagen: "
#define WHERE "LOCATION:  InitPostgres, postinit.c:941\n"
#define DOWN "Connection refused\n\tIs the server running on that host?\n"
#define NO_ENTRY "FATAL:  28000: no pg_hba.conf entry for host \"c\", no encryption\n" WHERE
#define FULL "FATAL:  53300: sorry, too many clients already\n" WHERE

static void message_is_judged_by_the_try_that_tells(void **state)
{
    static const struct {
        const char *message;
        enum failure failure;
    } examples[] = {
        {"", FAILURE_NO_ANSWER},
        {A DOWN, FAILURE_NO_ANSWER},
        {B "FATAL:  57P03: das Datenbanksystem fährt herunter\nORT:  f, postmaster.c:2\n",
         FAILURE_NOT_NOW},
        {B "ВАЖНО:  28P01: пользователь не прошёл проверку\n", FAILURE_REFUSED},
        {A "FATAL:  57P03\n", FAILURE_NOT_NOW},
        {A "FATAL:  P0001: two\nlines\nCONTEXT:  f()\n" WHERE, FAILURE_REFUSED},
        {A "FATAL:  40001: conflict\nDETAIL:  Recovery.\n" WHERE, FAILURE_NOT_NOW},
        {A "FATAL:  08P01: SASL authentication failed\n", FAILURE_REFUSED},
        {A "FATAL:  08P01: no such database: x\n", FAILURE_REFUSED},
        {A "FATAL:  08P01: query_wait_timeout\n", FAILURE_NO_ANSWER},
        {A "FATAL:  XX000: pgpool is not accepting any new connections\nDETAIL:  down\n",
         FAILURE_NO_ANSWER},
        {A "server does not support SSL, but SSL was required\n", FAILURE_NO_TLS},
        {A "SSL error: certificate verify failed\n", FAILURE_DISTRUST},
        {A "could not create socket: Too many open files\n", FAILURE_DISTRUST},
        {A "keepalives parameter must be an integer\n", FAILURE_DISTRUST},
        {A "could not load private key file \"k\": bad decrypt\n", FAILURE_DISTRUST},
        {"connection to server at \"certificates\", port 5432 failed: " DOWN, FAILURE_NO_ANSWER},
        /* Under sslmode=prefer, with a rule for only one of the two tries. */
        {A NO_ENTRY A FULL, FAILURE_FULL},
        {A FULL A NO_ENTRY, FAILURE_FULL},
        {A NO_ENTRY A DOWN, FAILURE_NO_ANSWER},
        {A "FATAL:  28P01: nein\n" WHERE A NO_ENTRY, FAILURE_REFUSED},
        {A "FATAL:  28P01: nein\n" WHERE A DOWN, FAILURE_REFUSED},
        {NO_ENTRY NO_ENTRY, FAILURE_REFUSED},
        /* With two hosts. */
        {A DOWN B FULL, FAILURE_FULL},
        {A FULL B NO_ENTRY, FAILURE_REFUSED},
        /* At the usual verbosity. */
        {A "FATAL:  the database system is starting up\n", FAILURE_NOT_NOW},
        {A "FATAL:  the database system is not yet accepting connections\nDETAIL:  Not yet.\n",
         FAILURE_NOT_NOW},
        {A "FATAL:  permission denied for database \"d\"\nDETAIL:  No privilege.\n",
         FAILURE_REFUSED},
        {A "FATAL:  no pg_hba.conf entry for host \"c\"\n" A
           "FATAL:  sorry, too many clients already\n",
         FAILURE_FULL},
        {A "FATAL:  sorry, too many clients already\n" A
           "FATAL:  no pg_hba.conf entry for host \"c\"\n",
         FAILURE_FULL},
        {A "FATAL:  the database system is shutting down\n" B "FATAL:  role \"r\" does not exist\n",
         FAILURE_REFUSED},
        {A "FATAL:  the database system is shutting down\n" B DOWN, FAILURE_NO_ANSWER},
        {B "FATAL:  das Datenbanksystem startet\n", FAILURE_UNEXPLAINED},
    };
    (void)state;
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
        enum failure failure = failure_in(examples[i].message, (const char *[]){NULL});
        if (failure != examples[i].failure)
            fail_msg("%d, not %d, for: %s", failure, examples[i].failure, examples[i].message);
    }
}

static void password_is_not_sent_again_to_learn_why_it_failed(void **state)
{
    const char *names[] = {"b", "shop", NULL};
    (void)state;
    assert_int_equal(
        failure_in(B "FATAL:  Passwort-Authentifizierung für Benutzer »b« fehlgeschlagen\n", names),
        FAILURE_REFUSED);
    assert_int_equal(
        failure_in(B "FATAL:  die verbleibenden Verbindungen sind reserviert\n", names),
        FAILURE_UNEXPLAINED);
    assert_int_equal(failure_in(A "FATAL:  too many connections for role \"b\"\n", names),
                     FAILURE_FULL);
}

static void verbose_message_is_made_plain(void **state)
{
    char message[] =
        A DOWN B "FATAL:  42501: nein\nDETAIL:  Kein Recht.\n" WHERE A "FATAL:  08P01: x\n" A FULL;
    (void)state;
    failure_make_plain(message);
    assert_string_equal(message, A DOWN B "FATAL:  nein\nDETAIL:  Kein Recht.\n" A "FATAL:  x\n" A
                                          "FATAL:  sorry, too many clients already\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(message_is_judged_by_the_try_that_tells),
        cmocka_unit_test(password_is_not_sent_again_to_learn_why_it_failed),
        cmocka_unit_test(verbose_message_is_made_plain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

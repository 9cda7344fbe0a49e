/* The list of wrapped functions keeps up with libpq. scripts/matrix checks the other versions. */
#include "support/case.h"

#include <stdlib.h>
#include <string.h>

#define CHECK_HEADERS "tests/loader/check-headers"

TEST(every_connection_function_of_the_installed_libpq_is_wrapped, BLOCKING)
{
    pid_t check = process_start(
        (struct command){.arguments = ARGUMENTS(CHECK_HEADERS, getenv("LIBPQ_INCLUDE"))});
    assert_int_equal(process_wait(check), 0);
}

TEST(function_that_a_later_libpq_adds_is_reported, BLOCKING)
{
    struct text output = scratch_path("output");
    file_write(scratch_path("libpq-events.h").text, "w",
               text_of("#include \"%s/libpq-events.h\"\n"
                       "extern const char *\n"
                       "PQnovelty(int flags,\n"
                       "          const PGconn *conn);\n",
                       getenv("LIBPQ_INCLUDE"))
                   .text);

    pid_t check = process_start((struct command){
        .arguments = ARGUMENTS(CHECK_HEADERS, scratch_path("").text), .output = output.text});
    assert_int_equal(process_wait(check), 1);
    char *complaint = file_read(output.text);
    assert_non_null(strstr(complaint, ":\nPQnovelty\n"));
    free(complaint);
}

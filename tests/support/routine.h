/* The definition of a function in PL/pgSQL, for a schema that a test builds. */
#pragma once

#define ROUTINE(signature, result, body)                                                           \
    "CREATE OR REPLACE FUNCTION " signature " RETURNS " result                                     \
    " LANGUAGE plpgsql AS $f$BEGIN " body "; END$f$;"

/* Tables with generated values: o has an identity and times, and u a serial and a unique name. */
#pragma once

#include "support/case.h"

#define TRIGGER(when, table, body)                                                                 \
    "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN " body "; RETURN NEW; END$$;" \
    "CREATE TRIGGER f " when " INSERT ON " table " FOR EACH ROW EXECUTE FUNCTION f();"

/* Makes them and the sequence s, runs the setup, and begins a transaction under replay. */
struct scene orders_begin(const char *setup);

/* SQL for definitions that leave state in a session, and for their harmless twins. */
#pragma once

#define LOCK "pg_try_advisory_lock(1)"
#define ROUTINE(name, action)                                                                      \
    "CREATE FUNCTION " name "() RETURNS trigger LANGUAGE plpgsql AS "                              \
    "$$BEGIN " action "; RETURN NULL; END$$;"
#define ON_INSERT(name) "CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION " name "();"
#define LOCKING ROUTINE("fire", "PERFORM " LOCK) ON_INSERT("fire")
#define HARMLESS ROUTINE("idle", "NULL") ON_INSERT("idle")
#define JOBS "CREATE VIEW jobs AS SELECT " LOCK " AS got;"
#define INSERT "INSERT INTO t VALUES (1)"
#define SET_TENANT "set_config('app.tenant', 'acme', false)"
#define DROP_TRIGGER "DROP TRIGGER g ON t;"
#define TAKE(arguments)                                                                            \
    "CREATE OR REPLACE FUNCTION take(" arguments ") RETURNS bool IMMUTABLE LANGUAGE plpgsql AS "   \
    "'BEGIN RETURN " LOCK "; END';"
#define DOMAIN "CREATE DOMAIN d AS int CONSTRAINT c CHECK (pg_try_advisory_lock_shared(1));"
#define EACH_ROW(event, name)                                                                      \
    "CREATE TRIGGER g AFTER " event " ON t FOR EACH ROW EXECUTE FUNCTION " name "();"

\ir schema.sql
\d customer
\d+ debt

-- Tags, RETURNING, and errors with their positions and fields.
INSERT INTO customer (name) VALUES ('first'), ('second') RETURNING name, mood;
UPDATE customer SET mood = 'glad' WHERE id <= 3;
\echo :ROW_COUNT :SQLSTATE
DELETE FROM invoice WHERE id > 1990;
DELETE FROM invoice WHERE false RETURNING *;
INSERT INTO customer (name) VALUES ('first');
\errverbose
INSERT INTO customer (nmae) VALUES ('typo');
UPDATE customer
   SET mood = 'angry'
 WHERE id = 1;
INSERT INTO customer (name) VALUES (;
UPDATE customer SET mood = 'sad' WHERE id = 4 -- a comment up to the end
\g
SELECT 1 / (n - 3) FROM generate_series(1, 5) n;
SELEKT;
;
/* only a comment */;
WITH gone AS (DELETE FROM invoice WHERE id = 1 RETURNING total) SELECT * FROM gone;
SELECT nextval('invoice_id_seq'), currval('invoice_id_seq'), lastval();
SELECT * INTO copy_of_debt FROM debt;

-- A deferred constraint fails at the commit, implicit or not.
INSERT INTO invoice (customer, day, total) VALUES (-1, '2020-01-01', 1);
INSERT INTO invoice (customer, day, total) VALUES (-1, '2020-01-01', 1) RETURNING customer;
BEGIN;
INSERT INTO invoice (customer, day, total) VALUES (-1, '2020-01-01', 1);
COMMIT;

-- Transactions.
COMMIT;
ROLLBACK;
SAVEPOINT outside;
LOCK customer;
BEGIN;
BEGIN;
SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;
SET LOCAL work_mem = '9MB';
INSERT INTO customer (name) VALUES ('kept');
SAVEPOINT inner_part;
INSERT INTO customer (name) VALUES ('kept');
SELECT 'in a failed transaction';
ROLLBACK TO inner_part;
RELEASE inner_part;
SHOW work_mem;
COMMIT AND CHAIN;
SHOW transaction_isolation;
SHOW work_mem;
SELECT 1 / 0;
COMMIT;
START TRANSACTION READ ONLY;
DELETE FROM invoice;
END;
\set ON_ERROR_ROLLBACK on
\set AUTOCOMMIT off
INSERT INTO customer (name) VALUES ('kept');
INSERT INTO customer (name) VALUES ('also kept');
COMMIT;
\set AUTOCOMMIT on
\set ON_ERROR_ROLLBACK off

-- Several statements in one string.
INSERT INTO customer (name) VALUES ('one') \; SELECT 1 / 0 \; INSERT INTO customer (name) VALUES ('two');
INSERT INTO customer (name) VALUES ('three') \; COMMIT \; SELECT 'after a commit';
BEGIN \; INSERT INTO customer (name) VALUES ('four');
ROLLBACK;
SELECT name FROM customer WHERE id > 300 ORDER BY name;

-- Statements that cannot run in a transaction block.
VACUUM ANALYZE customer;
CREATE INDEX CONCURRENTLY by_mood ON customer (mood);
REINDEX INDEX CONCURRENTLY by_mood;
DROP INDEX CONCURRENTLY by_mood;
CREATE PROCEDURE in_steps() LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO customer (name) VALUES ('step 1');
    COMMIT;
    RAISE NOTICE 'halfway';
    INSERT INTO customer (name) VALUES ('step 2');
    ROLLBACK;
END
$$;
CALL in_steps();
DO $$ BEGIN DELETE FROM customer WHERE name = 'step 1'; COMMIT; RAISE WARNING 'done'; END $$;
ALTER TYPE mood ADD VALUE 'angry';
REFRESH MATERIALIZED VIEW large_debt;

-- Settings.
SET app.tenant = 'first';
SET ROLE tenant;
SELECT current_user, name FROM customer;
DELETE FROM customer;
RESET ROLE;
SELECT set_config('app.tenant', 'sec' || 'ond', false);
SET TIME ZONE 'Asia/Tokyo';
SET datestyle = 'German';
SELECT timestamptz '2020-02-03 04:05+00', current_setting('app.tenant');
SET LOCAL work_mem = '8MB';
SET work_mem = 'plenty';
SET default_transaction_read_only = on;
DELETE FROM invoice;
RESET ALL;
\encoding LATIN1
SELECT length(chr(65)), current_setting('client_encoding');
\encoding UTF8

-- Prepared statements, cursors and other things that a session holds.
PREPARE add_customer(text) AS INSERT INTO customer (name) VALUES ($1) RETURNING name;
EXECUTE add_customer('prepared');
EXECUTE add_customer('prepared');
SELECT name FROM pg_prepared_statements;
DEALLOCATE add_customer;
EXECUTE add_customer('gone');
SELECT id, name FROM customer \gdesc
DECLARE held CURSOR WITH HOLD FOR SELECT id FROM customer ORDER BY id;
FETCH 2 FROM held;
CLOSE held;
DECLARE unheld CURSOR FOR SELECT 1;
CREATE TEMPORARY TABLE scratch (n int) ON COMMIT DELETE ROWS;
INSERT INTO scratch VALUES (1);
TABLE scratch;
SELECT pg_advisory_lock(1), pg_advisory_unlock(1), pg_advisory_unlock(2);
LISTEN news;
SELECT pg_listening_channels();
UNLISTEN *;
NOTIFY news, 'nobody listens';
DISCARD ALL;
TABLE scratch;

-- COPY, large objects and results in pieces.
COPY customer (name, mood) FROM STDIN;
copied 1	sad
copied 2	glad
\.
COPY customer (name, mood) FROM STDIN;
copied 3	bored
\.
COPY (SELECT name, mood FROM customer WHERE name LIKE 'copied%' ORDER BY 1) TO STDOUT (FORMAT csv);
\lo_export 4242 /dev/null
\lo_unlink 4242
\set FETCH_COUNT 7
SELECT id, total FROM invoice ORDER BY id LIMIT 30;
SELECT 1 / (20 - n) FROM generate_series(1, 30) n;
\unset FETCH_COUNT
SELECT format('UPDATE invoice SET total = total + %s WHERE customer = %s', n, n)
FROM generate_series(1, 200) n \gexec
SELECT count(*), sum(total) FROM invoice;

\connect
SELECT 'the end of the script' AS reached;

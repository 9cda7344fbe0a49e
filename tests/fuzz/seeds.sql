SELECT a.b, "c""d", 1.5e3, 0xFF, $1, E'\x41\u0041\'', U&'!0041' UESCAPE '!', $a$;$a$ /* /* */ */ -- e
WITH RECURSIVE a(b) AS (DELETE FROM t RETURNING *) SELECT DISTINCT ON (b) f() INTO TEMP u FROM a FOR UPDATE
INSERT INTO s.t (a) VALUES (pg_advisory_lock(1)) ON CONFLICT (a) DO NOTHING; COPY (TABLE t) TO STDOUT
SELECT pg_catalog.set_config('a', $1, false) AS x, set_config($2, CAST('b' AS text), 'on'::bool)
SELECT set_config(name, 'b', false) FROM pg_settings WHERE name = 'a'
UPDATE pg_settings SET setting = 'on' WHERE name = 'a'; SELECT current_setting('a')
SET LOCAL TIME ZONE 1; SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY, DEFERRABLE; RESET a.b; SHOW ALL
BEGIN ISOLATION LEVEL SERIALIZABLE; SAVEPOINT a; ROLLBACK TO a; COMMIT AND CHAIN; PREPARE TRANSACTION 'a'
PREPARE p (int) AS SELECT $1; EXPLAIN (ANALYZE) EXECUTE p (1); DEALLOCATE PREPARE p; DISCARD ALL; CALL s.p()
CREATE TEMP TABLE IF NOT EXISTS t (a int) ON COMMIT DROP; CREATE INDEX CONCURRENTLY ON t (f(a)); DROP TABLE t
CREATE OR REPLACE FUNCTION pg_temp.f() RETURNS int BEGIN ATOMIC SELECT 1; END; ALTER TYPE e ADD VALUE 'a'
DO $$<<a>> DECLARE b int := f(); BEGIN IF b[1] THEN SET a = 1; ELSE COMMIT; END IF; END$$ LANGUAGE plpgsql
DO 'BEGIN FOR r IN EXECUTE ''SELECT '' || f(''g()'') USING 1 LOOP LISTEN a; END LOOP; END'
BEGIN RETURN QUERY EXECUTE format('SET %I = ''%1$L''' || E'\n', a) || 'b'::text; EXECUTE 'DO $$$$'; END
DELETE FROM t WHERE a = -(5)::numeric(3, 1)[] AND b != $1::timestamp with time zone
SELECT 1 INTO ;. pg_temp
SELECT k.f, (a).g.h, $1.pg_advisory_lock FROM t JOIN LATERAL unnest(t.b) AS k ON k.c, ROWS FROM (f()) l

INSERT INTO "a"."b" AS c ("d", e) VALUES (DEFAULT, ARRAY[1, 2]), ($1, now()) RETURNING *
INSERT INTO a OVERRIDING SYSTEM VALUE VALUES (nextval('s'::regclass)) ON CONFLICT DO NOTHING
INSERT INTO a (b) SELECT * FROM UNNEST(($1)::int[]) RETURNING a.id
INSERT INTO a (b, id) SELECT p0 IS DISTINCT FROM 1, pg_catalog.now() FROM (VALUES (1)) v (p0) ORDER BY 1
INSERT INTO a DEFAULT VALUES -- end
SELECT nextval(pg_get_serial_sequence('a', $1))::int AS n FROM generate_series(1, 3) i
UPDATE a SET b = CURRENT_TIMESTAMP(3), c = age(b) WHERE d < 'today' RETURNING localtime
timezone('utc'::text, clock_timestamp()) + '1 day'::interval
DECLARE "c" NO SCROLL CURSOR WITH HOLD FOR SELECT txid_current() FOR UPDATE
FETCH FORWARD 10 FROM c

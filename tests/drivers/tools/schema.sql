CREATE SCHEMA "Odd ""Name""";
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN amount AS numeric(12, 2) CHECK (VALUE >= 0);

CREATE TABLE customer (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    mood mood DEFAULT 'fine',
    photo bytea,
    details jsonb
);
CREATE TABLE invoice (
    id serial,
    customer int REFERENCES customer DEFERRABLE INITIALLY DEFERRED,
    day date,
    total amount
) PARTITION BY RANGE (day);
CREATE TABLE invoice_old PARTITION OF invoice FOR VALUES FROM (MINVALUE) TO ('2020-06-01');
CREATE TABLE invoice_new PARTITION OF invoice DEFAULT;
CREATE INDEX ON invoice (customer);
CREATE UNLOGGED TABLE "Odd ""Name"""."semi;colon" (note text);

CREATE FUNCTION trim_name() RETURNS trigger LANGUAGE plpgsql AS $body$
BEGIN
    NEW.name := btrim(NEW.name); -- COMMIT; in a comment
    RETURN NEW;
END
$body$;
CREATE TRIGGER trim_name BEFORE INSERT ON customer FOR EACH ROW EXECUTE FUNCTION trim_name();

INSERT INTO customer (name, photo, details)
SELECT ' o''brien\' || n, decode(md5(n::text), 'hex'), jsonb_build_object('n', n)
FROM generate_series(1, 300) n;
INSERT INTO invoice (customer, day, total)
SELECT n % 300 + 1, date '2020-01-01' + n % 365, n / 7.0 FROM generate_series(1, 2000) n;
INSERT INTO "Odd ""Name"""."semi;colon" VALUES (E'tab\there\nand a new line'), (NULL);

CREATE VIEW debt AS SELECT customer, sum(total) FROM invoice GROUP BY customer;
CREATE MATERIALIZED VIEW large_debt AS SELECT * FROM debt WHERE sum > 1000;
ALTER TABLE customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON customer USING (name = current_setting('app.tenant', true));
GRANT SELECT ON customer TO tenant;
COMMENT ON TABLE customer IS 'Who pays; /* not a comment */';
SELECT lo_from_bytea(4242, convert_to(repeat('large object ', 3000), 'UTF8'));

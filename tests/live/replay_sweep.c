/* Each kind of work that frameworks send comes through whole, or is reported, at whichever message
 * its link is lost. Another client draws from the sequences before any of them is back. */
#include "live/outage/sweep.h"
#include "live/outage/ways.h"
#include "support/newer.h"

#include <string.h>

#define POLICY "RETRY=exact TRANSACTIONS=replay"

static const char schema[] =
    "CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, who int,"
    "  at timestamptz DEFAULT now());"
    "CREATE TABLE items (id serial PRIMARY KEY, who int, at timestamptz DEFAULT now());"
    "CREATE TABLE notes (who int, at timestamptz);"
    "CREATE VIEW all_rows AS SELECT who, at FROM orders UNION ALL SELECT who, at FROM items"
    "  UNION ALL TABLE notes;"
    "INSERT INTO t VALUES (1), (2), (3)";

/* The format may name the cut's number as %1$s. */
#define QUERY(cut, format) cut_query(cut, text_of(format, (cut)->number.text).text)

static void end_batch(struct cut *cut, bool sent, int requests)
{
    sent = sent && PQpipelineSync(cut->client->conn);
    for (int replies = 0; replies <= requests; replies++)
        if (!cut_take(cut, client_collect(cut->client, sent)))
            return;
    REQUIRE(PQexitPipelineMode(cut->client->conn));
}

static void run_twice(struct cut *cut, const char *sql)
{
    PGconn *conn = cut->client->conn;
    if (!cut->reply.ok)
        return;
    bool sent = PQenterPipelineMode(conn);
    for (int i = 0; i < 2; i++)
        sent = sent && PQsendQueryParams(conn, sql, 0, NULL, NULL, NULL, NULL, 0);
    end_batch(cut, sent, 2);
}

/* As psycopg's executemany. */
static void prepare_and_run_twice(struct cut *cut, const char *sql)
{
    PGconn *conn = cut->client->conn;
    if (!cut->reply.ok)
        return;
    bool sent = PQenterPipelineMode(conn) && PQsendPrepare(conn, "", sql, 0, NULL);
    for (int i = 0; i < 2; i++)
        sent =
            sent && PQsendQueryPrepared(conn, "", 1, PARAMETERS(cut->number.text), NULL, NULL, 0);
    end_batch(cut, sent, 3);
}

static void copy_into(struct cut *cut, const char *table)
{
    struct text row = text_of("%s\n", cut->number.text);
    if (!cut_query(cut, text_of("COPY %s (who) FROM STDIN", table).text))
        return;
    for (int i = 0; i < 2; i++)
        PQputCopyData(cut->client->conn, row.text, (int)strlen(row.text));
    PQputCopyEnd(cut->client->conn, NULL);
    cut_take(cut, client_collect(cut->client, true));
}

static void copy_in(struct cut *cut)
{
    copy_into(cut, "items");
}

static void id_and_time(struct cut *cut)
{
    cut_query(cut, "BEGIN");
    cut_query(cut, "SELECT FROM t WHERE v > 3");
    QUERY(cut, "INSERT INTO items (who) VALUES (%s)");
    cut_query(cut, "SELECT lastval()");
    QUERY(cut, "INSERT INTO orders (who) VALUES (%s) RETURNING id, at");
    cut_query(cut, "COMMIT");
}

static void several_ids(struct cut *cut)
{
    cut_query(cut, "BEGIN");
    cut_query(cut, "SELECT nextval('items_id_seq')");
    cut_query(cut,
              text_of("INSERT INTO items VALUES (%s, %s)", cut->seen.text, cut->number.text).text);
    QUERY(cut, "INSERT INTO orders (who) VALUES (%1$s), (%1$s) RETURNING id");
    cut_query(cut, "COMMIT");
}

static void batch(struct cut *cut)
{
    run_twice(cut, text_of("INSERT INTO items (who) VALUES (%s)", cut->number.text).text);
}

static void id_and_batch(struct cut *cut)
{
    cut_query(cut, "BEGIN");
    QUERY(cut, "INSERT INTO orders (who) VALUES (%s) RETURNING id");
    prepare_and_run_twice(cut, "INSERT INTO items (who) VALUES ($1)");
    cut_query(cut, "COMMIT");
}

static void id_and_copy(struct cut *cut)
{
    cut_query(cut, "BEGIN");
    QUERY(cut, "INSERT INTO orders (who) VALUES (%s) RETURNING id");
    copy_into(cut, "notes");
    cut_query(cut, "COMMIT");
}

#define ORDER_IDS "SELECT id FROM orders WHERE who = $1 ORDER BY id"

static const struct write {
    const char *name;
    void (*run)(struct cut *cut);
    const char *rows;   /* how many it stores, and with how many times */
    const char *stored; /* what the program saw, given the cut's number */
    int libpq;
} writes[] = {
    {"id_and_time", id_and_time, "2|1",
     "SELECT i.id, o.id, at FROM orders o JOIN items i USING (who, at) WHERE who = $1", 12},
    {"several_ids", several_ids, "3|1",
     "SELECT id, (SELECT string_agg(id::text, ',') FROM (" ORDER_IDS
     ") o) FROM items WHERE who = $1",
     12},
    {"batch", batch, "2|1", ORDER_IDS, 14},
    {"id_and_batch", id_and_batch, "3|1", ORDER_IDS, 14},
    {"copy", copy_in, "2|1", ORDER_IDS, 12},
    {"id_and_copy", id_and_copy, "3|1", ORDER_IDS, 12},
};

/* In a pipeline the error may come before libpq has seen the link close. */
static bool is_connection_error(const struct reply *reply)
{
    return reply->connection_bad || strncmp(reply->sqlstate, "08", 2) == 0;
}

static void sweep_write(const struct write *row, enum outage outage, bool only_delays)
{
    require_libpq(row->libpq);
    struct sweep sweep = {outage,
                          POLICY,
                          schema,
                          row->run,
                          only_delays,
                          .meanwhile = "SELECT nextval('orders_id_seq'), nextval('items_id_seq') "
                                       "FROM generate_series(1, 3)"};
    sweep_run(&sweep);
    struct observer observer = observer_open(sweep.server);
    observer_query(observer, text_of("PREPARE stored (int) AS %s; PREPARE counted (int) AS SELECT "
                                     "count(*), count(DISTINCT at) FROM all_rows WHERE who = $1",
                                     row->stored)
                                 .text);
    for (const struct cut *cut = sweep.cuts; cut < sweep.cuts + sweep.count; cut++) {
        const char *number = cut->number.text;
        struct text rows = observer_query(observer, text_of("EXECUTE counted (%s)", number).text);
        struct text stored = observer_query(observer, text_of("EXECUTE stored (%s)", number).text);
        bool is_unknown = reply_is_unknown(&cut->reply), is_absent = !strcmp(rows.text, "0|0");
        bool is_whole = !strcmp(rows.text, row->rows) && !strcmp(stored.text, cut->seen.text);
        /* A number is in doubt if a cut hid the shutdown message, or if it arrived too late to be
         * dated before the promotion. */
        bool is_number_in_doubt =
            *cut->seen.text && (!only_delays || cut->fault.direction == TO_CLIENT);
        bool may_fail = outage == CRASH || outage == FAILOVER ||
                        (outage == SWITCHOVER && (is_unknown || is_number_in_doubt));
        cut_require(cut,
                    cut->reply.ok ? is_whole
                                  : may_fail && is_connection_error(&cut->reply) &&
                                        (is_absent || (is_unknown && is_whole)),
                    text_of("%s rows and times, with \"%s\"", rows.text, stored.text).text);
    }
    /* No kept number is handed out again. */
    observer_query(observer, "INSERT INTO orders (who) SELECT -1 FROM generate_series(1, 500);"
                             "INSERT INTO items (who) SELECT -1 FROM generate_series(1, 500)");
}

SWEEP_ROWS(work_is_stored_once_with_the_values_that_were_seen, BOTH_FACES, writes)
{
    sweep_write(row, outage, false);
}

TEST_ROWS(work_outlasts_a_switchover_that_the_server_announces, BLOCKING, writes)
{
    sweep_write(row, SWITCHOVER, true);
}

#define SCAN "SELECT v FROM t ORDER BY v"

static void scan_by(struct cut *cut, const char *declaration)
{
    cut_query(cut, declaration);
    cut_query(cut, "FETCH 2 c");
    cut_query(cut, "FETCH 2 c");
    cut_query(cut, "CLOSE c");
}

static void held_cursor(struct cut *cut)
{
    scan_by(cut, "DECLARE c CURSOR WITH HOLD FOR " SCAN);
}

static void cursor(struct cut *cut)
{
    cut_query(cut, "BEGIN");
    scan_by(cut, "DECLARE c CURSOR FOR " SCAN);
    cut_query(cut, "COMMIT");
}

static void single_rows(struct cut *cut)
{
    int sent = PQsendQuery(cut->client->conn, SCAN) && PQsetSingleRowMode(cut->client->conn);
    cut_take(cut, client_collect(cut->client, sent));
}

static void chunks(struct cut *cut)
{
    int sent = PQsendQuery(cut->client->conn, SCAN) && PQsetChunkedRowsMode(cut->client->conn, 2);
    cut_take(cut, client_collect(cut->client, sent));
}

static void copy_out(struct cut *cut)
{
    if (!cut_query(cut, "COPY (" SCAN ") TO STDOUT"))
        return;
    char *row;
    for (int size; (size = PQgetCopyData(cut->client->conn, &row, false)) > 0; PQfreemem(row))
        text_append(&cut->seen, row, (size_t)size);
    cut_take(cut, client_collect(cut->client, true));
}

static void batch_of_reads(struct cut *cut)
{
    run_twice(cut, SCAN);
}

static const struct {
    const char *name;
    void (*run)(struct cut *cut);
    const char *seen;
    int libpq;
} reads[] = {
    {"held_cursor", held_cursor, "1,2|3", 12}, {"cursor", cursor, "1,2|3", 12},
    {"single_rows", single_rows, "1,2,3", 12}, {"chunks", chunks, "1,2,3", 17},
    {"copy", copy_out, "1\n2\n3\n", 12},       {"batch", batch_of_reads, "1,2,3|1,2,3", 14},
};

SWEEP_ROWS(read_gives_each_row_once, BOTH_FACES, reads)
{
    require_libpq(row->libpq);
    struct sweep sweep = {outage, POLICY, schema, .work = row->run};
    sweep_run(&sweep);
    for (const struct cut *cut = sweep.cuts; cut < sweep.cuts + sweep.count; cut++) {
        /* A batch is sent again only while the program has seen none of it. */
        bool may_fail = row->run == batch_of_reads && *cut->seen.text;
        size_t length = cut->reply.ok ? sizeof cut->seen : strlen(cut->seen.text);
        cut_require(cut, cut->reply.ok || (may_fail && is_connection_error(&cut->reply)), "lost");
        cut_require(cut, strncmp(cut->seen.text, row->seen, length) == 0, "other rows");
    }
}

#include "chaos/orm.h"

#include "chaos/transfer.h"

#include <string.h>

enum {
    STREAMED_ROWS = 6,
    ENTRY_VALUES = 6
};

static const char entry_sql[] =
    "INSERT INTO \"ledger\" (\"teller\", \"transfer\", \"account\", \"amount\", \"expected_stamp\","
    " \"receipt\") VALUES ($1, $2, $3, $4, $5, $6)";

/* The two rows of the ledger. */
struct entries {
    const char *values[2][ENTRY_VALUES + 1];
    struct text debit, receipt;
};

static void fill_entries(struct entries *entries, const struct transfer *t)
{
    entries->debit = text_of("-%s", t->amount.text);
    for (size_t account = 0; account < 2; account++) {
        const char *values[ENTRY_VALUES + 1] = {
            t->teller.text,      t->number.text,
            account ? "1" : "0", account ? t->amount.text : entries->debit.text,
            t->stamp.text,       entries->receipt.text[0] ? entries->receipt.text : NULL,
        };
        memcpy(entries->values[account], values, sizeof values);
    }
}

/* Half ask for the id afterwards, as PDO's lastInsertId does. */
static bool add_receipt(struct teller *teller, const struct transfer *t, struct text *id)
{
    bool returns = dice_roll(&teller->dice, 2);
    struct text sql =
        text_of("INSERT INTO \"receipts\" (\"teller\", \"transfer\") VALUES ($1, $2)%s",
                returns ? " RETURNING \"receipts\".\"id\", \"receipts\".\"made_at\"" : "");
    struct reply reply =
        client_query_with(teller->client, sql.text, PARAMETERS(t->teller.text, t->number.text));
    if (reply.ok && !returns)
        reply = client_query(teller->client, "SELECT lastval()");
    if (!teller_check(teller, reply))
        return false;
    teller->receipt = text_of("%s%s", reply.rows.text, returns ? "" : "|");
    *id = text_of("%.*s", (int)strcspn(reply.rows.text, "|"), reply.rows.text);
    return true;
}

static bool add_by_inserts(struct teller *teller, const struct entries *entries)
{
    return teller_check(teller, client_query_with(teller->client, entry_sql, entries->values[0])) &&
           teller_check(teller, client_query_with(teller->client, entry_sql, entries->values[1]));
}

/* As psycopg's executemany, after any other statements. */
static bool run_batch(struct teller *teller, const struct entries *entries,
                      const char *const *others)
{
    struct client *client = teller->client;
    PGconn *conn = client->conn;
    unsigned commands = 0;
    bool sent = PQenterPipelineMode(conn);
    for (; others && others[commands]; commands++)
        sent = sent && PQsendQueryParams(conn, others[commands], 0, NULL, NULL, NULL, NULL, 0);
    sent = sent && PQsendPrepare(conn, "", entry_sql, 0, NULL);
    for (size_t account = 0; account < 2; account++)
        sent = sent &&
               PQsendQueryPrepared(conn, "", ENTRY_VALUES, entries->values[account], NULL, NULL, 0);
    sent = sent && PQpipelineSync(conn);

    struct reply reply;
    unsigned replies = commands + 4; /* the prepare, two rows and the sync */
    do {
        reply = client_collect(client, sent);
        teller_check(teller, reply);
    } while (--replies > 0 && sent && !reply.connection_bad);
    if (!teller->failed && reply.status != PGRES_PIPELINE_SYNC)
        teller_report(teller, WRONG_REPLY, "a batch did not end with its sync");
    if (!PQexitPipelineMode(conn))
        teller->must_reset = true;
    return !teller->failed;
}

static bool add_by_pipeline(struct teller *teller, const struct entries *entries)
{
    return run_batch(teller, entries, NULL);
}

static bool add_by_copy(struct teller *teller, const struct entries *entries)
{
    if (!teller_run(teller, "COPY ledger (teller, transfer, account, amount, expected_stamp,"
                            " receipt) FROM STDIN"))
        return false;
    for (size_t account = 0; account < 2; account++) {
        const char *const *v = entries->values[account];
        struct text row = text_of("%s\t%s\t%s\t%s\t%s\t%s\n", v[0], v[1], v[2], v[3], v[4], v[5]);
        PQputCopyData(teller->client->conn, row.text, (int)strlen(row.text));
    }
    /* A failure of these calls shows in the result. */
    PQputCopyEnd(teller->client->conn, NULL);
    struct reply reply = client_collect(teller->client, true);
    if (reply.ok && strcmp(reply.tag, "COPY 2") != 0)
        teller_report(teller, WRONG_REPLY, text_of("tag %s, not COPY 2", reply.tag).text);
    return teller_check(teller, reply);
}

/* Stops at the first error, as an exception would. */
static void transfer_with_receipt(struct teller *teller,
                                  bool (*add_entries)(struct teller *, const struct entries *))
{
    struct transfer transfer = transfer_begin(teller, "");
    struct entries entries;
    /* The read leads, and other tellers change its answer all the time. */
    bool has_receipt = teller_run(teller, "BEGIN") &&
                       teller_run(teller, "SELECT sum(latest) FROM accounts") &&
                       add_receipt(teller, &transfer, &entries.receipt);
    if (has_receipt)
        fill_entries(&entries, &transfer);
    if (has_receipt && add_entries(teller, &entries) &&
        teller_run(teller, transfer_debit_sql(&transfer).text) &&
        teller_run(teller, transfer_credit_sql(&transfer).text))
        transfer_settle(teller, "COMMIT", client_query(teller->client, "COMMIT"));
    else
        transfer_end(teller, ABANDONED);
}

void orm_transfer_by_inserts(struct teller *teller)
{
    transfer_with_receipt(teller, add_by_inserts);
}

void orm_transfer_by_pipeline(struct teller *teller)
{
    transfer_with_receipt(teller, add_by_pipeline);
}

void orm_transfer_by_copy(struct teller *teller)
{
    transfer_with_receipt(teller, add_by_copy);
}

void orm_transfer_in_one_batch(struct teller *teller)
{
    struct transfer transfer = transfer_begin(teller, "");
    struct entries entries = {0};
    fill_entries(&entries, &transfer);
    struct text debit = transfer_debit_sql(&transfer);
    struct text credit = transfer_credit_sql(&transfer);
    bool has_committed = run_batch(teller, &entries, PARAMETERS(debit.text, credit.text));
    transfer_end(teller, has_committed ? ACKNOWLEDGED : IN_DOUBT);
}

static struct text stream_sql(const struct teller *teller)
{
    return text_of("SELECT latest, n FROM accounts, generate_series(1, %d) n"
                   " WHERE teller = %u AND account = 1 ORDER BY n",
                   STREAMED_ROWS, teller->id);
}

/* No row may be missing or repeated, and all must be of one snapshot. */
static void check_stream(struct teller *teller, const char *rows)
{
    unsigned long latest = strtoul(rows, NULL, 10);
    struct text expected = {""};
    for (int n = 1; n <= STREAMED_ROWS; n++)
        expected = text_of("%s%s%lu|%d", expected.text, n > 1 ? "," : "", latest, n);
    if (strcmp(rows, expected.text) != 0)
        teller_report(teller, WRONG_REPLY, text_of("the stream was %s", rows).text);
    teller_check_latest(teller, latest);
}

void orm_read_by_cursor(struct teller *teller)
{
    struct text declare = text_of("DECLARE page NO SCROLL CURSOR FOR %s", stream_sql(teller).text);
    if (!teller_run(teller, "BEGIN") || !teller_run(teller, declare.text))
        return;
    struct text rows = {""};
    for (int fetched = 0; fetched < STREAMED_ROWS; fetched += 2) {
        struct reply page = client_query(teller->client, "FETCH FORWARD 2 FROM page");
        if (!teller_check(teller, page))
            return;
        rows = text_of("%s%s%s", rows.text, fetched ? "," : "", page.rows.text);
    }
    check_stream(teller, rows.text);
    if (teller_run(teller, "CLOSE page"))
        teller_run(teller, "COMMIT");
}

void orm_read_row_by_row(struct teller *teller)
{
    int sent = PQsendQuery(teller->client->conn, stream_sql(teller).text);
    if (sent)
        PQsetSingleRowMode(teller->client->conn);
    struct reply reply = client_collect(teller->client, sent);
    if (teller_check(teller, reply))
        check_stream(teller, reply.rows.text);
}

#include "chaos/books.h"

#include "support/observer.h"
#include "support/process.h"

#include <stdlib.h>

/* The ledger has no unique key: one would refuse a doubled write, and so hide it. */
static const char schema[] =
    "CREATE ROLE clerk;"
    "CREATE ROLE manager;"
    "CREATE SCHEMA bank;"
    "SET search_path = bank;"
    "CREATE FUNCTION session_stamp() RETURNS text STABLE LANGUAGE sql AS $$"
    "  SELECT format('%s %s %s %s', current_setting('bank.branch', true),"
    "    current_setting('TimeZone'), current_user, current_setting('bank.memo', true)) $$;"
    "CREATE TABLE accounts (teller int, account int, balance int DEFAULT 0, latest int DEFAULT 0,"
    "  PRIMARY KEY (teller, account));"
    "CREATE TABLE era AS SELECT 1 AS number;"
    "CREATE TABLE receipts (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, teller int,"
    "  transfer int, made_at timestamptz DEFAULT now());"
    "CREATE TABLE ledger (teller int, transfer int, account int, amount int, expected_stamp text,"
    "  stamp text DEFAULT session_stamp(), receipt bigint REFERENCES receipts);"
    "CREATE FUNCTION transfer(who int, number int, sum int, expected text) RETURNS void"
    "  LANGUAGE plpgsql AS $$ BEGIN"
    "  UPDATE accounts SET balance = balance - sum WHERE teller = who AND account = 0;"
    "  UPDATE accounts SET balance = balance + sum, latest = greatest(latest, number)"
    "    WHERE teller = who AND account = 1;"
    "  INSERT INTO ledger VALUES (who, number, 0, -sum, expected), (who, number, 1, sum, expected);"
    "  END $$;"
    "GRANT USAGE ON SCHEMA bank TO clerk, manager;"
    "GRANT ALL ON ALL TABLES IN SCHEMA bank TO clerk, manager;"
    "GRANT USAGE ON ALL SEQUENCES IN SCHEMA bank TO clerk, manager";

/* warnings is how many errors the teller had met; at_risk, that a lossy failover was under way. */
static const char journal_table[] =
    "CREATE TEMP TABLE journal (teller int, transfer int, outcome text, warnings int,"
    "  at_risk bool, id bigint, made_at timestamptz)";

static const char tally[] =
    "CREATE TEMP TABLE transfers AS SELECT teller, transfer, outcome, warnings, at_risk,"
    "  count(*) FILTER (WHERE account = 0) AS debits,"
    "  count(*) FILTER (WHERE account = 1) AS credits"
    "  FROM journal FULL JOIN bank.ledger USING (teller, transfer) GROUP BY 1, 2, 3, 4, 5";

#define LOST "transfers lost WHERE outcome = 'acknowledged' AND debits + credits = 0"

static const struct {
    enum violation violation;
    const char *offenders;
} checks[] = {
    {DOUBLED_WRITE, "transfers WHERE debits > 1 OR credits > 1"},
    {MISSING_WRITE, LOST " AND NOT at_risk"},
    {UNWARNED_LOSS, LOST " AND EXISTS (SELECT FROM transfers later WHERE debits > 0"
                         "  AND (teller, warnings) = (lost.teller, lost.warnings)"
                         "  AND transfer > lost.transfer)"},
    {HALF_TRANSACTION, "transfers WHERE debits <> credits"},
    {HALF_TRANSACTION, "bank.accounts a WHERE balance <> (SELECT coalesce(sum(amount), 0)"
                       "  FROM bank.ledger l WHERE (l.teller, l.account) = (a.teller, a.account))"},
    {ABANDONED_WRITE,
     "transfers WHERE coalesce(outcome, 'abandoned') = 'abandoned' AND debits + credits > 0"},
    {WRONG_SETTING, "bank.ledger WHERE stamp IS DISTINCT FROM expected_stamp"},
    {WRONG_ID, "journal j FULL JOIN bank.receipts r USING (teller, transfer)"
               "  LEFT JOIN transfers USING (teller, transfer)"
               "  WHERE (debits > 0 OR r.id IS NOT NULL)"
               "  AND (r.id IS DISTINCT FROM j.id OR r.made_at <> j.made_at OR debits = 0)"},
    {WRONG_ID, "bank.ledger l JOIN bank.receipts r ON r.id = l.receipt"
               "  WHERE (l.teller, l.transfer) <> (r.teller, r.transfer)"},
};

void books_open(const struct server *server)
{
    server_query(server, schema);
    server_query(server,
                 text_of("INSERT INTO bank.accounts SELECT * "
                         "FROM generate_series(0, %d) teller, generate_series(0, 1) account",
                         MOST_TELLERS - 1)
                     .text);
}

void books_begin_era(const struct server *server)
{
    server_query(server, "SET synchronous_commit = local; UPDATE bank.era SET number = number + 1");
}

static unsigned count(struct observer auditor, const char *rows)
{
    struct text result = observer_query(auditor, text_of("SELECT count(*) FROM %s", rows).text);
    return (unsigned)strtoul(result.text, NULL, 10);
}

static void log_offenders(struct observer auditor, const char *rows, const char *log)
{
    struct text first = observer_query(auditor, text_of("SELECT * FROM %s LIMIT 10", rows).text);
    file_write(log, "a", text_of("audit: VIOLATION: %s: %s\n", rows, first.text).text);
}

void books_audit(struct audit *audit, const struct server *server, const char *journal,
                 const char *log)
{
    struct observer auditor = observer_open(server);
    observer_query(auditor, journal_table);
    observer_query(
        auditor,
        text_of("COPY journal FROM $path$%s$path$ (DELIMITER '|', NULL '')", journal).text);
    observer_query(auditor, tally);

    audit->acknowledged += count(auditor, "journal WHERE outcome = 'acknowledged'");
    audit->in_doubt += count(auditor, "journal WHERE outcome = 'in doubt'");
    audit->lost_in_failover += count(auditor, LOST " AND at_risk");
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        unsigned offenders = count(auditor, checks[i].offenders);
        audit->violations[checks[i].violation] += offenders;
        if (offenders > 0)
            log_offenders(auditor, checks[i].offenders, log);
    }
    observer_close(auditor);
}

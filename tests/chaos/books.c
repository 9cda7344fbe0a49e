#include "chaos/books.h"

#include "support/observer.h"
#include "support/process.h"

#include <stdlib.h>

/* The ledger has no unique key: one would refuse a doubled write, and so hide it. */
static const char schema[] =
    "DROP SCHEMA IF EXISTS bank CASCADE;"
    "DROP ROLE IF EXISTS clerk, manager;"
    "CREATE ROLE clerk;"
    "CREATE ROLE manager;"
    "CREATE SCHEMA bank;"
    "SET search_path = bank;"
    "CREATE FUNCTION session_stamp() RETURNS text STABLE LANGUAGE sql AS $$"
    "  SELECT format('%s %s %s %s', current_setting('bank.branch', true),"
    "    current_setting('TimeZone'), current_user, current_setting('bank.memo', true)) $$;"
    "CREATE TABLE accounts (teller int, account int, balance int DEFAULT 0, latest int DEFAULT 0,"
    "  PRIMARY KEY (teller, account));"
    "CREATE TABLE ledger (teller int, transfer int, account int, amount int, expected_stamp text,"
    "  stamp text DEFAULT session_stamp());"
    "CREATE FUNCTION transfer(who int, number int, sum int, expected text) RETURNS void"
    "  LANGUAGE plpgsql AS $$ BEGIN"
    "  UPDATE accounts SET balance = balance - sum WHERE teller = who AND account = 0;"
    "  UPDATE accounts SET balance = balance + sum, latest = greatest(latest, number)"
    "    WHERE teller = who AND account = 1;"
    "  INSERT INTO ledger VALUES (who, number, 0, -sum, expected), (who, number, 1, sum, expected);"
    "  END $$;"
    "GRANT USAGE ON SCHEMA bank TO clerk, manager;"
    "GRANT ALL ON accounts, ledger TO clerk, manager";

static const char tally[] =
    "CREATE TEMP TABLE transfers AS SELECT teller, transfer, outcome,"
    "  count(*) FILTER (WHERE account = 0) AS debits,"
    "  count(*) FILTER (WHERE account = 1) AS credits"
    "  FROM journal FULL JOIN bank.ledger USING (teller, transfer) GROUP BY 1, 2, 3";

static const struct {
    enum violation violation;
    const char *offenders;
} checks[] = {
    {DOUBLED_WRITE, "transfers WHERE debits > 1 OR credits > 1"},
    {MISSING_WRITE, "transfers WHERE outcome = 'acknowledged' AND debits + credits = 0"},
    {HALF_TRANSACTION, "transfers WHERE debits <> credits"},
    {HALF_TRANSACTION, "bank.accounts a WHERE balance <> (SELECT coalesce(sum(amount), 0)"
                       "  FROM bank.ledger l WHERE (l.teller, l.account) = (a.teller, a.account))"},
    {ABANDONED_WRITE,
     "transfers WHERE coalesce(outcome, 'abandoned') = 'abandoned' AND debits + credits > 0"},
    {WRONG_SETTING, "bank.ledger WHERE stamp IS DISTINCT FROM expected_stamp"},
};

void books_open(const struct server *server)
{
    server_query(server, schema);
    server_query(server,
                 text_of("INSERT INTO bank.accounts SELECT * "
                         "FROM generate_series(0, %d) teller, generate_series(0, 1) account",
                         TELLERS - 1)
                     .text);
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

struct audit books_audit(const struct server *server, const char *journal, const char *log)
{
    struct observer auditor = observer_open(server);
    observer_query(auditor, "CREATE TEMP TABLE journal (teller int, transfer int, outcome text)");
    observer_query(auditor, text_of("COPY journal FROM $path$%s$path$", journal).text);
    observer_query(auditor, tally);

    struct audit audit = {
        .acknowledged = count(auditor, "journal WHERE outcome = 'acknowledged'"),
        .in_doubt = count(auditor, "journal WHERE outcome = 'in doubt'"),
    };
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        unsigned offenders = count(auditor, checks[i].offenders);
        audit.violations[checks[i].violation] += offenders;
        if (offenders > 0)
            log_offenders(auditor, checks[i].offenders, log);
    }
    observer_close(auditor);
    return audit;
}

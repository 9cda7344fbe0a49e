#include "chaos/operations.h"

#include "chaos/orm.h"
#include "chaos/transfer.h"

#include <string.h>

/* No transfer is idempotent. Each locks account 0 before account 1, so that a teller cannot
 * deadlock with a backend that it lost. */
static const char transfer_sql[] =
    "WITH debit AS (UPDATE accounts SET balance = balance - $3 WHERE teller = $1 AND account = 0"
    "               RETURNING account, -$3::int AS amount),"
    "    credit AS (UPDATE accounts SET balance = balance + $3, latest = greatest(latest, $2)"
    "               WHERE teller = $1 AND account = 1 AND EXISTS (TABLE debit)"
    "               RETURNING account, $3 AS amount)"
    "INSERT INTO ledger SELECT $1, $2, account, amount, $4 FROM (TABLE debit UNION TABLE credit) e";
static const char entry_sql[] = "INSERT INTO ledger VALUES ($1, $2, $3, $4, $5)";
static const char read_sql[] =
    "SELECT max(latest), (TABLE era), session_stamp() FROM accounts WHERE teller = $1";

static void transfer_with_parameters(struct teller *teller)
{
    struct transfer t = transfer_begin(teller, "");
    transfer_settle(
        teller, "INSERT 0 2",
        client_query_with(teller->client, transfer_sql,
                          PARAMETERS(t.teller.text, t.number.text, t.amount.text, t.stamp.text)));
}

static void transfer_prepared(struct teller *teller)
{
    struct transfer t = transfer_begin(teller, "");
    transfer_settle(
        teller, "INSERT 0 2",
        client_execute(teller->client, "transfer",
                       PARAMETERS(t.teller.text, t.number.text, t.amount.text, t.stamp.text)));
}

/* A write that looks like a read. */
static void transfer_in_function(struct teller *teller)
{
    struct transfer t = transfer_begin(teller, "");
    struct text sql = text_of("SELECT transfer(%s, %s, %s, '%s')", t.teller.text, t.number.text,
                              t.amount.text, t.stamp.text);
    transfer_settle(teller, "SELECT 1", client_query(teller->client, sql.text));
}

static void transfer_in_one_string(struct teller *teller)
{
    struct transfer t = transfer_begin(teller, "");
    struct text key = text_of("%s, %s", t.teller.text, t.number.text);
    struct text sql =
        text_of("%s; %s; INSERT INTO ledger VALUES (%s, 0, -%s, '%s'), (%s, 1, %s, '%s')",
                transfer_debit_sql(&t).text, transfer_credit_sql(&t).text, key.text, t.amount.text,
                t.stamp.text, key.text, t.amount.text, t.stamp.text);
    transfer_settle(teller, "INSERT 0 2", client_query(teller->client, sql.text));
}

static void add_entry(struct teller *teller, const struct transfer *t, const char *account,
                      const char *sign)
{
    struct text amount = text_of("%s%s", sign, t->amount.text);
    teller_check(teller, client_execute(teller->client, "entry",
                                        PARAMETERS(t->teller.text, t->number.text, account,
                                                   amount.text, t->stamp.text)));
}

/* Writes a balance computed from one that it read, which a careless replay would get wrong. */
static void debit_by_reading(struct teller *teller, const struct transfer *t)
{
    struct reply balance = client_query_with(
        teller->client, "SELECT balance FROM accounts WHERE teller = $1 AND account = 0 FOR UPDATE",
        PARAMETERS(t->teller.text));
    if (!teller_check(teller, balance))
        return;
    struct text sql =
        text_of("UPDATE accounts SET balance = %s - %s WHERE teller = %s AND account = 0",
                balance.rows.text, t->amount.text, t->teller.text);
    teller_run(teller, sql.text);
}

static void make_and_undo_mistake(struct teller *teller, const struct transfer *t)
{
    teller_run(teller, "SAVEPOINT mistake");
    teller_run(teller, "SET bank.branch = 'mistaken'");
    teller_run(teller, transfer_debit_sql(t).text);
    teller_run(teller, "ROLLBACK TO mistake");
}

/* Carries on after an error, as a psql script does. None of what follows one may take effect. */
static void open_transaction(struct teller *teller)
{
    struct transfer transfer = transfer_begin(teller, "memo");
    bool mistaken = dice_roll(&teller->dice, 4) == 0;
    teller_run(teller, "BEGIN");
    teller_run(teller, "SET LOCAL bank.memo = 'memo'");
    debit_by_reading(teller, &transfer);
    add_entry(teller, &transfer, "0", "-");
    if (mistaken)
        make_and_undo_mistake(teller, &transfer);
    teller_run(teller, transfer_credit_sql(&transfer).text);
    add_entry(teller, &transfer, "1", "");
}

static void transaction_committed(struct teller *teller)
{
    open_transaction(teller);
    bool doomed = teller->failed;
    struct reply commit = client_query(teller->client, "COMMIT");
    if (doomed && !commit.ok)
        transfer_end(teller, ABANDONED);
    else
        transfer_settle(teller, "COMMIT", commit);
}

static void transaction_rolled_back(struct teller *teller)
{
    open_transaction(teller);
    teller_run(teller, "SET bank.branch = 'rolled back'");
    teller_run(teller, "ROLLBACK");
    transfer_end(teller, ABANDONED);
}

static void check_read(struct teller *teller, struct reply reply)
{
    if (!teller_check(teller, reply))
        return;
    char *stamp = NULL;
    teller_check_latest(teller, strtoul(reply.rows.text, &stamp, 10));
    unsigned long era = strtoul(stamp + 1, &stamp, 10);
    if (era < teller->era)
        teller_report(teller, DEPOSED_PRIMARY, text_of("era %lu after %lu", era, teller->era).text);
    teller->era = era;
    struct text expected = text_of("|%s", teller_stamp(teller, "").text);
    if (strcmp(stamp, expected.text) != 0)
        teller_report(teller, WRONG_SETTING, text_of("%s, not %s", stamp, expected.text).text);
}

static void read_with_parameters(struct teller *teller)
{
    struct text id = text_of("%u", teller->id);
    check_read(teller, client_query_with(teller->client, read_sql, PARAMETERS(id.text)));
}

static void read_prepared(struct teller *teller)
{
    struct text id = text_of("%u", teller->id);
    check_read(teller, client_execute(teller->client, "read", PARAMETERS(id.text)));
}

static void change_branch(struct teller *teller)
{
    teller->settings.branch = dice_roll(&teller->dice, 1000);
    struct text branch = text_of("%u", teller->settings.branch);
    teller->settings_applied = teller_check(
        teller, client_query_with(teller->client, "SELECT set_config('bank.branch', $1, false)",
                                  PARAMETERS(branch.text)));
}

static void change_time_zone(struct teller *teller)
{
    static const char *const zones[] = {"UTC", "Asia/Tokyo", "Europe/Oslo", "America/Lima"};
    teller->settings.time_zone = zones[dice_roll(&teller->dice, COUNT_OF(zones))];
    teller->settings_applied =
        teller_run(teller, text_of("SET TIME ZONE '%s'", teller->settings.time_zone).text);
}

static void change_role(struct teller *teller)
{
    teller->settings.role = dice_roll(&teller->dice, 2) ? "clerk" : "manager";
    teller->settings_applied =
        teller_run(teller, text_of("SET ROLE %s", teller->settings.role).text);
}

static void apply_settings(struct teller *teller)
{
    const struct settings *settings = &teller->settings;
    struct text sql =
        text_of("SET search_path = bank; SET bank.branch = %u; SET TIME ZONE '%s'; SET ROLE %s",
                settings->branch, settings->time_zone, settings->role);
    teller->settings_applied = teller_run(teller, sql.text);
}

static void prepare_statements(struct teller *teller)
{
    struct client *client = teller->client;
    teller->statements_prepared =
        teller_run(teller, "DEALLOCATE ALL") &&
        teller_check(teller, client_prepare(client, "transfer", transfer_sql)) &&
        teller_check(teller, client_prepare(client, "entry", entry_sql)) &&
        teller_check(teller, client_prepare(client, "read", read_sql));
}

static const struct {
    void (*run)(struct teller *);
    unsigned percent[TELLER_STYLES];
} mix[] = {
    {transfer_with_parameters, {10, 0}},
    {transfer_prepared, {15, 0}},
    {transfer_in_function, {8, 0}},
    {transfer_in_one_string, {7, 0}},
    {transaction_committed, {20, 0}},
    {transaction_rolled_back, {3, 0}},
    {orm_transfer_by_inserts, {0, 20}},
    {orm_transfer_by_pipeline, {0, 15}},
    {orm_transfer_by_copy, {0, 15}},
    {orm_transfer_in_one_batch, {0, 12}},
    {orm_read_by_cursor, {0, 12}},
    {orm_read_row_by_row, {0, 8}},
    {read_with_parameters, {12, 6}},
    {read_prepared, {13, 6}},
    {change_branch, {4, 2}},
    {change_time_zone, {4, 2}},
    {change_role, {4, 2}},
};

void operate(struct teller *teller)
{
    if (!teller->settings_applied) {
        apply_settings(teller);
    } else if (!teller->statements_prepared) {
        prepare_statements(teller);
    } else {
        size_t choice = 0;
        unsigned roll = dice_roll(&teller->dice, 100);
        for (; roll >= mix[choice].percent[teller->style]; choice++)
            roll -= mix[choice].percent[teller->style];
        mix[choice].run(teller);
    }
}

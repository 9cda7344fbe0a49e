#include "chaos/transfer.h"

#include <string.h>

struct transfer transfer_begin(struct teller *teller, const char *memo)
{
    teller->receipt = text_of("|");
    teller->lossy_edges = teller->board->lossy_edges;
    return (struct transfer){text_of("%u", teller->id), text_of("%u", ++teller->last_transfer),
                             text_of("%u", 1 + dice_roll(&teller->dice, 100)),
                             teller_stamp(teller, memo)};
}

void transfer_end(struct teller *teller, enum outcome outcome)
{
    static const char *const names[] = {"acknowledged", "in doubt", "abandoned"};
    bool is_at_risk = teller->lossy_edges % 2 || teller->lossy_edges != teller->board->lossy_edges;
    fprintf(teller->journal, "%u|%u|%s|%u|%d|%s\n", teller->id, teller->last_transfer,
            names[outcome], teller->warnings, is_at_risk, teller->receipt.text);
    if (outcome == ACKNOWLEDGED)
        teller->last_acknowledged = teller->last_transfer;
    if (outcome == ACKNOWLEDGED && !is_at_risk)
        teller->last_durable = teller->last_transfer;
}

void transfer_settle(struct teller *teller, const char *tag, struct reply reply)
{
    if (reply.ok && strcmp(reply.tag, tag) != 0)
        teller_report(teller, WRONG_REPLY, text_of("tag %s, not %s", reply.tag, tag).text);
    transfer_end(teller, teller_check(teller, reply) ? ACKNOWLEDGED : IN_DOUBT);
}

struct text transfer_debit_sql(const struct transfer *transfer)
{
    return text_of("UPDATE accounts SET balance = balance - %s WHERE teller = %s AND account = 0",
                   transfer->amount.text, transfer->teller.text);
}

struct text transfer_credit_sql(const struct transfer *transfer)
{
    return text_of("UPDATE accounts SET balance = balance + %s, latest = greatest(latest, %s) "
                   "WHERE teller = %s AND account = 1",
                   transfer->amount.text, transfer->number.text, transfer->teller.text);
}

/* A write is neither doubled nor dropped, at whichever message its link is lost. */
#include "live/outage/sweep.h"
#include "live/outage/ways.h"

static void simple_write(struct cut *cut)
{
    cut_query(cut, text_of("INSERT INTO t VALUES (%s) RETURNING v", cut->number.text).text);
}

static void write_with_parameter(struct cut *cut)
{
    cut_take(cut, client_query_with(cut->client, "INSERT INTO t VALUES ($1) RETURNING v",
                                    PARAMETERS(cut->number.text)));
}

static void transaction(struct cut *cut)
{
    struct text write = text_of("INSERT INTO t VALUES (%s)", cut->number.text);
    const char *statements[] = {"BEGIN",    write.text,      "SAVEPOINT s",
                                write.text, "ROLLBACK TO s", "COMMIT"};
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        cut_query(cut, statements[i]);
}

static long count_effects(const struct cut *cut)
{
    return count_rows(cut->sweep->server, text_of("t WHERE v = %s", cut->number.text).text);
}

static void assert_result(const struct cut *cut, const char *rows)
{
    if (cut->reply.ok)
        assert_rows(cut->reply, rows);
    else
        assert_loss(cut->reply);
}

static const struct {
    const char *name;
    const struct way *way;
    void (*run)(struct cut *cut);
} works[] = {
    {"simple_write", &ways[STANDALONE], simple_write},
    {"write_with_parameter", &ways[STANDALONE], write_with_parameter},
    {"transaction", &ways[TRANSACTION], transaction},
    {"replayed_transaction", &ways[REPLAYED], transaction},
};

/* After a recovery, a commit that is there may be past proving. All else must be known. */
SWEEP_ROWS(write_happens_exactly_once, BOTH_FACES, works)
{
    struct sweep sweep = {outage, row->way->policy, .work = row->run};
    sweep_run(&sweep);
    for (const struct cut *cut = sweep.cuts; cut < sweep.cuts + sweep.count; cut++) {
        long effects = count_effects(cut);
        cut_require(cut,
                    reply_is_unknown(&cut->reply)
                        ? outage > RESTART && effects == 1
                        : effects == cut->reply.ok && (cut->reply.ok || !row->way->runs_again),
                    text_of("applied %ld times", effects).text);
        assert_result(cut, row->way->is_explicit ? "" : cut->number.text);
    }
}

static const struct {
    const char *name;
    void (*run)(struct cut *cut);
    bool is_always_settled;
} plain_writes[] = {
    {"simple_write", simple_write, true},
    {"write_with_parameter", write_with_parameter, false},
};

SWEEP_ROWS(last_words_never_double_or_drop_a_write, BOTH_FACES, plain_writes)
{
    struct sweep sweep = {outage, "RETRY=safe", .work = row->run, .only_delays = true};
    sweep_run(&sweep);
    for (const struct cut *cut = sweep.cuts; cut < sweep.cuts + sweep.count; cut++) {
        long effects = count_effects(cut);
        bool may_fail = outage > RESTART || (outage == RESTART && !row->is_always_settled);
        cut_require(cut, cut->reply.ok ? effects == 1 : may_fail && effects <= 1,
                    text_of("applied %ld times", effects).text);
        assert_result(cut, cut->number.text);
    }
}

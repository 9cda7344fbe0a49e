#include "query/history_check.h"

#include "query/columns.h"

/* Microseconds. */
enum {
    BRIEF_COMMIT = 100 * 1000,
    WIDEST_DOUBT = 250 * 1000, /* that, and what is not known of the server's clock */
};

enum comeback history_comeback(const struct history *history, const struct server_state *found)
{
    struct server_state primary = history->primary;
    for (int i = 0; i < COMMITS_KEPT; i++)
        if (primary.clock < history->commits[i].earliest &&
            history->commits[i].sent_at > history->reading.answered_at)
            primary.clock = history->commits[i].earliest;
    return server_comeback(&primary, found);
}

/* The last record that was replayed is dated within the commit, so it is probably that very one. It
 * could be another session's only if replication broke off at that instant, which neither a clean
 * shutdown nor a synchronous standby would make it do. */
static bool is_probably_last(const struct history *history, const struct commit *commit,
                             int64_t last_replayed_at)
{
    return (history->saw_shutdown || commit->durability == DURABILITY_REPLICATED) &&
           commit->answered_at - commit->sent_at < BRIEF_COMMIT &&
           last_replayed_at >= commit->earliest && commit->latest - last_replayed_at < WIDEST_DOUBT;
}

static bool was_replayed(const struct history *history, const struct commit *commit,
                         const struct server_state *found)
{
    if (!commit->sent_at)
        return true;
    if (!server_replayed_from(&history->primary, found))
        return false;
    if (commit->position && found->replayed >= commit->position)
        return true;
    return commit->latest && (found->last_replayed_at > commit->latest ||
                              is_probably_last(history, commit, found->last_replayed_at));
}

static enum history_verdict judge_crash(const struct history *history, enum durability durability)
{
    /* A reload may have turned synchronous_commit off since it was last read. */
    bool was_turned_off = durability == DURABILITY_NONE && !history->sets_durability &&
                          history->default_durability != DURABILITY_NONE;
    return history->commits[LAST_UNFLUSHED].sent_at || was_turned_off ? HISTORY_LOST
                                                                      : HISTORY_INTACT_IF_FLUSHED;
}

/* Unless the primary was shut down, it may have crashed, lost what it had not flushed, and then
 * written the WAL that was replayed. */
static enum history_verdict judge_replay(const struct history *history,
                                         const struct server_state *found,
                                         enum durability durability, enum history_verdict otherwise)
{
    enum history_verdict verdict =
        history->saw_shutdown ? HISTORY_INTACT : judge_crash(history, durability);
    if (verdict == HISTORY_LOST || !was_replayed(history, &history->commits[LAST_COMMIT], found))
        return otherwise;
    return was_replayed(history, &history->commits[LAST_WITHOUT_ROWS], found)
               ? verdict
               : HISTORY_ASK_ABOUT_TRIGGERS;
}

enum history_verdict history_judge(const struct history *history, const struct server_state *found,
                                   enum durability durability)
{
    if (found->in_recovery && found->replayed && found->replayed < history->seen_position)
        return HISTORY_BEHIND;
    if (!history->commits[LAST_COMMIT].sent_at && !history->commits[LAST_WITHOUT_ROWS].sent_at)
        return HISTORY_INTACT;
    if (found->in_recovery)
        return judge_replay(history, found, durability, HISTORY_BEHIND);
    switch (history_comeback(history, found)) {
    case COMEBACK_SAME_SERVER:
    case COMEBACK_CLEAN_RESTART:
        return HISTORY_INTACT;
    case COMEBACK_CRASH:
        return judge_crash(history, durability);
    case COMEBACK_PROMOTION:
        return judge_replay(history, found, durability, HISTORY_LOST);
    default:
        return HISTORY_OTHER_SERVER;
    }
}

/* In tgtype, 1 is FOR EACH ROW, 2 is BEFORE and 64 is INSTEAD OF. An AFTER trigger for each row
 * needs a row. */
void history_ask_about_triggers(struct buffer *sql)
{
    buffer_add(sql, TO_THE_PRIMARY "SET LOCAL search_path = pg_catalog; "
                                   "SELECT EXISTS (SELECT FROM pg_trigger WHERE tgtype & 67 <> 1) "
                                   "OR EXISTS (SELECT FROM pg_rewrite WHERE ev_type <> '1' "
                                   "AND ev_class <> 'pg_settings'::regclass)");
}

int64_t history_intact_until(const struct history *history, const struct server_state *found)
{
    enum comeback comeback = history_comeback(history, found);
    if (comeback == COMEBACK_SAME_SERVER || comeback == COMEBACK_CLEAN_RESTART)
        return INT64_MAX;
    if (comeback != COMEBACK_PROMOTION || !server_replayed_from(&history->primary, found) ||
        (history->durability == DURABILITY_NONE && !history->saw_shutdown))
        return 0;
    int64_t time = history_time_at_least(history, found->last_replayed_at);
    return time > 0 ? time : 0;
}

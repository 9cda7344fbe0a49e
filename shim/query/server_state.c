#include "query/server_state.h"

enum {
    WAL_PAGE = 8192,
    LONG_RECORD = 1 << 20, /* a longer one can at worst make a heal be refused */
};

/* A flush may stop at the end of a page, in the middle of a record. */
uint64_t server_replayable(const struct server_state *server)
{
    bool may_split_record = server->flushed % WAL_PAGE == 0 && server->flushed > LONG_RECORD;
    return server->flushed - (may_split_record ? LONG_RECORD : 0);
}

enum statistics {
    STATISTICS_UNTOLD,
    STATISTICS_KEPT,
    STATISTICS_RESET, /* every crash does that, and the time of it outlasts later restarts */
};

static enum statistics statistics_since(const struct server_state *before,
                                        const struct server_state *after)
{
    if (!before->clock || !after->statistics_reset_at)
        return STATISTICS_UNTOLD;
    return after->statistics_reset_at > before->clock ? STATISTICS_RESET : STATISTICS_KEPT;
}

/* The postmaster outlives the crash of a backend. */
static enum comeback within_one_postmaster(const struct server_state *before,
                                           const struct server_state *after)
{
    bool has_crashed = before->tells_replayed && after->tells_replayed
                           ? before->replayed != after->replayed
                           : statistics_since(before, after) != STATISTICS_KEPT;
    return has_crashed ? COMEBACK_CRASH : COMEBACK_SAME_SERVER;
}

static bool cannot_be_a_restart(const struct server_state *before, const struct server_state *after)
{
    uint64_t resumed_from = after->replayed ? after->replayed : after->checkpoint;
    if (!after->started_at) /* it may not have restarted at all */
        resumed_from = after->flushed;
    bool ran_alongside = after->started_at && after->started_at <= before->clock;
    bool lacks_flushed_wal = resumed_from && resumed_from < server_replayable(before);
    return ran_alongside || lacks_flushed_wal || after->last_replayed_at;
}

static enum comeback across_postmasters(const struct server_state *before,
                                        const struct server_state *after)
{
    if (after->replayed && after->replayed == before->replayed && !after->started_at)
        return COMEBACK_SAME_SERVER;
    if (cannot_be_a_restart(before, after))
        return COMEBACK_UNKNOWN;
    if (statistics_since(before, after) != STATISTICS_KEPT)
        return COMEBACK_CRASH;
    /* A recovery with no crash: a standby that was started without its signal file. */
    return after->replayed ? COMEBACK_UNKNOWN : COMEBACK_CLEAN_RESTART;
}

enum comeback server_comeback(const struct server_state *before, const struct server_state *after)
{
    bool is_same_postmaster = server_is_same_postmaster(before, after);
    if (before->in_recovery && is_same_postmaster)
        return after->in_recovery ? COMEBACK_SAME_SERVER : COMEBACK_PROMOTION;
    if (before->in_recovery || after->in_recovery || (!before->started_at && !before->timeline))
        return COMEBACK_UNKNOWN;
    if (before->timeline && after->timeline && before->timeline != after->timeline)
        return after->timeline > before->timeline ? COMEBACK_PROMOTION : COMEBACK_UNKNOWN;
    return is_same_postmaster ? within_one_postmaster(before, after)
                              : across_postmasters(before, after);
}

/* Crash recovery leaves no time of replay, so one that is there dates from a standby's. */
bool server_replayed_from(const struct server_state *before, const struct server_state *after)
{
    if (!before->timeline || !after->timeline)
        return false;
    if (after->in_recovery)
        return after->timeline == before->timeline;
    return after->timeline == before->timeline + 1 && after->last_replayed_at;
}

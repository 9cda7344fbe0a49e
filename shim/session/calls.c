#include "session/calls.h"

struct settling {
    struct routines *routines;
    struct names *names;
    struct settings *settings;
    struct call_effects effects;
};

static bool need(struct settling *settling, bool had_memory)
{
    if (!had_memory)
        settling->effects.failure = REASON_OUT_OF_MEMORY;
    return had_memory;
}

static bool has_room(struct settling *settling, const struct table *table, size_t limit)
{
    if (table->count >= limit)
        settling->effects.failure = REASON_LIMIT_REACHED;
    return table->count < limit;
}

static void owe_callee(struct settling *settling, const struct routine *caller, const char *name,
                       unsigned states)
{
    struct routines *routines = settling->routines;
    if (!has_room(settling, &routines->names, ROUTINES_LIMIT))
        return;
    struct routine *callee =
        routines_name(routines, name, caller->profile->encoding, caller->database);
    if (need(settling, callee) &&
        (callee->settled_in != routines->passes || states & ~callee->settled))
        need(settling, routines_owe(routines, callee, states));
}

/* A custom name stays when its value is gone. */
static void note_setting(struct settling *settling, const char *name, const char *encoding,
                         bool lasts)
{
    struct settings *settings = settling->settings;
    settling->effects.sets_path |= strcmp(name, "search_path") == 0;
    if ((!lasts && !strchr(name, '.')) || !has_room(settling, &settings->committed, SETTINGS_LIMIT))
        return;
    struct setting *setting = settings_name(settings, name, encoding);
    if (need(settling, setting) && lasts)
        settings_forget_value(settings, setting);
}

static void merge_mentions(struct settling *settling, const struct profile *profile,
                           unsigned states)
{
    PROFILE_EACH(mention, &profile->mentions)
    {
        struct name *name = names_obtain(settling->names, (enum sql_mention)(*mention - 'a'),
                                         mention + 1, profile->encoding);
        need(settling, name && names_suspect(settling->names, name, states | STATE_USED));
    }
}

static void apply_profile(struct settling *settling, struct routine *routine, unsigned states)
{
    const struct profile *profile = routine->profile;
    settling->effects.acquired |= profile->acquires & states & STATE_READABLE;
    settling->effects.released |= profile->releases;
    settling->effects.creates |= profile->creates && states & SQL_STATE_TEMP;
    routine->left |= (profile->is_unreadable ? STATE_OF_SESSION & ~SQL_STATE_LIBRARY
                                             : profile->acquires & ~STATE_READABLE) &
                     states;
    if (profile->is_opaque) {
        routine->left |= states & SQL_STATE_LIBRARY;
        routine->is_opaque = true;
    }
    if (states & ~routine->merged)
        merge_mentions(settling, profile, states);
    routine->merged |= states;
    PROFILE_EACH(fact, &profile->facts)
    {
        if (*fact == PROFILE_CALLEE)
            owe_callee(settling, routine, fact + 1, states);
        else if (*fact != PROFILE_FINGERPRINT)
            note_setting(settling, fact + 1, profile->encoding,
                         *fact == PROFILE_SETTING && states & SQL_STATE_SETTING);
    }
}

static void settle(struct settling *settling, struct routine *routine,
                   const struct profile *profile)
{
    unsigned states = routine->owed;
    /* Earlier calls may already have run the new definition. */
    if (profile != routine->profile) {
        states = routine->suspected & STATE_OF_SESSION;
        routine->merged = 0;
    }
    if (routine->settled_in != settling->routines->passes)
        routine->settled = 0;
    routine->settled_in = settling->routines->passes;
    routine->settled |= states;
    routine->profile = profile;
    routine->owed = 0;
    routine->ran_unchecked |= !routine->is_just_read;
    routine->is_just_read = false;
    routine->is_queued = routine->must_exist = false;
    apply_profile(settling, routine, states);
}

struct call_effects calls_settle(struct routines *routines, struct names *names,
                                 struct settings *settings)
{
    struct settling settling = {routines, names, settings, {0}};
    struct buffer *queue = &routines->queue;
    size_t kept = 0;
    routines->passes++;
    /* Callees join the queue, and may move it. */
    for (size_t i = 0; i < BUFFER_COUNT(queue, struct routine *); i++) {
        struct routine *routine = BUFFER_ITEMS(queue, struct routine *)[i];
        const struct profile *profile = routine_profile(routine);
        if (routine->lookup != ROUTINE_WANTED)
            routine->is_queued = false;
        else if (profile)
            settle(&settling, routine, profile);
        else
            BUFFER_ITEMS(queue, struct routine *)[kept++] = routine;
    }
    queue->length = kept * sizeof(struct routine *);
    return settling.effects;
}

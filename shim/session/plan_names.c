#include "session/plan_names.h"

#include "base/hash.h"
#include "session/literal.h"
#include "session/plan_dialect.h"

/* Two databases that share this only cost a refused heal, since fingerprints are compared. */
static uint64_t database_of(const struct planner *planner)
{
    const struct libpq *pq = planner->session->pq;
    uint64_t hash = hash_text(HASH_START, pq->PQhost(planner->conn));
    return hash_text(hash_text(hash, pq->PQport(planner->conn)), pq->PQdb(planner->conn));
}

/* Until it has been called, its encoding may be that of a pipeline's first plan. */
static void check_encoding(struct planner *planner, struct routine *routine)
{
    if (!routine->suspected && !routine->in_transaction)
        routine->encoding = planner_encoding(planner);
    else if (!literal_reads_alike(routine->entry.key, routine->encoding, planner_encoding(planner)))
        planner->traits |= SQL_UNREADABLE;
}

void planner_on_routine(void *context, const char *name)
{
    struct planner *planner = context;
    struct session *session = planner->session;
    struct routines *routines = &session->routines;
    struct routine *routine = table_find(&routines->names, name);
    if (!routine && routines->names.count >= ROUTINES_LIMIT) {
        session_give_up(session, REASON_LIMIT_REACHED);
        return;
    }
    if (!routine)
        routine = routines_name(routines, name, planner_encoding(planner), database_of(planner));
    else if (!literal_is_portable(name, strlen(name)))
        check_encoding(planner, routine);
    if (!routine) {
        session_give_up(session, REASON_OUT_OF_MEMORY);
    } else if (routine->last_stretch != session->stretches) {
        routine->last_stretch = session->stretches;
        planner_add(planner, (struct effect){.kind = EFFECT_ROUTINE, .routine = routine});
    }
    if (!routine || routine->is_built_in)
        return;
    planner->calls_users_routine = true;
    int version = session->pq->PQserverVersion(planner->conn);
    if (version) /* a connection that is lost gives 0 */
        routines->server_version = version;
}

static bool names_temp_schema(const char *text, size_t length)
{
    return length && memmem(text, length, "pg_temp", strlen("pg_temp"));
}

void planner_note_arguments(struct planner *planner, const struct sql_statement *statement)
{
    bool *found = &planner->session->may_search_temp;
    planner->calls_users_routine = false;
    *found |= names_temp_schema(statement->start, statement->length);
    for (int number = 1; planner->values && number <= planner->values->count; number++) {
        size_t length;
        const char *value = request_value(planner->values, (unsigned)number, &length);
        *found |= length < SQL_NAME_SIZE && names_temp_schema(value, length);
    }
}

static void add_name(struct planner *planner, enum sql_mention kind, const char *text)
{
    struct session *session = planner->session;
    struct name *name = names_obtain(&session->names, kind, text, planner_encoding(planner));
    if (!name) {
        session_give_up(session, REASON_OUT_OF_MEMORY);
    } else if (name->last_stretch != session->stretches) {
        name->last_stretch = session->stretches;
        planner_add(planner, (struct effect){.kind = EFFECT_NAME, .mentioned = name});
    }
}

void planner_on_mention(void *context, enum sql_mention kind, const char *name)
{
    struct planner *planner = context;
    if (kind == SQL_MENTION_CALLED) {
        struct routine *routine = table_find(&planner->session->routines.names, name);
        if (routine && !routine->is_built_in)
            planner_add(planner, (struct effect){.kind = EFFECT_SURE_CALL, .routine = routine});
    } else if (kind == SQL_MENTION_REDEFINED) {
        planner_add(planner, (struct effect){.kind = EFFECT_REDEFINE,
                                             .name = planner_keep(planner, name, strlen(name)),
                                             .database = database_of(planner)});
        add_name(planner, kind, name);
    } else {
        /* What this one does depends on its literals, even where it reports nothing. */
        planner->is_value_telling |= strcmp(name, "set_config") == 0;
        /* What a field does is found only while names are read. */
        planner->outgrows_shape |= kind == SQL_MENTION_SEQUENCE || kind == SQL_MENTION_FIELD;
        add_name(planner, kind, name);
    }
}

void planner_judge_shape(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct outline *outline = &plan->outline;
    if (planner->outgrows_shape)
        return;
    bool is_plain = outline->statements == 1 && !outline->last_offset &&
                    !planner->is_value_telling && !outline->acquires && !outline->releases &&
                    !(plan->effect_kinds & ~(1U << EFFECT_NAME | planner->kinds_before_text));
    plan->new_form = SHAPE_OTHER;
    if (is_plain && outline->first_kind == SQL_READ && !outline->traits)
        plan->new_form = SHAPE_PLAIN_READ;
    else if (is_plain && outline->first_kind == SQL_WRITE && outline->traits == SQL_PLAIN_WRITE)
        plan->new_form = SHAPE_PLAIN_WRITE;
}

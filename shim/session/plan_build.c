#include "session/plan_build.h"

#include "base/hash.h"
#include "base/hot.h"
#include "session/literal.h"
#include "session/plan_dialect.h"
#include "session/plan_names.h"
#include "session/plan_settings.h"
#include "sql/shape.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEEPEST_EXECUTE = 2 /* a protocol-level statement may itself be an EXECUTE */
};

static size_t keep_name(struct planner *planner, const char *name)
{
    return planner_keep(planner, name, strlen(name));
}

static bool may_hold_string(const char *sql)
{
    for (const char *at = sql; (at = strpbrk(at, "'$")); at++)
        if (*at == '\'' || at[1] < '0' || at[1] > '9')
            return true;
    return false;
}

static void define(struct planner *planner, const char *name, const struct request *definition,
                   size_t body_offset)
{
    struct session *session = planner->session;
    struct prepared *prepared = prepared_create(name, definition, body_offset);
    if (!prepared) {
        session_give_up(session, REASON_OUT_OF_MEMORY);
        return;
    }
    /* Settings bear only on literals and on bytes beyond ASCII. */
    const char *sql = definition->sql;
    if (prepared->definition && (may_hold_string(sql) || !literal_is_portable(sql, strlen(sql)))) {
        prepared->dialect = dialect_of(&session->dialects, session->pq, planner->conn);
        if (!prepared->dialect)
            session_give_up(session, REASON_OUT_OF_MEMORY);
    }
    planner_add(planner, (struct effect){.kind = EFFECT_DEFINE, .prepared = prepared});
    prepared_release(prepared);
}

/* Finds a statement that an earlier part of this string prepares, or else needs the session's. */
HOT static struct prepared *use(struct planner *planner, const char *name)
{
    struct prepared *prepared = NULL;
    planner_note_own_name(planner, name, NULL);
    if (planner->plan->outline.kinds & KIND(SQL_PREPARE)) {
        PLAN_EACH(effect, planner->plan)
        {
            if (effect->kind == EFFECT_DEFINE && strcmp(effect->prepared->entry.key, name) == 0)
                prepared = effect->prepared;
        }
    }
    if (!prepared && (prepared = prepared_find(&planner->session->prepared, name)))
        planner_add(planner, (struct effect){.kind = EFFECT_USE, .prepared = prepared});
    return prepared;
}

static void define_by_sql(struct planner *planner, const char *name,
                          const struct sql_statement *statement)
{
    char *sql = strndup(statement->start, statement->length);
    if (!sql) {
        session_give_up(planner->session, REASON_OUT_OF_MEMORY);
        return;
    }
    use(planner, name); /* so that a duplicate is still refused */
    planner->acquires |= planner_may_misdate(planner, sql) ? SQL_STATE_PREPARED : 0;
    define(planner, name, &(struct request){.kind = REQUEST_QUERY, .sql = sql},
           statement->body ? (size_t)(statement->body - statement->start) : 0);
    free(sql);
}

static bool read_statement(struct planner *planner, struct sql_lexer *lexer,
                           struct sql_statement *statement, int depth);

/* Adds what a prepared statement does to the one that runs it. */
static void read_prepared(struct planner *planner, const struct prepared *prepared,
                          struct sql_statement *statement, int depth)
{
    /* One that cannot be read may be anything, even a COMMIT. */
    struct sql_statement body = {.kind = SQL_OTHER,
                                 .traits = SQL_UNREADABLE | SQL_MAY_COMMIT | SQL_IRREVOCABLE};
    if (prepared && prepared->body && depth < DEEPEST_EXECUTE) {
        struct sql_lexer lexer = prepared_lexer(prepared);
        const char *encoding = planner->encoding;
        if (prepared->dialect)
            planner->encoding = prepared->dialect->encoding;
        if (!read_statement(planner, &lexer, &body, depth + 1))
            body = (struct sql_statement){.kind = SQL_SET};
        planner->encoding = encoding;
    } else if (!prepared) {
        body.traits = 0; /* an error, or made by a routine that a heal will look into */
    }
    if (statement->kind == SQL_EXECUTE)
        statement->kind = body.kind;
    else
        body.traits &= ~(unsigned)SQL_FORM_TRAITS;
    statement->traits |= body.traits;
    statement->acquires |= body.acquires;
    statement->releases |= body.releases;
}

static int compare_newest_first(const void *one, const void *other)
{
    uint64_t first = ((const struct effect *)one)->prepared->ordinal;
    uint64_t second = ((const struct effect *)other)->prepared->ordinal;
    return (first < second) - (first > second);
}

/* Also those that this backend has, since the statement may end up on another. They are prepared
 * from the end, and an EXECUTE takes its columns from what is there before it. */
static void use_all(struct planner *planner)
{
    struct prepared_set *set = &planner->session->prepared;
    struct buffer *effects = &planner->plan->effects;
    size_t before = BUFFER_COUNT(effects, struct effect);
    TABLE_EACH(struct prepared, prepared, &set->named)
    {
        planner_add(planner, (struct effect){.kind = EFFECT_USE, .prepared = prepared});
    }
    size_t added = BUFFER_COUNT(effects, struct effect) - before;
    if (added)
        qsort(BUFFER_ITEMS(effects, struct effect) + before, added, sizeof(struct effect),
              compare_newest_first);
}

WARM static void add_statement_effect(struct planner *planner,
                                      const struct sql_statement *statement, const char *name)
{
    struct effect effect = {.kind = EFFECT_STATEMENT,
                            .sql_kind = statement->kind,
                            .chains = statement->traits & SQL_CHAINS};
    if (KIND(statement->kind) & (KIND(SQL_BEGIN) | KIND(SQL_SET_TRANSACTION)))
        effect.text = planner_keep(planner, statement->start, statement->length);
    else if (KIND(statement->kind) & KINDS_SAVEPOINT)
        effect.name = keep_name(planner, name);
    if (KIND(statement->kind) & (KINDS_CONTROL | KINDS_SESSION) & ~KIND(SQL_SET))
        planner_add(planner, effect);
}

/* Returns whether the statement runs a prepared one, which is then in executed, or NULL. Not
 * inlined, so that its name is off the stack while that one is read. */
__attribute__((noinline)) static bool add_named_effects(struct planner *planner,
                                                        struct sql_statement *statement,
                                                        const struct prepared **executed)
{
    char name[SQL_NAME_SIZE] = "";
    if (statement->name.kind != SQL_TOKEN_END &&
        !sql_name_of(statement->name, planner->lexing, name)) {
        name[0] = '\0';
        statement->acquires |=
            KIND(statement->kind) & KINDS_SAVEPOINT ? SQL_STATE_SETTING : SQL_STATE_PREPARED;
    }
    if (KIND(statement->kind) & KINDS_SAVEPOINT)
        planner_note_own_name(planner, name, NULL);
    add_statement_effect(planner, statement, name);
    if (!*name)
        return false;

    if (statement->kind == SQL_PREPARE) {
        define_by_sql(planner, name, statement);
    } else if (statement->kind == SQL_DEALLOCATE) {
        use(planner, name);
        planner_add(planner,
                    (struct effect){.kind = EFFECT_FORGET, .name = keep_name(planner, name)});
    } else if (statement->traits & SQL_RUNS_PREPARED) {
        *executed = use(planner, name);
        return true;
    }
    return false;
}

static void read_named(struct planner *planner, struct sql_statement *statement, int depth)
{
    const struct request *values = planner->values;
    const struct prepared *executed;
    if (!add_named_effects(planner, statement, &executed))
        return;
    planner->values = NULL;
    planner->may_not_run = statement->kind != SQL_EXECUTE;
    read_prepared(planner, executed, statement, depth);
    planner->may_not_run = false;
    planner->values = values;
}

static bool read_statement(struct planner *planner, struct sql_lexer *lexer,
                           struct sql_statement *statement, int depth)
{
    struct sql_visitor visitor = {planner, planner_on_routine, planner_on_setting,
                                  planner->plan->skips_names ? NULL : planner_on_mention, NULL};
    planner->lexing = lexer->dialect;
    planner->first_effect = BUFFER_COUNT(&planner->plan->effects, struct effect);
    if (!sql_next_statement(lexer, &visitor, statement))
        return false;
    if (planner->calls_users_routine)
        planner_note_arguments(planner, statement);
    if (statement->kind == SQL_SET)
        planner_keep_setting_text(planner, statement);
    else if (!(KIND(statement->kind) & (KINDS_READING | KIND(SQL_WRITE))) ||
             statement->traits & SQL_RUNS_PREPARED)
        read_named(planner, statement, depth);
    if (statement->traits & SQL_READS_PREPARED)
        use_all(planner);
    return true;
}

HOT static void outline_add(struct outline *outline, const struct sql_statement *statement)
{
    if (statement->kind == SQL_BEGIN) {
        outline->starts_late |= outline->block == BLOCK_UNCHANGED && outline->statements;
        outline->block = BLOCK_OPENED;
    } else if (KIND(statement->kind) & KINDS_ENDING) {
        outline->endings++;
        outline->block = statement->traits & SQL_CHAINS ? BLOCK_OPENED : BLOCK_CLOSED;
    }
    if (!outline->statements++)
        outline->first_kind = statement->kind;
    outline->last_kind = statement->kind;
    outline->kinds |= KIND(statement->kind);
    outline->traits |= statement->traits;
    outline->acquires |= statement->acquires;
    outline->releases |= statement->releases;
}

WARM static void finish_statement(struct planner *planner, struct sql_statement *statement)
{
    statement->traits |= planner->traits;
    statement->acquires |= planner->acquires;
    planner->traits = planner->acquires = 0;
    planner->outgrows_shape |=
        statement->traits & (SQL_DYNAMIC | SQL_RUNS_PREPARED | SQL_UNREADABLE) ||
        KIND(statement->kind) & (KIND(SQL_OTHER) | KINDS_ENDING | KIND(SQL_DISCARD_ALL)) ||
        (statement->kind == SQL_WRITE && !(statement->traits & SQL_PLAIN_WRITE));
    if (statement->traits & (SQL_UNREADABLE | SQL_COMPUTED))
        statement->acquires |= SQL_STATE_ANY & ~SQL_STATE_LIBRARY;
    if (statement->traits & SQL_NAMES_PG_TEMP)
        planner->session->may_search_temp = true;
    if (statement->kind == SQL_RESET_ALL || statement->kind == SQL_DISCARD_ALL)
        planner->plan->changes_lexing |= dialects_lex_differently(&planner->session->dialects);
    unsigned traits = statement->traits & (SQL_CREATES | SQL_ALTERS_MODES);
    if (statement->acquires || statement->releases || traits)
        planner_add(planner, (struct effect){.kind = EFFECT_STATE,
                                             .acquires = statement->acquires,
                                             .releases = statement->releases,
                                             .traits = traits});
    if (KIND(statement->kind) & KINDS_ENDING)
        planner->session->stretches++;
    outline_add(&planner->plan->outline, statement);
}

__attribute__((noinline)) static void read_statements(struct planner *planner, const char *sql)
{
    struct sql_lexer lexer = dialect_lexer(planner->session->pq, planner->conn, sql);
    struct sql_statement statement;
    while (read_statement(planner, &lexer, &statement, 0)) {
        planner->plan->outline.last_offset = (size_t)(statement.start - sql);
        statement.traits |= planner_may_misread(planner, &statement) ? SQL_UNREADABLE : 0;
        finish_statement(planner, &statement);
    }
}

HOT static void skip_names(struct planner *planner)
{
    planner->plan->skips_names = true;
    planner->plan->names_epoch = planner->session->names.epoch;
}

HOT static enum shape_form find_shape(struct planner *planner, const char *sql, size_t length)
{
    struct plan *plan = planner->plan;
    plan->shape = sql_shape_of(sql, length);
    if (planner->session->names.goes_beyond_ascii)
        plan->shape ^= hash_text(HASH_START, planner_encoding(planner));
    planner->kinds_before_text = plan->effect_kinds;
    enum shape_form form = names_find_shape(&planner->session->names, plan->shape);
    if (form != SHAPE_UNKNOWN)
        skip_names(planner);
    else
        planner->outgrows_shape = strchr(sql, '\\');
    return form;
}

WARM static bool read_bare_control(struct planner *planner, const char *sql, size_t length)
{
    struct sql_statement statement;
    if (!sql_read_bare_control(sql, length, &statement))
        return false;
    add_statement_effect(planner, &statement, "");
    finish_statement(planner, &statement);
    return true;
}

HOT static void read_text(struct planner *planner, const char *sql)
{
    struct outline *outline = &planner->plan->outline;
    size_t length = strlen(sql);
    if (length < sizeof "rollback;" && read_bare_control(planner, sql, length))
        return;
    enum shape_form form = find_shape(planner, sql, length);
    if (form == SHAPE_PLAIN_READ)
        outline_add(outline, &(struct sql_statement){.kind = SQL_READ});
    else if (form == SHAPE_PLAIN_WRITE)
        outline_add(outline, &(struct sql_statement){.kind = SQL_WRITE, .traits = SQL_PLAIN_WRITE});
    else
        read_statements(planner, sql);
    if (form == SHAPE_UNKNOWN)
        planner_judge_shape(planner);
}

__attribute__((noinline)) static void read_body(struct planner *planner, struct prepared *prepared)
{
    struct plan *plan = planner->plan;
    planner->executed = prepared;
    planner->encoding = prepared && prepared->dialect ? prepared->dialect->encoding : NULL;
    bool is_new = prepared && prepared->body &&
                  find_shape(planner, prepared->body, strlen(prepared->body)) == SHAPE_UNKNOWN;
    size_t before = plan->effects.length;
    struct sql_statement statement = {.kind = SQL_EXECUTE};
    read_prepared(planner, prepared, &statement, 0);
    finish_statement(planner, &statement);
    /* The outline of a prepared statement does not tell where its text starts. */
    if (is_new && !planner->outgrows_shape)
        plan->new_form = SHAPE_OTHER;
    const struct effect *effects = BUFFER_ITEMS(&plan->effects, struct effect);
    for (size_t i = before / sizeof *effects; i < BUFFER_COUNT(&plan->effects, struct effect); i++)
        if (effects[i].kind != EFFECT_NAME)
            return;
    if (statement.kind != SQL_SET && !planner->is_value_telling && !plan->effects.failed &&
        !(statement.traits & (SQL_CREATES | SQL_READS_PREPARED | SQL_RUNS_PREPARED)))
        plan->outlines = prepared;
}

HOT static void read_execution(struct planner *planner, const char *name)
{
    struct prepared *prepared = use(planner, name);
    if (prepared && prepared->outlined) {
        planner->plan->outline = prepared->outline;
        skip_names(planner);
        return;
    }
    read_body(planner, prepared);
}

/* The server looks at the statement that an EXECUTE names even to parse or describe it. And a
 * pipeline may run this text before the session has it on record to look into. */
__attribute__((noinline)) static void use_those_named_in(struct planner *planner, const char *sql)
{
    struct session *session = planner->session;
    size_t before = planner->plan->effects.length;
    for (int depth = 0; sql && session->prepared.named.count && depth < DEEPEST_EXECUTE; depth++) {
        struct sql_lexer lexer = dialect_lexer(session->pq, planner->conn, sql);
        struct sql_statement statement;
        char name[SQL_NAME_SIZE];
        if (!sql_next_statement(&lexer, &(struct sql_visitor){0}, &statement))
            break;
        if (statement.traits & SQL_READS_PREPARED)
            use_all(planner);
        bool runs = statement.traits & SQL_RUNS_PREPARED;
        bool has_name = (runs || KIND(statement.kind) & KINDS_PREPARING) &&
                        statement.name.kind != SQL_TOKEN_END &&
                        sql_name_of(statement.name, lexer.dialect, name) && *name;
        const struct prepared *named = has_name ? use(planner, name) : NULL;
        sql = named && runs ? named->body : NULL;
    }
    /* As for a listing, an error in preparing them again is not this request's. */
    if (planner->plan->effects.length > before)
        planner->plan->outline.traits |= SQL_READS_PREPARED;
}

static void read_description(struct planner *planner, const char *name)
{
    const struct prepared *prepared = use(planner, name);
    use_those_named_in(planner, prepared ? prepared->body : NULL);
}

HOT void plan_build(struct plan *plan, struct session *session, PGconn *conn,
                    const struct request *request)
{
    struct planner planner = {.plan = plan, .session = session, .conn = conn, .values = request};
    const char *name = request->name ? request->name : "";
    struct request definition = {REQUEST_PREPARE, request->count, .sql = request->sql, .name = name,
                                 .types = request->types};
    session->stretches++;
    if (!session->reported.authority && !session->transaction.in_block &&
        !session->transaction.worked)
        session_note_reported(session, conn);
    switch (request->kind) {
    case REQUEST_QUERY:
        read_text(&planner, request->sql);
        break;
    case REQUEST_PARAMS:
        define(&planner, "", &definition, 0);
        read_text(&planner, request->sql);
        break;
    case REQUEST_PREPARE:
        if (*name)
            use(&planner, name); /* so that a duplicate is still refused */
        use_those_named_in(&planner, request->sql);
        define(&planner, name, &definition, 0);
        break;
    case REQUEST_EXECUTE:
        read_execution(&planner, name);
        break;
    case REQUEST_DESCRIBE:
        read_description(&planner, name);
        break;
    case REQUEST_CLOSE:
        planner_note_own_name(&planner, name, NULL);
        planner_add(&planner,
                    (struct effect){.kind = EFFECT_FORGET, .name = keep_name(&planner, name)});
        break;
    case REQUEST_CLOSE_PORTAL:
        planner_add(&planner, (struct effect){.kind = EFFECT_STATE, .releases = SQL_STATE_CURSOR});
        break;
    case REQUEST_DESCRIBE_PORTAL:
        break;
    }
    plan->replaces_unnamed =
        request->kind <= REQUEST_PARAMS || (request->kind == REQUEST_PREPARE && !*name);
    if (plan->effects.failed || plan->strings.failed)
        session_give_up(session, REASON_OUT_OF_MEMORY);
}

struct outline plan_outline_of(struct session *session, PGconn *conn, const struct request *request)
{
    struct plan plan = {0};
    struct request body = {REQUEST_QUERY, .sql = request->sql};
    plan_build(&plan, session, conn, request->kind == REQUEST_PREPARE ? &body : request);
    struct outline outline = plan.outline;
    plan_free(&plan);
    return outline;
}

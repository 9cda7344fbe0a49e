#include "differential/generator.h"

#include "differential/statements.h"

#include <string.h>

enum {
    STATEMENT_NAMES = 4, /* the first is the unnamed one */
    MOST_FAULTS = 4,
    ROOM = MOST_STEPS - 2 * MOST_FAULTS - 8, /* faults and the ending come last */
};

/* The ways of calling libpq that a program has. */
enum habit {
    HABIT_BLOCKING = 1,
    HABIT_ASYNC = 2,
    HABIT_PIPELINES = 4,
    HABIT_PREPARED = 8,
    HABIT_STRINGS = 16,
    HABIT_ROW_MODES = 32,
    HABIT_BLOCKS = 64,
    HABIT_SAVEPOINTS = 128,
    HABIT_CURSORS = 256,
    HABIT_CARELESS = 512, /* leaves results unread, resets, and misuses statements */
};

struct generator {
    struct script *script;
    struct dice dice;
    unsigned topics;
    unsigned habits;
    unsigned numbers;
    const char *prepared[STATEMENT_NAMES]; /* the pattern behind each name, as far as is known */
    bool in_pipeline;
    unsigned unread; /* in the pipeline */
};

static bool one_in(struct generator *generator, unsigned count)
{
    return dice_roll(&generator->dice, count) == 0;
}

static bool by_habit(struct generator *generator, enum habit habit, unsigned count)
{
    return generator->habits & habit && one_in(generator, count);
}

static struct text expand(struct generator *generator, const char *pattern)
{
    return pattern_expand(&generator->dice, pattern, &generator->numbers);
}

static void emit(struct generator *generator, const char *pattern)
{
    if (generator->script->count < ROOM)
        script_add(generator->script, expand(generator, pattern).text);
}

static void read_some(struct generator *generator)
{
    unsigned count = one_in(generator, 2) ? generator->unread
                                          : dice_roll(&generator->dice, generator->unread + 1);
    for (generator->unread -= count; count > 0; count--)
        emit(generator, "read");
    if (by_habit(generator, HABIT_ROW_MODES, 4))
        emit(generator, "take");
}

static void end_batch(struct generator *generator)
{
    emit(generator, "sync");
    generator->unread++;
    if (one_in(generator, 2))
        read_some(generator);
}

/* Makes a request in one of the program's ways, and reads its answer sooner or later. */
static void request(struct generator *generator, struct text line)
{
    const char *rows = by_habit(generator, HABIT_ROW_MODES, 3) ? "{single~single~chunked} " : "";
    if (generator->in_pipeline) {
        emit(generator, text_of("%s%s", rows, line.text).text);
        generator->unread++;
        if (one_in(generator, 8)) {
            emit(generator, "flush-request");
            read_some(generator);
        } else if (one_in(generator, 4)) {
            end_batch(generator);
        }
    } else if (by_habit(generator, HABIT_BLOCKING, generator->habits & HABIT_ASYNC ? 2 : 1)) {
        emit(generator, line.text);
    } else {
        emit(generator, text_of("send %s%s", rows, line.text).text);
        if (by_habit(generator, HABIT_CARELESS, 12))
            emit(generator, "send query SELECT #");
        for (unsigned taken = *rows ? dice_roll(&generator->dice, 3) : 0; taken > 0; taken--)
            emit(generator, "take");
        emit(generator, by_habit(generator, HABIT_CARELESS, 4)
                            ? "{query SELECT #~params SELECT #~reset}"
                            : "read");
    }
}

static const char *choose_pattern(struct generator *generator, bool may_copy)
{
    enum topic topic;
    do
        topic = dice_roll(&generator->dice, may_copy ? TOPIC_COUNT : TOPIC_COPY_OUT);
    while (!(generator->topics >> topic & 1U));
    return statement_pattern(&generator->dice, topic);
}

static const char *values_of(const char *statement)
{
    const char *bar = strstr(statement, " | ");
    return bar ? bar : "";
}

/* Puts the statement's values in place of its parameters. */
static struct text with_literals(struct text statement)
{
    struct step step;
    step_parse(&step, text_of("params %s", statement.text).text);
    struct text sql = {""};
    for (const char *at = step.sql; *at; at++) {
        int number = at[0] == '$' ? at[1] - '0' : 0;
        if (number >= 1 && number <= step.value_count) {
            struct text literal = text_of("'%s'", step.values[number - 1]);
            text_append(&sql, literal.text, strlen(literal.text));
            at++;
        } else {
            text_append(&sql, at, 1);
        }
    }
    return sql;
}

static void run_statement(struct generator *generator, const char *pattern)
{
    struct text statement = expand(generator, pattern);
    if (strncmp(statement.text, "COPY", strlen("COPY")) == 0)
        request(generator, text_of("{query~query~params} %s", statement.text));
    else if (one_in(generator, 2))
        request(generator, text_of("{~~~binary }params %s", statement.text));
    else
        request(generator, text_of("query %s", with_literals(statement).text));
}

static void run_string(struct generator *generator)
{
    struct text line = expand(generator, "query {~~~BEGIN; }");
    bool opens = strstr(line.text, "BEGIN");
    for (unsigned left = 2 + dice_roll(&generator->dice, 2); left > 0; left--) {
        struct text sql = with_literals(expand(generator, choose_pattern(generator, false)));
        if (sql.text[0] != '-')
            line = text_of("%s%s; ", line.text, sql.text);
    }
    line = text_of("%s%s", line.text, opens ? "COMMIT" : "SELECT #");
    if (!opens && one_in(generator, 2) && strstr(line.text, "; "))
        *strrchr(line.text, ';') = '\0';
    request(generator, line);
}

/* A name may still stand for an earlier statement, in which an id would become a plain number that
 * differs from run to run. So a statement that takes an id has a name of its own. */
static struct text name_for(unsigned slot, const char *pattern)
{
    static const char *const names[STATEMENT_NAMES] = {"-", "p1", "p2", "p3"};
    /* PostgreSQL 15 crashes if SQL's EXECUTE, which names p1 and p2, runs one of these. */
    if (pattern && strstr(pattern, "SAVEPOINT") && (slot == 1 || slot == 2))
        return text_of("point%u", slot);
    return pattern && strstr(pattern, "$id") ? text_of("id%zu", strlen(pattern))
                                             : text_of("%s", names[slot]);
}

static void use_prepared(struct generator *generator)
{
    unsigned slot = dice_roll(&generator->dice, STATEMENT_NAMES);
    const char **pattern = &generator->prepared[slot];
    bool is_misuse = by_habit(generator, HABIT_CARELESS, 6);
    if (*pattern && !is_misuse && (slot == 0 ? !one_in(generator, 3) : one_in(generator, 8))) {
        if (slot > 0)
            request(generator, text_of("{query DEALLOCATE~query DEALLOCATE~close} %s",
                                       name_for(slot, *pattern).text));
        *pattern = NULL;
    }
    if (!*pattern != is_misuse) {
        const char *chosen = choose_pattern(generator, false);
        /* A lost COMMIT is known by its text or by the name "commit". */
        if (strstr(chosen, "COMMIT~") ||
            (generator->script->policy == POLICY_ALWAYS && strstr(chosen, "EXECUTE")))
            return;
        *pattern = chosen;
        request(generator, text_of("prepare %s %.*s", name_for(slot, chosen).text,
                                   (int)(strlen(chosen) - strlen(values_of(chosen))), chosen));
    }
    if (one_in(generator, 5))
        request(generator, text_of("describe %s", name_for(slot, *pattern).text));
    /* Several in a row are what executemany sends. */
    for (unsigned uses = dice_roll(&generator->dice, 3); uses > 0; uses--)
        request(generator, text_of("{~~~binary }execute %s%s", name_for(slot, *pattern).text,
                                   *pattern ? values_of(*pattern) : " | {#~tenant}"));
}

static void write_statement(struct generator *generator)
{
    if (by_habit(generator, HABIT_PREPARED, 2))
        use_prepared(generator);
    else if (!generator->in_pipeline && by_habit(generator, HABIT_STRINGS, 3))
        run_string(generator);
    else
        run_statement(generator, choose_pattern(generator, !generator->in_pipeline));
    if (one_in(generator, 40))
        emit(generator, "consume");
}

static void enter_pipeline(struct generator *generator)
{
    emit(generator, "pipeline");
    generator->in_pipeline = true;
    generator->unread = 0;
}

static void leave_pipeline(struct generator *generator)
{
    emit(generator, "sync");
    emit(generator, "leave");
    generator->in_pipeline = false;
}

/* Runs the part in a pipeline, now and then. */
static void write_part(struct generator *generator, void (*write)(struct generator *))
{
    bool is_pipelined = !generator->in_pipeline && by_habit(generator, HABIT_PIPELINES, 2);
    if (is_pipelined)
        enter_pipeline(generator);
    for (unsigned left = 1 + dice_roll(&generator->dice, is_pipelined ? 3 : 1); left > 0; left--)
        write(generator);
    if (is_pipelined)
        leave_pipeline(generator);
}

static void use_cursor(struct generator *generator)
{
    run_statement(
        generator,
        "DECLARE c {~SCROLL }CURSOR FOR SELECT k, v FROM item WHERE k >= $1 ORDER BY k | {1~2}");
    for (unsigned left = 1 + dice_roll(&generator->dice, 3); left > 0; left--) {
        if (one_in(generator, 4))
            write_statement(generator);
        request(
            generator,
            text_of("{query FETCH 1 FROM~params FETCH 2 FROM~query MOVE 1 IN~describe-portal} c"));
    }
    run_statement(generator, "CLOSE c");
}

static void write_within_block(struct generator *generator)
{
    if (by_habit(generator, HABIT_CURSORS, 5)) {
        use_cursor(generator);
    } else if (by_habit(generator, HABIT_SAVEPOINTS, 3)) {
        run_statement(generator, "SAVEPOINT s1");
        write_statement(generator);
        run_statement(generator, "{RELEASE~ROLLBACK TO~ROLLBACK TO} s1");
    } else {
        write_statement(generator);
    }
}

static void write_unit(struct generator *generator)
{
    if (!by_habit(generator, HABIT_BLOCKS, 2)) {
        write_statement(generator);
        return;
    }
    run_statement(generator,
                  "BEGIN{~~~~~ ISOLATION LEVEL REPEATABLE READ~ ISOLATION LEVEL SERIALIZABLE}");
    for (unsigned left = dice_roll(&generator->dice, 5); left > 0; left--)
        write_part(generator, write_within_block);
    if (by_habit(generator, HABIT_PREPARED, 8)) {
        request(generator, text_of("prepare commit COMMIT"));
        request(generator, text_of("execute commit"));
        request(generator, text_of("query DEALLOCATE commit"));
    } else {
        run_statement(generator, "{COMMIT~COMMIT~COMMIT~ROLLBACK}");
    }
}

static void insert_fault(struct generator *generator, unsigned place)
{
    struct script *script = generator->script;
    /* Ending a backend costs more than all the rest, since a new one has to start. */
    struct text line =
        expand(generator, "{cut~cut~cut~cut~cut~terminate} {now~{before~after} request "
                          "{1~1~1~2~@~{5~6~7~8}}~{before~before~within~after} reply "
                          "{1~@~@~{5~6~7~8~9~10~12~15~300}}~before reply @}");
    memmove(&script->steps[place + 1], &script->steps[place],
            (script->count - place) * sizeof(struct step));
    step_parse(&script->steps[place], line.text);
    script->count++;
}

/* The end of a transaction is where most can go wrong, so it gets more than its share. */
static unsigned choose_place(struct generator *generator)
{
    static const char *const endings[] = {"COMMIT", "sync", NULL};
    const struct script *script = generator->script;
    unsigned place = 1 + dice_roll(&generator->dice, script->count - 1);
    if (one_in(generator, 4))
        while (place + 1 < script->count && !step_mentions(&script->steps[place], endings))
            place++;
    return place;
}

static void choose_character(struct generator *generator, enum mix mix)
{
    static const unsigned odds[TOPIC_COUNT] = {
        [TOPIC_READS] = 1,
        [TOPIC_WRITES] = 2,
        [TOPIC_IDEMPOTENT_WRITES] = 8,
        [TOPIC_GENERATED_VALUES] = 3,
        [TOPIC_SETTINGS] = 2,
        [TOPIC_ENCODING] = 8,
        [TOPIC_ROLES] = 5,
        [TOPIC_HIDDEN_STATE] = 10,
        [TOPIC_LOCKS] = 10,
        [TOPIC_TEMPORARY_TABLES] = 20,
        [TOPIC_NOTIFICATIONS] = 20,
        [TOPIC_HELD_CURSORS] = 12,
        [TOPIC_SQL_PREPARE] = 6,
        [TOPIC_DISCARD] = 12,
        [TOPIC_ERRORS] = 4,
        [TOPIC_STRAY_CONTROL] = 8,
        [TOPIC_COPY_OUT] = 6,
        [TOPIC_COPY_IN] = 6,
    };
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        generator->topics |= (unsigned)one_in(generator, odds[topic]) << topic;
    if (mix == MIX_ODD) {
        generator->topics = 1U << dice_roll(&generator->dice, TOPIC_COPY_OUT);
        for (unsigned more = 1 + dice_roll(&generator->dice, 3); more > 0; more--)
            generator->topics |= 1U << dice_roll(&generator->dice, TOPIC_COUNT);
    }
    if (generator->script->policy == POLICY_ALWAYS)
        generator->topics =
            (generator->topics & ~TOPICS_NOT_IDEMPOTENT) | 1U << TOPIC_IDEMPOTENT_WRITES;
    generator->habits = dice_roll(&generator->dice, 2 * HABIT_CARELESS);
    if (!one_in(generator, 2))
        generator->habits |= HABIT_BLOCKS;
}

void generate(struct script *script, unsigned seed, enum policy policy, enum mix mix)
{
    /* Neighbouring seeds would otherwise begin with similar rolls. */
    struct generator generator = {script, dice_seeded(seed * 2654435761U, (unsigned short)seed),
                                  .numbers = 0};
    script->policy = policy;
    script->count = 0;
    choose_character(&generator, mix);
    emit(&generator, "{blocking~polling~nonblocking}");
    for (unsigned length = 6 + dice_roll(&generator.dice, 30); script->count < length;)
        write_part(&generator, write_unit);
    if (by_habit(&generator, HABIT_CARELESS, 4))
        script_add(
            script,
            text_of("send query %s",
                    with_literals(expand(&generator, choose_pattern(&generator, false))).text)
                .text);
    else
        script_add(script, text_of("query %s", session_probe).text);

    for (unsigned faults = 0; faults < MOST_FAULTS && (faults == 0 || one_in(&generator, 2));
         faults++) {
        unsigned place = choose_place(&generator);
        insert_fault(&generator, place);
        /* A second one in the same place strikes the heal. */
        if (one_in(&generator, 6))
            insert_fault(&generator, place + 1);
    }
}

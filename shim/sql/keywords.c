#include "sql/keywords.h"

#include "sql/characters.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>

enum {
    RESERVED = SQL_ROLE_KEYWORD,
    RESERVED_FINAL = RESERVED | SQL_ROLE_FINAL,
    SYNTAX = SQL_ROLE_KEYWORD | SQL_ROLE_NAME,
    SYNTAX_FINAL = SYNTAX | SQL_ROLE_FINAL,
    LEADING = SQL_ROLE_KEYWORD | SQL_ROLE_NAME | SQL_ROLE_ROUTINE,
    INFIX = LEADING | SQL_ROLE_INFIX,
    KEYWORD = LEADING | SQL_ROLE_FINAL,
    BUILT_IN = SQL_ROLE_PLAIN,
};

enum {
    KEYWORD_SIZE = 38,
    CASE_BIT = 0x20,
};

/* Holds no pointer, so that a process has nothing to relocate when it starts. */
/* clang-format off */
static const struct keyword {
    char word[KEYWORD_SIZE];
    unsigned char symbol; /* enum sql_symbol */
    unsigned char roles;
} keywords[] = {
    /* Reserved words */
    {"all", SYM_WORD, RESERVED}, {"analyse", SYM_MAINTENANCE, RESERVED},
    {"analyze", SYM_MAINTENANCE, RESERVED}, {"and", SYM_WORD, RESERVED},
    {"any", SYM_WORD, RESERVED}, {"array", SYM_WORD, RESERVED}, {"as", SYM_AS, RESERVED},
    {"asc", SYM_WORD, RESERVED}, {"asymmetric", SYM_WORD, RESERVED}, {"both", SYM_WORD, RESERVED},
    {"case", SYM_WORD, RESERVED}, {"cast", SYM_CAST, RESERVED}, {"check", SYM_WORD, RESERVED},
    {"collate", SYM_WORD, RESERVED}, {"column", SYM_WORD, RESERVED},
    {"constraint", SYM_WORD, RESERVED}, {"create", SYM_CREATE, RESERVED},
    {"current_catalog", SYM_WORD, RESERVED}, {"current_date", SYM_WORD, RESERVED},
    {"current_role", SYM_WORD, RESERVED}, {"current_time", SYM_WORD, RESERVED},
    {"current_timestamp", SYM_WORD, RESERVED}, {"current_user", SYM_WORD, RESERVED},
    {"default", SYM_WORD, RESERVED}, {"deferrable", SYM_WORD, RESERVED},
    {"desc", SYM_WORD, RESERVED}, {"distinct", SYM_DISTINCT, RESERVED}, {"do", SYM_DO, RESERVED},
    {"else", SYM_WORD, RESERVED}, {"end", SYM_END, RESERVED}, {"except", SYM_WORD, RESERVED},
    {"false", SYM_WORD, RESERVED}, {"fetch", SYM_WORD, RESERVED}, {"for", SYM_FOR, RESERVED},
    {"from", SYM_WORD, RESERVED}, {"grant", SYM_PLAIN_WRITE, RESERVED},
    {"having", SYM_WORD, RESERVED}, {"in", SYM_WORD, RESERVED}, {"initially", SYM_WORD, RESERVED},
    {"intersect", SYM_WORD, RESERVED}, {"into", SYM_INTO, RESERVED},
    {"lateral", SYM_WORD, RESERVED}, {"leading", SYM_WORD, RESERVED}, {"limit", SYM_WORD, RESERVED},
    {"localtime", SYM_WORD, RESERVED}, {"localtimestamp", SYM_WORD, RESERVED},
    {"not", SYM_WORD, RESERVED}, {"null", SYM_WORD, RESERVED}, {"offset", SYM_WORD, RESERVED},
    {"on", SYM_ON, RESERVED}, {"only", SYM_ONLY, RESERVED}, {"or", SYM_WORD, RESERVED},
    {"placing", SYM_WORD, RESERVED}, {"references", SYM_REFERENCES, RESERVED},
    {"returning", SYM_WORD, RESERVED}, {"select", SYM_SELECT, RESERVED},
    {"session_user", SYM_WORD, RESERVED}, {"some", SYM_WORD, RESERVED},
    {"symmetric", SYM_WORD, RESERVED}, {"table", SYM_TABLE, RESERVED}, {"then", SYM_WORD, RESERVED},
    {"to", SYM_WORD, RESERVED}, {"trailing", SYM_WORD, RESERVED}, {"true", SYM_WORD, RESERVED},
    {"union", SYM_WORD, RESERVED}, {"unique", SYM_WORD, RESERVED}, {"user", SYM_WORD, RESERVED},
    {"using", SYM_WORD, RESERVED}, {"variadic", SYM_WORD, RESERVED}, {"when", SYM_WORD, RESERVED},
    {"where", SYM_WORD, RESERVED}, {"window", SYM_WORD, RESERVED}, {"with", SYM_WITH, RESERVED},

    /* Reserved words that only another keyword follows */
    {"foreign", SYM_WORD, RESERVED_FINAL}, {"group", SYM_WORD, RESERVED_FINAL},
    {"order", SYM_WORD, RESERVED_FINAL}, {"primary", SYM_WORD, RESERVED_FINAL},

    /* Words that take parentheses and cannot name a function */
    {"between", SYM_WORD, SYNTAX}, {"coalesce", SYM_WORD, SYNTAX}, {"dec", SYM_WORD, SYNTAX},
    {"decimal", SYM_WORD, SYNTAX}, {"exists", SYM_WORD, SYNTAX}, {"extract", SYM_WORD, SYNTAX},
    {"float", SYM_WORD, SYNTAX}, {"greatest", SYM_WORD, SYNTAX}, {"interval", SYM_WORD, SYNTAX},
    {"least", SYM_WORD, SYNTAX}, {"nchar", SYM_WORD, SYNTAX}, {"nullif", SYM_WORD, SYNTAX},
    {"numeric", SYM_WORD, SYNTAX}, {"operator", SYM_OPERATOR_WORD, SYNTAX},
    {"position", SYM_WORD, SYNTAX}, {"row", SYM_WORD, SYNTAX}, {"timestamp", SYM_WORD, SYNTAX},
    {"treat", SYM_WORD, SYNTAX}, {"trim", SYM_WORD, SYNTAX}, {"values", SYM_VALUES, SYNTAX},
    {"varchar", SYM_WORD, SYNTAX},

    /* The same, where only another keyword follows */
    {"bit", SYM_WORD, SYNTAX_FINAL}, {"char", SYM_WORD, SYNTAX_FINAL},
    {"character", SYM_WORD, SYNTAX_FINAL}, {"grouping", SYM_WORD, SYNTAX_FINAL},
    {"time", SYM_WORD, SYNTAX_FINAL},

    /* Words that take parentheses after an operand, and may name a function elsewhere */
    {"by", SYM_WORD, INFIX}, {"escape", SYM_WORD, INFIX}, {"ilike", SYM_WORD, INFIX},
    {"join", SYM_JOIN, INFIX}, {"key", SYM_WORD, INFIX}, {"like", SYM_WORD, INFIX},
    {"overlaps", SYM_WORD, INFIX}, {"set", SYM_SET, INFIX}, {"sets", SYM_WORD, INFIX},
    {"varying", SYM_WORD, INFIX}, {"zone", SYM_WORD, INFIX},

    /* Other words that an expression may follow */
    {"assert", SYM_WORD, LEADING}, {"call", SYM_CALL, LEADING}, {"content", SYM_WORD, LEADING},
    {"document", SYM_WORD, LEADING}, {"elseif", SYM_WORD, LEADING}, {"elsif", SYM_WORD, LEADING},
    {"execute", SYM_EXECUTE, LEADING}, {"first", SYM_WORD, LEADING}, {"groups", SYM_WORD, LEADING},
    {"if", SYM_WORD, LEADING}, {"next", SYM_WORD, LEADING}, {"passing", SYM_WORD, LEADING},
    {"path", SYM_WORD, LEADING}, {"perform", SYM_WORD, LEADING}, {"query", SYM_WORD, LEADING},
    {"range", SYM_WORD, LEADING}, {"ref", SYM_WORD, LEADING}, {"return", SYM_WORD, LEADING},
    {"reverse", SYM_WORD, LEADING}, {"rows", SYM_WORD, LEADING}, {"value", SYM_WORD, LEADING},
    {"version", SYM_WORD, LEADING}, {"while", SYM_WORD, LEADING},

    /* Other keywords */
    {"abort", SYM_ABORT, KEYWORD}, {"alter", SYM_ALTER, KEYWORD}, {"begin", SYM_BEGIN, KEYWORD},
    {"close", SYM_CLOSE_CURSOR, KEYWORD}, {"cluster", SYM_MAINTENANCE, KEYWORD},
    {"comment", SYM_PLAIN_WRITE, KEYWORD}, {"commit", SYM_COMMIT, KEYWORD},
    {"concurrently", SYM_CONCURRENTLY, KEYWORD}, {"conflict", SYM_CONFLICT, KEYWORD},
    {"copy", SYM_COPY, KEYWORD}, {"deallocate", SYM_DEALLOCATE, KEYWORD},
    {"delete", SYM_DELETE, KEYWORD}, {"discard", SYM_DISCARD, KEYWORD}, {"drop", SYM_DROP, KEYWORD},
    {"explain", SYM_EXPLAIN, KEYWORD}, {"insert", SYM_INSERT, KEYWORD},
    {"listen", SYM_LISTEN, KEYWORD}, {"load", SYM_LOAD, KEYWORD}, {"lock", SYM_LOCK, KEYWORD},
    {"merge", SYM_MERGE, KEYWORD}, {"notify", SYM_PLAIN_WRITE, KEYWORD},
    {"prepare", SYM_PREPARE, KEYWORD}, {"recursive", SYM_RECURSIVE, KEYWORD},
    {"reassign", SYM_PLAIN_WRITE, KEYWORD}, {"security", SYM_PLAIN_WRITE, KEYWORD},
    {"refresh", SYM_PLAIN_WRITE, KEYWORD}, {"reindex", SYM_MAINTENANCE, KEYWORD},
    {"release", SYM_RELEASE, KEYWORD}, {"reset", SYM_RESET, KEYWORD},
    {"revoke", SYM_PLAIN_WRITE, KEYWORD}, {"rollback", SYM_ROLLBACK, KEYWORD},
    {"savepoint", SYM_SAVEPOINT, KEYWORD}, {"schema", SYM_SCHEMA, KEYWORD},
    {"show", SYM_SHOW, KEYWORD}, {"start", SYM_START, KEYWORD},
    {"truncate", SYM_PLAIN_WRITE, KEYWORD}, {"unlisten", SYM_UNLISTEN, KEYWORD},
    {"update", SYM_UPDATE, KEYWORD}, {"vacuum", SYM_MAINTENANCE, KEYWORD},

    /* Schemas, views and functions */
    {"pg_catalog", SYM_PG_CATALOG, BUILT_IN},
    {"pg_prepared_statements", SYM_PG_PREPARED_STATEMENTS, BUILT_IN},
    {"pg_prepared_statement", SYM_PG_PREPARED_STATEMENTS, BUILT_IN},
    {"pg_settings", SYM_PG_SETTINGS, BUILT_IN}, {"pg_show_all_settings", SYM_PG_SETTINGS, BUILT_IN},
    {"pg_temp", SYM_PG_TEMP, BUILT_IN}, {"current_query", SYM_CURRENT_QUERY, BUILT_IN},
    {"current_setting", SYM_CURRENT_SETTING, BUILT_IN}, {"setseed", SYM_SETSEED, BUILT_IN},
    {"set_config", SYM_SET_CONFIG, BUILT_IN}, {"pg_advisory_lock", SYM_ADVISORY_LOCK, BUILT_IN},
    {"pg_advisory_lock_shared", SYM_ADVISORY_LOCK, BUILT_IN},
    {"pg_try_advisory_lock", SYM_ADVISORY_LOCK, BUILT_IN},
    {"pg_try_advisory_lock_shared", SYM_ADVISORY_LOCK, BUILT_IN},
    {"pg_advisory_unlock", SYM_ADVISORY_UNLOCK, BUILT_IN},
    {"pg_advisory_unlock_all", SYM_ADVISORY_UNLOCK, BUILT_IN},
    {"pg_advisory_unlock_shared", SYM_ADVISORY_UNLOCK, BUILT_IN},
    {"pg_advisory_xact_lock", SYM_ADVISORY_XACT_LOCK, BUILT_IN},
    {"pg_advisory_xact_lock_shared", SYM_ADVISORY_XACT_LOCK, BUILT_IN},
    {"pg_try_advisory_xact_lock", SYM_ADVISORY_XACT_LOCK, BUILT_IN},
    {"pg_try_advisory_xact_lock_shared", SYM_ADVISORY_XACT_LOCK, BUILT_IN},
    {"lo_close", SYM_LARGE_OBJECT, BUILT_IN}, {"lo_creat", SYM_LARGE_OBJECT, BUILT_IN},
    {"lo_create", SYM_LARGE_OBJECT, BUILT_IN}, {"lo_export", SYM_LARGE_OBJECT, BUILT_IN},
    {"lo_from_bytea", SYM_LARGE_OBJECT, BUILT_IN}, {"lo_get", SYM_LARGE_OBJECT, BUILT_IN},
    {"lo_import", SYM_LARGE_OBJECT, BUILT_IN}, {"lo_lseek", SYM_LARGE_OBJECT, BUILT_IN},
    {"lo_lseek64", SYM_LARGE_OBJECT, BUILT_IN}, {"lo_open", SYM_LARGE_OBJECT, BUILT_IN},
    {"lo_put", SYM_LARGE_OBJECT, BUILT_IN}, {"lo_tell", SYM_LARGE_OBJECT, BUILT_IN},
    {"lo_tell64", SYM_LARGE_OBJECT, BUILT_IN}, {"lo_truncate", SYM_LARGE_OBJECT, BUILT_IN},
    {"lo_truncate64", SYM_LARGE_OBJECT, BUILT_IN}, {"lo_unlink", SYM_LARGE_OBJECT, BUILT_IN},
    {"loread", SYM_LARGE_OBJECT, BUILT_IN}, {"lowrite", SYM_LARGE_OBJECT, BUILT_IN},
    {"dblink_connect", SYM_LIBRARY_STATE, BUILT_IN},
    {"dblink_connect_u", SYM_LIBRARY_STATE, BUILT_IN},
    {"pg_backup_start", SYM_LIBRARY_STATE, BUILT_IN},
    {"pg_replication_origin_session_setup", SYM_LIBRARY_STATE, BUILT_IN},
    {"pg_start_backup", SYM_LIBRARY_STATE, BUILT_IN}, {"set_limit", SYM_LIBRARY_STATE, BUILT_IN},
    {"pg_logical_emit_message", SYM_EMIT_MESSAGE, BUILT_IN},
    {"pg_logical_slot_get_changes", SYM_IRREVOCABLE, BUILT_IN},
    {"pg_logical_slot_get_binary_changes", SYM_IRREVOCABLE, BUILT_IN},
    {"pg_drop_replication_slot", SYM_IRREVOCABLE, BUILT_IN},
    {"pg_copy_logical_replication_slot", SYM_REPLICATION_SLOT, BUILT_IN},
    {"pg_copy_physical_replication_slot", SYM_REPLICATION_SLOT, BUILT_IN},
    {"pg_create_logical_replication_slot", SYM_REPLICATION_SLOT, BUILT_IN},
    {"pg_create_physical_replication_slot", SYM_REPLICATION_SLOT, BUILT_IN},
    {"pg_replication_slot_advance", SYM_IRREVOCABLE, BUILT_IN},
    {"pg_replication_origin_advance", SYM_IRREVOCABLE, BUILT_IN},
    {"setval", SYM_IRREVOCABLE, BUILT_IN},
    {"query_to_xml", SYM_RUNS_SQL, BUILT_IN}, {"ts_stat", SYM_RUNS_SQL, BUILT_IN},
    {"query_to_xml_and_xmlschema", SYM_RUNS_SQL, BUILT_IN},
    {"ts_rewrite", SYM_TS_REWRITE, BUILT_IN}, {"table_to_xml", SYM_READS_ANY_TABLE, BUILT_IN},
    {"table_to_xml_and_xmlschema", SYM_READS_ANY_TABLE, BUILT_IN},
    {"schema_to_xml", SYM_READS_ANY_TABLE, BUILT_IN},
    {"schema_to_xml_and_xmlschema", SYM_READS_ANY_TABLE, BUILT_IN},
    {"database_to_xml", SYM_READS_ANY_TABLE, BUILT_IN},
    {"database_to_xml_and_xmlschema", SYM_READS_ANY_TABLE, BUILT_IN},
};
/* clang-format on */

enum {
    KEYWORD_COUNT = sizeof keywords / sizeof *keywords,
    SLOT_COUNT = 2048,
};

_Static_assert(KEYWORD_COUNT <= USHRT_MAX, "a slot holds a keyword's position plus one");

/* Filled on first use. Threads that race store the same values, so there is no lock to wait for
 * or to inherit across a fork. */
static atomic_ushort slots[SLOT_COUNT];
static atomic_bool slots_filled;

static size_t hash(const char *word, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)word;
    size_t first = bytes[0] | CASE_BIT;
    size_t middle = bytes[length / 2] | CASE_BIT;
    size_t last = bytes[length - 1] | CASE_BIT;
    return (first * 601 + middle * 113 + last * 23 + length * 7) % SLOT_COUNT;
}

__attribute__((noinline)) static void fill_slots(void)
{
    for (size_t i = 0; i < KEYWORD_COUNT; i++) {
        size_t slot = hash(keywords[i].word, strlen(keywords[i].word));
        while (atomic_load(&slots[slot]) != 0 && atomic_load(&slots[slot]) != i + 1)
            slot = (slot + 1) % SLOT_COUNT;
        atomic_store(&slots[slot], (unsigned short)(i + 1));
    }
    atomic_store_explicit(&slots_filled, true, memory_order_release);
}

/* Setting the bit of letter case keeps the characters of words apart. */
static bool starts_with(const char *word, const char *keyword, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((word[i] | CASE_BIT) != (keyword[i] | CASE_BIT))
            return false;
    return true;
}

/* The server's own name for a session's pg_temp ends in a number. */
static bool is_numbered_temp_schema(const char *word, size_t length)
{
    static const char prefix[] = "pg_temp_";
    size_t digit = sizeof prefix - 1;
    return length > digit && sql_is(word[digit], CHAR_DIGIT) && starts_with(word, prefix, digit);
}

struct sql_meaning sql_meaning_of(const char *word, size_t length)
{
    if (!atomic_load_explicit(&slots_filled, memory_order_acquire))
        fill_slots();
    for (size_t slot = hash(word, length);; slot = (slot + 1) % SLOT_COUNT) {
        unsigned position = atomic_load_explicit(&slots[slot], memory_order_relaxed);
        if (position == 0)
            break;
        const struct keyword *keyword = &keywords[position - 1];
        if (length < KEYWORD_SIZE && !keyword->word[length] && keyword->word[length - 1] &&
            starts_with(word, keyword->word, length))
            return (struct sql_meaning){keyword->symbol, keyword->roles};
    }
    return (struct sql_meaning){is_numbered_temp_schema(word, length) ? SYM_PG_TEMP : SYM_WORD,
                                SQL_ROLE_PLAIN};
}

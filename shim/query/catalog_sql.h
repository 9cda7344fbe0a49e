/* Pieces of SQL that a survey and a lookup share. No name in them depends on the search path. */
#pragma once

/* clang-format off */
#define SQL_IS " OPERATOR(pg_catalog.=) "

/* Built-in functions keep their OIDs. Those that leave state are set_config, 2078, the advisory
 * locks, from 2880, the functions that turn queries into XML, from 2923, setseed, 1599, and
 * ts_rewrite, 3685. No rollback undoes pg_logical_emit_message, from 3577. No call with an argument
 * fits in a tree of 200 bytes. */
#define HAS(digits, tree) "pg_catalog.strpos(" tree ", '{FUNCEXPR :funcid " digits "')::pg_catalog.bool"
#define MAY_CALL_TELLING_BUILT_IN(tree) "pg_catalog.int4gt(pg_catalog.pg_column_size(" tree "), " \
    "200) AND (" HAS("2", tree) " AND (" HAS("2078 ", tree) " OR " HAS("288", tree) " OR " \
    HAS("29", tree) ") OR " HAS("3", tree) " OR " HAS("1599 ", tree) ")"

/* Of a default or a check, in the catalog that has this OID. */
#define MAY_MATTER(catalog, tree) "(oid" SQL_IS "ANY (SELECT objid FROM pg_catalog.pg_depend WHERE " \
    "refclassid" SQL_IS "ANY ('{1255,2617}') AND classid" SQL_IS "'" catalog "') OR " \
    MAY_CALL_TELLING_BUILT_IN(tree) ")"

/* Another default for one of these, or for a custom setting, changes what statements do. Others,
 * such as timeouts, are left as the operator meant, or are restored. */
#define TELLING_SETTINGS "'{lc_monetary,lc_numeric,lc_time,array_nulls,bytea_output," \
    "default_text_search_config,default_transaction_isolation,extra_float_digits,row_security," \
    "session_replication_role,timezone_abbreviations,transform_null_equals,xmlbinary,xmloption}'"

#define HASH_OF(values) "pg_catalog.hashtext(pg_catalog.concat(" values "))::pg_catalog.oid"

/* Their settings change no result, and most are only for a superuser to make. */
#define LOGGING_LIBRARIES "auto_explain,pgaudit,pg_stat_statements"

/* Those of ALTER ROLE and ALTER DATABASE. */
#define ROLE_DEFAULT_NAME "pg_catalog.lower(pg_catalog.split_part(c, '=', 1))"
#define ROLE_DEFAULT_ID HASH_OF("setdatabase, ' ', setrole, " ROLE_DEFAULT_NAME)
#define ROLE_DEFAULT_VERSION HASH_OF("c")
#define ROLE_DEFAULTS "pg_db_role_setting s, pg_catalog.unnest(setconfig) c WHERE (setdatabase" \
    SQL_IS "'0' OR setdatabase" SQL_IS "(SELECT oid FROM pg_catalog.pg_database WHERE datname" \
    SQL_IS "current_catalog)) AND (" ROLE_DEFAULT_NAME SQL_IS "ANY (" TELLING_SETTINGS ") OR " \
    "pg_catalog.strpos(" ROLE_DEFAULT_NAME ", '.')::pg_catalog.bool) AND NOT " \
    "pg_catalog.split_part(c, '.', 1)" SQL_IS "ANY ('{" LOGGING_LIBRARIES "}')"

/* Those of the server's configuration. */
#define SERVER_DEFAULT_ID HASH_OF("name")
#define SERVER_DEFAULT_VERSION HASH_OF("setting")
#define SERVER_DEFAULTS "pg_show_all_settings() WHERE name" SQL_IS "ANY (" TELLING_SETTINGS ")"
#define IS_SERVERS_DEFAULT "source" SQL_IS "ANY ('{default,configuration file,command line}')"
/* clang-format on */

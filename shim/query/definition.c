#include "query/definition.h"

#include "base/list.h"
#include "policy/policy.h"
#include "query/catalog_sql.h"
#include "session/literal.h"
#include "session/result.h"

#include <stdlib.h>
#include <string.h>

enum {
    SQL_BODIES_SINCE = 140000
};

enum column {
    KEY,
    FINGERPRINT,
    LANGUAGE,
    ENCODING,
    NAME,
    SCHEMA,
    EXTENSION,
    SYMBOL,
    TEXT,
    CLAUSES,
    PARAMETERS,
    IS_VOLATILE,
    IS_BUILT_IN,
    XIDS, /* null unless it is recent */
    COLUMN_COUNT,
};

/* Extensions whose functions in C leave nothing in the session, but for those named below. */
static const char harmless_extensions[] =
    "address_standardizer,amcheck,autoinc,bloom,btree_gin,btree_gist,citext,cube,dict_int,"
    "dict_xsyn,earthdistance,file_fdw,fuzzystrmatch,h3,h3_postgis,hll,hstore,insert_username,"
    "intarray,ip4r,isn,lo,ltree,moddatetime,pageinspect,pg_bigm,pg_buffercache,pg_cron,"
    "pg_freespacemap,pg_hashids,pg_jsonschema,pg_prewarm,pg_repack,pg_stat_statements,pg_trgm,"
    "pg_uuidv7,pg_visibility,pg_walinspect,pgaudit,pgcrypto,pgroonga,pgrowlocks,pgstattuple,"
    "pgx_ulid,plpgsql,postgis,postgis_raster,postgis_sfcgal,postgis_topology,prefix,refint,"
    "roaringbitmap,rum,seg,semver,sslinfo,tablefunc,tcn,tdigest,timescaledb,tsm_system_rows,"
    "tsm_system_time,unaccent,uuid-ossp,vector,vectorscale,xml2";

/* These keep state or run SQL that their arguments give, whatever their volatility says. */
static const char stateful_functions[] =
    "isn_weak,set_limit,crosstab,crosstab2,crosstab3,crosstab4,"
    "crosstab_hash,connectby,connectby_text,xpath_table,"
    "connectby_text_serial,accept_weak_input,set_config_by_name,check_foreign_key";

static const char irrevocable_extensions[] =
    "adminpack,aws_lambda,aws_s3,dblink,http,pg_background";

const char *definition_sql_body_column(int server_version)
{
    return server_version >= SQL_BODIES_SINCE ? "p.prosqlbody" : "''";
}

/* clang-format off */
#define IS " OPERATOR(pg_catalog.=) "
#define HEX(text) HEX_OF_TEXT_OPEN text HEX_OF_TEXT_CLOSE
#define IS_USERS "pg_catalog.oidge(p.oid, '16384')"
#define AGE(row) "pg_catalog.age(" row ".xmin)"

/* The languages internal and c have fixed OIDs. */
#define NAMES \
    "(SELECT lanname FROM pg_catalog.pg_language WHERE oid" IS "p.prolang), " \
    "pg_catalog.getdatabaseencoding(), " HEX("p.proname") ", " \
    HEX("(SELECT nspname FROM pg_catalog.pg_namespace WHERE oid" IS "p.pronamespace)") ", " \
    HEX("(SELECT extname FROM pg_catalog.pg_extension WHERE oid" IS "(SELECT refobjid FROM " \
        "pg_catalog.pg_depend WHERE classid" IS "p.tableoid AND objid" IS "p.oid AND deptype" \
    IS "'e'))") ", " \
    HEX("CASE WHEN p.prolang" IS "ANY ('{12,13}') THEN p.prosrc END")

/* The line break ends a comment. */
#define TEXT_FORMAT HEX("CASE WHEN " IS_USERS " THEN pg_catalog.concat(%s, CASE WHEN p.prolang" IS \
    "ANY (SELECT oid FROM pg_catalog.pg_language WHERE lanname" IS \
    "ANY ('{sql,plpgsql}')) THEN p.prosrc END, " \
    "pg_catalog.chr(10), ';', pg_catalog.pg_get_expr(p.proargdefaults, '0'), ';', " \
    "CASE WHEN p.prokind" IS "'a' THEN (SELECT pg_catalog.concat_ws('(),', aggtransfn, " \
    "aggfinalfn, " \
    "aggcombinefn, aggmtransfn, aggminvtransfn, aggmfinalfn, '') FROM pg_catalog.pg_aggregate " \
    "WHERE aggfnoid::pg_catalog.oid" IS "p.oid) END) END")

/* A SET clause ends with the call, but a custom name stays. So does what is made in pg_temp. */
#define CLAUSES_SQL HEX("(SELECT pg_catalog.string_agg(CASE WHEN pg_catalog.strpos(n, '.')::" \
    "pg_catalog.bool AND NOT pg_catalog.split_part(n, '.', 1)" IS "ANY ('{plpgsql," \
    LOGGING_LIBRARIES "}') THEN " \
    "pg_catalog.concat('SET LOCAL ', pg_catalog.quote_ident(n), ' = 0;') WHEN " \
    "pg_catalog.texticregexeq(c, '^search_path=.?pg_temp') AND pg_catalog.texticregexeq(" \
    "p.prosrc, 'create') THEN 'CREATE TEMP SEQUENCE pgheal;' END, '') FROM " \
    "pg_catalog.unnest(p.proconfig) c, pg_catalog.split_part(c, '=', 1) n)")

#define PARAMETERS_SQL HEX("pg_catalog.array_to_string(p.proargnames, ',')")

/* GRANT and RENAME write a routine's row too, but only a new definition writes its dependencies. */
#define SINCE "pg_catalog.age('%u'::pg_catalog.xid)"
#define IS_RECENT_FORMAT "(" AGE("p") " BETWEEN 0 AND " SINCE " AND NOT EXISTS (SELECT FROM " \
    "pg_catalog.pg_depend d WHERE classid" IS "p.tableoid AND objid" IS "p.oid AND deptype" IS \
    "'n' AND pg_catalog.int4gt(" AGE("d") ", " SINCE ")))"
#define OLDEST(side, test) "(SELECT xmin FROM pg_catalog.pg_depend d WHERE " side "classid" IS \
    "p.tableoid AND " side "objid" IS "p.oid" test " ORDER BY " AGE("d") " DESC LIMIT 1)"
#define XIDS_SQL "pg_catalog.concat(COALESCE(" OLDEST("", " AND deptype" IS "'n'") ", p.xmin), ' ', " \
    OLDEST("ref", "") ")"
/* clang-format on */

void definition_add_recency(struct buffer *sql, uint32_t first_xid)
{
    if (first_xid)
        buffer_format(sql, IS_RECENT_FORMAT, first_xid, first_xid);
    else
        buffer_add(sql, "false");
}

uint32_t fingerprint_version(const char *fingerprint)
{
    const char *slash = strchr(fingerprint, '/');
    return slash ? (uint32_t)strtoul(slash + 1, NULL, 10) : 0;
}

bool fingerprints_share_code(const char *one, const char *other)
{
    const char *hash = strrchr(one, '/'), *others = strrchr(other, '/');
    return hash && others && strcmp(hash, others) == 0 &&
           strtoul(one, NULL, 10) == strtoul(other, NULL, 10);
}

void definition_add_query(struct buffer *sql, const char *key, int server_version,
                          uint32_t first_xid)
{
    buffer_format(sql, "SELECT %s, " FINGERPRINT_FORMAT ", ", key,
                  definition_sql_body_column(server_version));
    buffer_add(sql, NAMES ", ");
    buffer_format(sql, TEXT_FORMAT,
                  server_version >= SQL_BODIES_SINCE
                      ? "CASE WHEN p.prosqlbody IS NOT NULL THEN "
                        "pg_catalog.pg_get_function_sqlbody(p.oid) END"
                      : "''");
    buffer_add(sql,
               ", " CLAUSES_SQL ", " PARAMETERS_SQL ", p.provolatile" IS "'v', NOT " IS_USERS ", ");
    buffer_add(sql, "CASE WHEN ");
    definition_add_recency(sql, first_xid);
    buffer_add(sql, first_xid ? " THEN " XIDS_SQL " END" : " THEN '' END");
    buffer_add(sql, " FROM pg_catalog.pg_proc p");
}

void definition_add_blank(struct buffer *sql, const char *key)
{
    buffer_format(sql, "SELECT %s", key);
    for (int column = KEY + 1; column < COLUMN_COUNT; column++)
        buffer_add(sql, ", NULL");
}

bool definition_read(struct definition *definition, const struct libpq *pq, const PGresult *answer,
                     int row)
{
    *definition = (struct definition){
        .key = pq->PQgetvalue(answer, row, KEY),
        .fingerprint = pq->PQgetvalue(answer, row, FINGERPRINT),
        .language = pq->PQgetvalue(answer, row, LANGUAGE),
        .encoding =
            pq->pg_encoding_to_char(pq->pg_char_to_encoding(pq->PQgetvalue(answer, row, ENCODING))),
        .name = literal_decode_hex(pq->PQgetvalue(answer, row, NAME)),
        .schema = literal_decode_hex(pq->PQgetvalue(answer, row, SCHEMA)),
        .extension = literal_decode_hex(pq->PQgetvalue(answer, row, EXTENSION)),
        .symbol = literal_decode_hex(pq->PQgetvalue(answer, row, SYMBOL)),
        .sql = literal_decode_hex(pq->PQgetvalue(answer, row, TEXT)),
        .clauses = literal_decode_hex(pq->PQgetvalue(answer, row, CLAUSES)),
        .parameters = literal_decode_hex(pq->PQgetvalue(answer, row, PARAMETERS)),
        .is_volatile = result_is_true(pq, answer, row, IS_VOLATILE),
        .is_built_in = result_is_true(pq, answer, row, IS_BUILT_IN),
    };
    char *rest;
    definition->defined_by = (uint32_t)strtoul(pq->PQgetvalue(answer, row, XIDS), &rest, 10);
    definition->first_dependent = (uint32_t)strtoul(rest, NULL, 10);
    return definition->name && definition->schema && definition->extension && definition->symbol &&
           definition->sql && definition->clauses && definition->parameters;
}

void definition_free(struct definition *definition)
{
    free(definition->name);
    free(definition->schema);
    free(definition->extension);
    free(definition->symbol);
    free(definition->sql);
    free(definition->clauses);
    free(definition->parameters);
}

bool definition_is_vouched_for(const struct definition *definition)
{
    const struct policy *policy = policy_get();
    size_t schema_length = strlen(definition->schema);
    for (unsigned i = 0; i < policy->stateless_count; i++) {
        const char *entry = policy->stateless[i];
        bool has_schema =
            strncmp(entry, definition->schema, schema_length) == 0 && entry[schema_length] == '.';
        if (strcmp(entry, definition->extension) == 0 ||
            strcmp(has_schema ? entry + schema_length + 1 : entry, definition->name) == 0)
            return true;
    }
    return false;
}

bool definition_has_readable_body(const struct definition *definition)
{
    return list_has("sql,plpgsql", definition->language);
}

bool definition_is_opaque(const struct definition *definition)
{
    if (definition->is_built_in || definition_has_readable_body(definition))
        return false;
    if (list_has(stateful_functions, definition->name) ||
        list_has(stateful_functions, definition->symbol) ||
        (list_has("internal", definition->language) && strstr(definition->symbol, "advisory_lock")))
        return true;
    /* An aggregate has no code of its own, and is never volatile. */
    return definition->is_volatile && !list_has(harmless_extensions, definition->extension);
}

bool definition_is_irrevocable(const struct definition *definition)
{
    return list_has(irrevocable_extensions, definition->extension) ||
           strncmp(definition->symbol, "dblink_", strlen("dblink_")) == 0;
}

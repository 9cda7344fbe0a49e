#include "sql/built_in.h"

#include "sql/lexer.h"

#include <string.h>

/* With the keywords and types that are written like a call. C limits the length of a string. */
static const char before_k[] =
    " abbrev abs aclexplode acldefault acos acosd acosh age any_value area array_agg array_append"
    " array_cat array_dims array_fill array_length array_lower array_ndims array_position"
    " array_positions array_prepend array_remove array_replace array_reverse array_sample"
    " array_shuffle array_sort array_to_json array_to_string array_to_tsvector array_upper ascii"
    " asin asind asinh atan atan2 atan2d atand atanh avg bernoulli bit_and bit_count bit_length"
    " bit_or bit_xor bool bool_and bool_or box broadcast btrim cardinality casefold cbrt ceil"
    " ceiling char_length character_length chr circle clock_timestamp col_description concat"
    " concat_ws convert convert_from convert_to corr cos cosd cosh cot cotd count covar_pop"
    " covar_samp crc32 crc32c cube cume_dist current_database current_query current_schema"
    " current_schemas current_setting currval date date_add date_bin date_part date_subtract"
    " date_trunc datemultirange daterange decode degrees dense_rank div encode enum_first"
    " enum_last enum_range every exp extract factorial family filter first_value float4 float8"
    " floor format format_type gcd gen_random_uuid generate_series generate_subscripts get_bit"
    " get_byte getdatabaseencoding has_any_column_privilege has_column_privilege"
    " has_database_privilege has_function_privilege has_language_privilege has_parameter_privilege"
    " has_schema_privilege has_sequence_privilege has_server_privilege has_table_privilege"
    " has_tablespace_privilege has_type_privilege hashtext hashtextextended host hostmask inet"
    " inet_client_addr inet_client_port inet_server_addr inet_server_port initcap int2 int4"
    " int4multirange int4range int8 int8multirange int8range isempty isfinite json json_agg"
    " json_array json_array_elements json_array_elements_text json_array_length json_arrayagg"
    " json_build_array json_build_object json_each json_each_text json_exists json_extract_path"
    " json_extract_path_text json_object json_object_agg json_object_keys json_objectagg"
    " json_populate_record json_populate_recordset json_query json_scalar json_serialize"
    " json_strip_nulls json_table json_to_record json_to_recordset json_typeof json_value jsonb"
    " jsonb_agg jsonb_array_elements jsonb_array_elements_text jsonb_array_length"
    " jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_exists"
    " jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_agg"
    " jsonb_object_keys jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array"
    " jsonb_path_query_first jsonb_populate_record jsonb_populate_recordset jsonb_pretty jsonb_set"
    " jsonb_set_lax jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof justify_days"
    " justify_hours justify_interval ";

static const char from_k[] =
    " lag last_value lastval lcm lead left length ln lo_close lo_creat lo_create lo_export"
    " lo_from_bytea lo_get lo_import lo_lseek lo_lseek64 lo_open lo_put lo_tell lo_tell64"
    " lo_truncate lo_truncate64 lo_unlink log log10 loread lower lower_inc lower_inf lowrite lpad"
    " ltrim make_date make_interval make_time make_timestamp make_timestamptz masklen materialized"
    " max md5 merge_action min min_scale mod mode netmask network nextval normalize now nth_value"
    " ntile num_nonnulls num_nulls numrange obj_description octet_length over overlay parse_ident"
    " percent_rank percentile_cont percentile_disc phraseto_tsquery pi plainto_tsquery point"
    " polygon position pow power quote_ident quote_literal quote_nullable radians random"
    " random_normal range_agg range_merge rank regexp_count regexp_instr regexp_like regexp_match"
    " regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr"
    " regr_intercept regr_r2 regr_slope repeat replace reverse right rollup round row_number"
    " row_security_active row_to_json rpad rtrim scale set_bit set_byte set_masklen setseed setval"
    " setweight sha224 sha256 sha384 sha512 shobj_description sign sin sind sinh split_part sqrt"
    " starts_with statement_timestamp stddev stddev_pop stddev_samp string_agg string_to_array"
    " string_to_table strip strpos substr substring sum system tan tand tanh text timeofday"
    " timestamptz timezone to_ascii to_char to_date to_hex to_json to_jsonb to_number to_regclass"
    " to_regnamespace to_regproc to_regprocedure to_regrole to_regtype to_timestamp to_tsquery"
    " to_tsvector transaction_timestamp translate trim_array trim_scale trunc ts_headline ts_rank"
    " ts_rank_cd tsmultirange tsrange tstzmultirange tstzrange txid_current"
    " txid_current_if_assigned txid_current_snapshot txid_snapshot_xmax txid_snapshot_xmin"
    " txid_status unistr unnest upper upper_inc upper_inf uuid uuid_extract_timestamp uuidv4"
    " uuidv7 var_pop var_samp variance version websearch_to_tsquery width_bucket xmlagg"
    " xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlparse xmlserialize xmltable xpath"
    " xpath_exists ";

bool sql_is_built_in(const char *name)
{
    char word[SQL_NAME_SIZE + 2] = " ";
    size_t length = strnlen(name, SQL_NAME_SIZE - 1);
    memcpy(mempcpy(word + 1, name, length), " ", 2);
    return strncmp(name, "pg_", strlen("pg_")) == 0 ||
           (!strchr(name, ' ') && strstr(*name < 'k' ? before_k : from_k, word));
}

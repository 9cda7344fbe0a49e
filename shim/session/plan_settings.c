#include "session/plan_settings.h"

#include "session/literal.h"
#include "session/plan_dialect.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_KEPT_SETTING = 1 << 20 /* a longer one is read back instead */
};

enum {
    TEXT_OID = 25,
    VARCHAR_OID = 1043,
};

/* Another type may change on its way to text, as char(n) loses its padding. */
static bool is_text_parameter(const struct planner *planner, unsigned number)
{
    const struct prepared *prepared = planner->executed;
    const struct request *declared = prepared ? prepared->definition : planner->values;
    if (!declared || declared->kind == REQUEST_QUERY)
        return false;
    Oid type =
        declared->types && number <= (unsigned)declared->count ? declared->types[number - 1] : 0;
    return !type || type == TEXT_OID || type == VARCHAR_OID;
}

static bool is_certainly_true(const struct request *values, unsigned number)
{
    size_t length;
    const char *value = request_value(values, number, &length);
    if (!value || !length)
        return false;
    if (request_value_is_binary(values, number))
        return length == 1 && *value == 1;
    return !strncasecmp(value, "true", length) || !strcasecmp(value, "on") || !strcmp(value, "1");
}

static bool is_certainly_false(const struct request *values, unsigned number)
{
    size_t length;
    const char *value = request_value(values, number, &length);
    if (!value || !length)
        return false;
    if (request_value_is_binary(values, number))
        return length == 1 && *value == 0;
    return !strncasecmp(value, "false", length) || !strcasecmp(value, "off") || !strcmp(value, "0");
}

static bool keep_setting_name(struct planner *planner, const struct sql_setting *setting,
                              struct effect *effect)
{
    size_t length = setting->name ? strlen(setting->name) : 0;
    const char *name = setting->name
                           ? setting->name
                           : request_value(planner->values, setting->name_parameter, &length);
    if (!name || memchr(name, '\0', length))
        return false;
    if (!setting->name && length && name[length - 1] == ' ') /* it may be the padding of char(n) */
        return false;
    effect->name = planner_keep(planner, name, length);
    if (setting->name || planner->plan->strings.failed)
        return true;
    for (char *at = planner->plan->strings.data + effect->name; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at += 'a' - 'A';
    const char *given = plan_string(planner->plan, effect->name);
    const char *current = sql_current_setting_name(given);
    if (current != given)
        effect->name = planner_keep(planner, current, strlen(current));
    return true;
}

static bool keep_setting_value(struct planner *planner, struct sql_token token,
                               struct effect *effect)
{
    size_t length;
    if (token.kind == SQL_TOKEN_PARAMETER) {
        unsigned number = (unsigned)strtoul(token.start + 1, NULL, 10);
        const char *value = request_value(planner->values, number, &length);
        if (!value || length > LONGEST_KEPT_SETTING || !is_text_parameter(planner, number))
            return false;
        effect->text = planner_keep(planner, value, length);
    } else {
        if (token.length > LONGEST_KEPT_SETTING)
            return false;
        effect->text = planner->plan->strings.length;
        char *value = buffer_extend(&planner->plan->strings, token.length + 1);
        if (!value || !sql_string_of(token, planner->lexing, value, token.length + 1))
            return false;
        length = strlen(value);
    }
    if (planner->plan->strings.failed)
        return false;
    const char *value = plan_string(planner->plan, effect->text);
    if (strcasestr(value, "pg_temp"))
        planner->traits |= SQL_NAMES_PG_TEMP;
    /* Only ASCII is the same in the client's encoding and the server's. */
    for (size_t i = 0; i < length; i++)
        if (value[i] == '\0' || (unsigned char)value[i] >= 0x80)
            return false;
    return true;
}

static enum setting_form form_of(struct planner *planner, const struct sql_setting *setting,
                                 struct effect *effect)
{
    const char *name = plan_string(planner->plan, effect->name);
    /* One value can change a half and keep the other; the other is found by the search path. */
    if (strcmp(name, "datestyle") == 0 || strcmp(name, "default_text_search_config") == 0 ||
        planner->may_not_run ||
        (setting->local_parameter &&
         !is_certainly_false(planner->values, setting->local_parameter)))
        return SETTING_UNKNOWN;
    /* To reset it again would give it the default of the new backend. */
    if (setting->form == SQL_SETTING_DEFAULT && !setting_names_role(name))
        return SETTING_UNTOUCHED;
    if (setting->form == SQL_SETTING_STATEMENT || setting->form == SQL_SETTING_DEFAULT)
        return SETTING_STATEMENT;
    return setting->form == SQL_SETTING_VALUE && keep_setting_value(planner, setting->value, effect)
               ? SETTING_VALUE
               : SETTING_UNKNOWN;
}

void planner_on_setting(void *context, const struct sql_setting *setting)
{
    struct planner *planner = context;
    bool local = setting->local || is_certainly_true(planner->values, setting->local_parameter);
    struct effect effect = {.kind = EFFECT_SETTING};
    planner->is_value_telling = true;
    if (!keep_setting_name(planner, setting, &effect)) {
        planner->acquires |= local ? 0 : SQL_STATE_SETTING;
        planner->session->has_had_unseen_path = true;
        return;
    }
    if (planner->plan->strings.failed)
        return;
    const char *name = plan_string(planner->plan, effect.name);
    if (!sql_is_restorable_setting(name)) {
        planner->acquires |= strcmp(name, "seed") == 0 ? SQL_STATE_LIBRARY : 0;
        planner->traits |= SQL_ALTERS_MODES;
        return;
    }
    if (strncmp(name, "default_transaction_", strlen("default_transaction_")) == 0)
        planner->traits |= SQL_ALTERS_MODES;
    planner->plan->changes_lexing |= dialect_lexes_by(name);
    effect.encoding = setting->name ? planner_encoding(planner)
                                    : dialect_encoding(planner->session->pq, planner->conn);
    planner_note_own_name(planner, name, effect.encoding);
    if (strcmp(name, "search_path") == 0 &&
        (setting->form == SQL_SETTING_COMPUTED || setting->value.kind == SQL_TOKEN_PARAMETER))
        planner->session->has_had_unseen_path = true;
    effect.form = local ? SETTING_NAMED : form_of(planner, setting, &effect);
    planner_add(planner, effect);
}

void planner_keep_setting_text(struct planner *planner, const struct sql_statement *statement)
{
    struct effect *effects = BUFFER_ITEMS(&planner->plan->effects, struct effect);
    size_t count = BUFFER_COUNT(&planner->plan->effects, struct effect);
    for (size_t i = planner->first_effect; i < count; i++) {
        if (effects[i].kind != EFFECT_SETTING || effects[i].form != SETTING_STATEMENT)
            continue;
        if (statement->length <= LONGEST_KEPT_SETTING &&
            literal_is_portable(statement->start, statement->length))
            effects[i].text = planner_keep(planner, statement->start, statement->length);
        else
            effects[i].form = SETTING_UNKNOWN;
    }
}

/* Gives a candidate the session's settings, role and channels. */
#include "reconnect/session_checks.h"
#include "session/result.h"

#include <string.h>

static void write_script(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    const struct backend *backend = &candidate->backend;
    struct session_checks *checks = candidate->session_checks;
    const char *path = needs->lost->identity.search_path;
    const char *found_path = backend->identity.search_path;
    struct restoration restoration = {.roles_first = checks->restores_roles_first};
    script_free(&checks->script);
    if (needs->goal != SEARCH_RESET && needs->session->used) {
        restoration.found = dialect_of(&needs->session->dialects, backend->pq, backend->conn);
        restoration.channels = needs->policy->resume_listen;
        restoration.search_path = path && found_path && strcmp(path, found_path) != 0 ? path : NULL;
        restoration.pid = backend->pq->PQbackendPID(backend->conn);
        checks->script.failed = !restoration.found;
    }
    restore_write(&checks->script, needs->session, restoration);
}

bool ask_to_restore(struct candidate *candidate)
{
    struct script *script = &candidate->session_checks->script;
    if (!candidate->queries)
        write_script(candidate);
    if (script->failed) {
        candidate_refuse(candidate, REASON_OUT_OF_MEMORY, NULL);
        return false;
    }
    const struct request *request = script_next(script);
    return request && candidate_send(candidate, request);
}

void take_restoration(struct candidate *candidate, const PGresult *answer)
{
    if (!result_is_error(candidate->backend.pq, answer))
        return;
    if (candidate->session_checks->restores_roles_first) {
        candidate_refuse(candidate, REASON_RESTORE_FAILED, NULL);
    } else {
        candidate->session_checks->restores_roles_first = true;
        write_script(candidate);
    }
}

void session_checks_free(struct session_checks *checks)
{
    catalog_lookup_free(&checks->lookup);
    script_free(&checks->script);
}

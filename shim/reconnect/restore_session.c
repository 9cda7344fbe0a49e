/* Gives a candidate the session's settings, role and channels. */
#include "reconnect/session_checks.h"
#include "session/result.h"

#include <string.h>

static bool restores_all(const struct search_needs *needs)
{
    return needs->goal != SEARCH_RESET && needs->session->used;
}

/* The lost connection may tell the values of a transaction that is gone, and the session's record
 * may be older than a reload of the server's configuration. Either is a state that it had. */
struct reports {
    struct reported recorded;
    struct reported lost;
    struct reported found;
};

static void read_reports(const struct candidate *candidate, struct reports *reports)
{
    const struct search_needs *needs = candidate->needs;
    reported_read(&reports->lost, needs->lost->pq, needs->lost->conn);
    reported_read(&reports->found, candidate->backend.pq, candidate->backend.conn);
    reports->recorded =
        needs->session->reported.authority ? needs->session->reported : reports->lost;
}

/* If the program has set the role, a first one that was asked late may be that. */
static bool began_as_another_role(const struct candidate *candidate)
{
    const struct identity *lost = &candidate->needs->lost->identity;
    const struct identity *found = &candidate->backend.identity;
    bool is_default =
        lost->search_path || !table_find(&candidate->needs->session->settings.committed, "role");
    return is_default && lost->first_role && found->first_role &&
           lost->first_role != found->first_role;
}

/* ALTER ROLE and ALTER DATABASE reach a new backend, and would not have reached the old one. To set
 * such a value back could undo what an operator meant. */
static void check_restoration(struct candidate *candidate)
{
    struct reports reports;
    read_reports(candidate, &reports);
    bool are_primaries = !candidate->is_standby_fallback &&
                         !candidate->needs->lost->identity.server.in_recovery &&
                         !candidate->backend.identity.server.in_recovery;
    if (began_as_another_role(candidate))
        candidate_refuse(candidate, REASON_RESTORE_FAILED, "current_user");
    else if (reports.found.authority != reports.recorded.authority &&
             reports.found.authority != reports.lost.authority)
        candidate_refuse(candidate, REASON_RESTORE_FAILED, "is_superuser");
    else if (are_primaries && reports.found.is_read_only != reports.recorded.is_read_only &&
             reports.found.is_read_only != reports.lost.is_read_only)
        candidate_reject(candidate, CANDIDATE_NEVER, REASON_RESTORE_FAILED);
}

static void write_script(struct candidate *candidate)
{
    const struct search_needs *needs = candidate->needs;
    const struct backend *backend = &candidate->backend;
    struct session_checks *checks = candidate->session_checks;
    const char *path = needs->lost->identity.search_path;
    const char *found_path = backend->identity.search_path;
    struct restoration restoration = {
        .logs_in_to_role = backend->identity.first_role != backend->identity.user,
        .roles_first = checks->restores_roles_first,
    };
    script_free(&checks->script);
    struct reports reports;
    read_reports(candidate, &reports);
    if (restores_all(needs)) {
        const char *application = needs->session->used ? needs->session->default_application
                                                       : reports.lost.application_name;
        const struct setting *own =
            table_find(&needs->session->settings.committed, "application_name");
        if (strcmp(application, reports.found.application_name) != 0 && !(own && own->text))
            restoration.application_name = application;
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
    if (!request && restores_all(candidate->needs))
        check_restoration(candidate);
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

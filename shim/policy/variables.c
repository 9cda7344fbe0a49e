#include "policy/variables.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FIELD(member) offsetof(struct policy, member)

const struct policy_variable policy_variables[] = {
    {
        .name = "PGHEAL",
        .preset = "on",
        .type = &policy_flag,
        .field = FIELD(enabled),
        .meaning = "Whether pgheal does anything in this process.",
        .choices = {{"off", "Pass every call through, and log nothing."},
                    {"on", "Protect each connection that the program opens."}},
    },
    {
        .name = "PGHEAL_RETRY",
        .preset = "safe",
        .type = &policy_enumeration,
        .field = FIELD(retry),
        .meaning = "Which statements are sent again when the connection is lost while they run. "
                   "None is sent again more than once. A loss before sending heals under every "
                   "value.",
        .choices = {{"unsent", "None. Choose this if a read that an operator terminated must not "
                               "run again."},
                    {"safe", "A prepare, a describe, BEGIN, SET, and a read that reaches no "
                             "volatile function."},
                    {"always", "Also every other statement outside a transaction. This is your "
                               "word that all of them are idempotent: a write may be applied "
                               "twice."},
                    {"exact", "As `safe`, and for a write or a COMMIT, ask the server what became "
                              "of it, so that it happens exactly once."}},
    },
    {
        .name = "PGHEAL_TIMEOUT",
        .preset = "10s",
        .type = &policy_duration,
        .field = FIELD(timeout),
        .meaning = "How long one call may wait for a server; `0` makes one attempt. Once a call "
                   "has used up this time, later calls in the process fail fast until the server "
                   "is back.",
    },
    {
        .name = "PGHEAL_TRANSACTIONS",
        .preset = "abort",
        .type = &policy_flag,
        .field = FIELD(replay_transactions),
        .meaning = "What becomes of a transaction that had done work when the connection was lost.",
        .choices = {{"abort", "Every statement fails until the program ends the transaction."},
                    {"replay", "Run it again, and go on only if every result that the program saw "
                               "comes out the same."}},
    },
    {
        .name = "PGHEAL_LISTEN",
        .preset = "fail",
        .type = &policy_flag,
        .field = FIELD(resume_listen),
        .meaning = "What becomes of a session that ran LISTEN. Notifications sent while it was "
                   "away are gone either way.",
        .choices = {{"fail", "Report the loss, so that the program learns of the gap."},
                    {"resume", "Listen again, and log the gap."}},
    },
    {
        .name = "PGHEAL_RESET",
        .preset = "restore",
        .type = &policy_flag,
        .field = FIELD(clean_reset),
        .meaning = "What the program's own `PQreset` does with the session's settings.",
        .choices = {{"restore", "Set them again."},
                    {"clean", "Forget them. For pools that reset a connection between users."}},
    },
    {
        .name = "PGHEAL_IDENTITY",
        .preset = "history",
        .type = &policy_enumeration,
        .field = FIELD(identity),
        .meaning = "Which server may take a session over. The database and the login role must "
                   "always be the same.",
        .choices = {{"history",
                     "The same cluster or a physical replica of it, unless it may lack something "
                     "that the session was told of, as after an asynchronous failover."},
                    {"cluster", "The same cluster or a physical replica of it, by "
                                "`system_identifier`, even if it lost commits."},
                    {"database", "Another cluster too, as after a blue/green upgrade."}},
    },
    {
        .name = "PGHEAL_STATELESS",
        .type = &policy_name_list,
        .meaning = "Functions and extensions that, on your word, leave no session state, as in "
                   "`pg_partman,geo.lookup`. A volatile function in C that pgheal does not know "
                   "refuses a heal until it is named here.",
    },
    {
        .name = "PGHEAL_RERUN_TERMINATED",
        .preset = "1s",
        .type = &policy_duration,
        .field = FIELD(rerun_terminated),
        .meaning = "When a backend is terminated and its server runs on, somebody meant it. A "
                   "write, or a transaction that wrote, is then run again only if it began within "
                   "this time.",
        .choices = {{"never", "Never run it again. `0` means the same."},
                    {"always", "Treat a termination like any other loss."}},
    },
    {
        .name = "PGHEAL_CONNECT",
        .preset = "known",
        .type = &policy_enumeration,
        .field = FIELD(connect),
        .meaning = "Which servers a new connection waits for, within `PGHEAL_TIMEOUT` and its own "
                   "`connect_timeout`. A wrong password, role or database fails at once.",
        .choices = {{"known", "One that this process or its parent has reached, and one that says "
                              "it is starting, stopping, recovering or full."},
                    {"always", "Any. A wrong host or port then takes the whole timeout to fail."},
                    {"off", "None."}},
    },
    {
        .name = "PGHEAL_READ_ONLY",
        .preset = "fail",
        .type = &policy_flag,
        .field = FIELD(move_read_only),
        .meaning = "What becomes of a write that a standby refuses (25006).",
        .choices = {{"fail", "The program gets the error."},
                    {"move", "Try each host once for a primary, and send the write there if "
                             "nothing else has run in its transaction."}},
    },
    {
        .name = "PGHEAL_HOSTS",
        .type = &policy_host_list,
        .meaning = "More servers to try besides the connection's own, as in "
                   "`db2,10.0.0.3:5433,[fd00::4]:5432`. A host may also be a socket directory. "
                   "Without a port, the connection's is used. They are tried only where the "
                   "cluster can be verified.",
    },
    {
        .name = "PGHEAL_RESOLVE",
        .preset = "on",
        .type = &policy_flag,
        .field = FIELD(resolve),
        .meaning = "Whether a heal may leave the connection's `hostaddr`. Some drivers pin the "
                   "address that they resolved, which would defeat a DNS failover.",
        .choices = {{"off", "Never leave a given `hostaddr`."},
                    {"on", "If it no longer serves, try the current addresses of `host`."}},
    },
    {
        .name = "PGHEAL_STANDBY",
        .preset = "never",
        .type = &policy_flag,
        .field = FIELD(standby_reads),
        .meaning = "Whether a session that began on a primary may use a standby, which may lack "
                   "its latest writes.",
        .choices = {{"never", "Wait for a primary."},
                    {"reads", "While there is no primary, send proven reads outside a transaction "
                              "to a standby."}},
    },
    {
        .name = "PGHEAL_PING_AFTER",
        .preset = "5s",
        .type = &policy_duration,
        .field = FIELD(ping_after),
        .meaning = "A connection that was idle this long is checked by one round trip before a "
                   "write is trusted to it. This finds a link that a NAT or a load balancer "
                   "forgot.",
        .choices = {{"off", "Never check."}},
    },
    {
        .name = "PGHEAL_DEAD_PEER",
        .preset = "30s",
        .type = &policy_duration_or_zero_for_off,
        .field = FIELD(dead_peer),
        .meaning = "How long a host may stay silent before its connection counts as lost. It sets "
                   "TCP keepalive and the TCP user timeout where the connection's options set "
                   "none, so a slow query is not affected. The default applies only while a loss "
                   "could be healed; a value that you give applies always.",
        .choices = {{"off", "Leave the socket as libpq made it. `0` means the same."}},
    },
    {
        .name = "PGHEAL_CONFLICT_RETRIES",
        .preset = "0",
        .type = &policy_count,
        .field = FIELD(conflict_retries),
        .meaning = "How many times to run the victim of a deadlock (40P01) or a serialization "
                   "failure (40001) again: a statement outside a transaction, or a whole "
                   "transaction under `PGHEAL_TRANSACTIONS=replay`.",
    },
    {
        .name = "PGHEAL_SERIALIZE",
        .type = &policy_rules,
        .meaning = "Makes rewrites of one entity take turns. Just before a statement that matches "
                   "a rule, such as `DELETE FROM search_index WHERE entity_id = $1`, pgheal takes "
                   "a transaction-level advisory lock on a hash of the `$n` values. Matching is by "
                   "token, so case and spacing do not matter, and `$n` stands for a literal or a "
                   "parameter.",
    },
    {
        .name = "PGHEAL_LOG",
        .preset = "stderr",
        .type = &policy_log_target,
        .is_only_for_logging = true,
        .meaning = "Where log lines go. A file is created if need be, and appended to. A line "
                   "that the file or syslog cannot take goes to stderr.",
        .choices = {{"stderr", "The program's standard error."},
                    {"syslog", "The local syslog socket, as `pgheal` with facility `user`."},
                    {"off", "Nowhere, not even the line about a bad value."}},
    },
    {
        .name = "PGHEAL_LOG_LEVEL",
        .preset = "warn",
        .type = &policy_enumeration,
        .field = FIELD(log_level),
        .is_only_for_logging = true,
        .meaning = "How much is logged.",
        .choices = {{"warn", "One line for each heal, each refusal and each connect that waited."},
                    {"info", "Also the policy, each connection that is opened, and each session "
                             "that stops or starts being healable."},
                    {"debug", "Also each attempt to reconnect."}},
    },
};

void policy_text_add(struct policy_text *text, const char *format, ...)
{
    size_t used = strlen(text->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text->text + used, sizeof text->text - used, format, arguments);
    va_end(arguments);
}

char *policy_copy(struct span value, struct policy_text *problem)
{
    char *copy = strndup(value.start, span_length(value));
    if (!copy)
        policy_text_add(problem, "out of memory");
    return copy;
}

struct policy_text policy_accepts(const struct policy_variable *variable)
{
    const char *forms[POLICY_MAX_CHOICES + 1];
    size_t count = 0;
    for (; variable->choices[count].word; count++)
        forms[count] = variable->choices[count].word;
    if (variable->type->accepts)
        forms[count++] = variable->type->accepts;

    struct policy_text accepts = {0};
    for (size_t i = 0; i < count; i++) {
        const char *separator = i + 1 < count ? ", " : " or ";
        policy_text_add(&accepts, "%s%s", i > 0 ? separator : "", forms[i]);
    }
    return accepts;
}

struct policy_text policy_show(const struct policy_variable *variable, const struct policy *policy)
{
    struct policy_text shown = {0};
    variable->type->show(variable, policy, &shown);
    return shown;
}

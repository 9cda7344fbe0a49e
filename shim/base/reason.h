/* Why a loss was not healed. docs/log.md explains each one. */
#pragma once

/* X(constant, name in the log, the variable that would change it) */
#define REASONS(X)                                                                                 \
    X(TIMEOUT, "timeout", "PGHEAL_TIMEOUT")                                                        \
    X(STILL_DOWN, "still_down", "PGHEAL_TIMEOUT")                                                  \
    X(LOGIN_REFUSED, "login_refused", NULL)                                                        \
    X(OTHER_CLUSTER, "other_cluster", "PGHEAL_IDENTITY")                                           \
    X(OTHER_DATABASE, "other_database", NULL)                                                      \
    X(WEAKER_ENCRYPTION, "weaker_encryption", NULL)                                                \
    X(NO_PRIMARY, "no_primary", "PGHEAL_STANDBY")                                                  \
    X(UNIDENTIFIED, "unidentified", NULL)                                                          \
    X(UNKNOWN_CLUSTER, "unknown_cluster", "PGHEAL_IDENTITY")                                       \
    X(RECREATED_DATABASE, "recreated_database", "PGHEAL_IDENTITY")                                 \
    X(OLDER_TIMELINE, "older_timeline", "PGHEAL_IDENTITY")                                         \
    X(LOST_COMMIT, "lost_commit", "PGHEAL_IDENTITY")                                               \
    X(UNLOGGED_TABLE, "unlogged_table", "PGHEAL_IDENTITY")                                         \
    X(STANDBY_BEHIND, "standby_behind", "PGHEAL_TIMEOUT")                                          \
    X(HOST_LIST, "host_list", "PGHEAL_HOSTS")                                                      \
    X(SIBLING_LOCK, "sibling_lock", NULL)                                                          \
    X(TERMINATED, "terminated", "PGHEAL_RERUN_TERMINATED")                                         \
    X(SERVER_TIMEOUT, "server_timeout", NULL)                                                      \
    X(IRREVOCABLE, "irrevocable", NULL)                                                            \
    X(STREAM_DIFFERS, "stream_differs", NULL)                                                      \
    X(GENERATED_VALUE, "generated_value", NULL)                                                    \
    X(HIDDEN_STATE, "hidden_state", NULL)                                                          \
    X(OPAQUE_FUNCTION, "opaque_function", "PGHEAL_STATELESS")                                      \
    X(CANCELLED, "cancelled", NULL)                                                                \
    X(INTERRUPTED, "interrupted", NULL)                                                            \
    X(SHUT_DOWN, "shut_down", NULL)                                                                \
    X(SHARED_LINK, "shared_link", NULL)                                                            \
    X(ALREADY_SENT, "already_sent", "PGHEAL_RETRY")                                                \
    X(WRITE_IN_FLIGHT, "write_in_flight", "PGHEAL_RETRY")                                          \
    X(COMMIT_IN_FLIGHT, "commit_in_flight", "PGHEAL_RETRY")                                        \
    X(UNPROVEN_READ, "unproven_read", "PGHEAL_RETRY")                                              \
    X(OUTCOME_UNKNOWN, "outcome_unknown", NULL)                                                    \
    X(SECOND_LOSS, "second_loss", NULL)                                                            \
    X(MID_STREAM, "mid_stream", "PGHEAL_TRANSACTIONS")                                             \
    X(STATEMENT_TOO_LARGE, "statement_too_large", NULL)                                            \
    X(TRANSACTION_LOST, "transaction_lost", "PGHEAL_TRANSACTIONS")                                 \
    X(REPLAY_DIFFERS, "replay_differs", NULL)                                                      \
    X(REPLAY_BLOCKED, "replay_blocked", "PGHEAL_TIMEOUT")                                          \
    X(REPLAY_LOCK, "replay_lock", NULL)                                                            \
    X(REPLAY_COPY, "replay_copy", NULL)                                                            \
    X(REPLAY_LARGE_OBJECT, "replay_large_object", NULL)                                            \
    X(REPLAY_IRREVOCABLE, "replay_irrevocable", NULL)                                              \
    X(REPLAY_TOO_LARGE, "replay_too_large", NULL)                                                  \
    X(REPLAY_MIXED_STRING, "replay_mixed_string", NULL)                                            \
    X(ADVISORY_LOCK, "advisory_lock", NULL)                                                        \
    X(TEMPORARY_OBJECT, "temporary_object", NULL)                                                  \
    X(HELD_CURSOR, "held_cursor", NULL)                                                            \
    X(LISTEN, "listen", "PGHEAL_LISTEN")                                                           \
    X(LOADED_LIBRARY, "loaded_library", NULL)                                                      \
    X(UNKNOWN_SETTING, "unknown_setting", NULL)                                                    \
    X(UNKNOWN_PREPARED, "unknown_prepared", NULL)                                                  \
    X(ROUTINE_STATE, "routine_state", NULL)                                                        \
    X(SEQUENCE_STATE, "sequence_state", NULL)                                                      \
    X(RESTORE_FAILED, "restore_failed", NULL)                                                      \
    X(OUT_OF_MEMORY, "out_of_memory", NULL)                                                        \
    X(LIMIT_REACHED, "limit_reached", NULL)

enum reason {
    REASON_NONE,
#define X(constant, name, variable) REASON_##constant,
    REASONS(X)
#undef X
};

const char *reason_name(enum reason reason);

/* NULL where no variable would change it. */
const char *reason_variable(enum reason reason);

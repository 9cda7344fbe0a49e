/* libpq's public headers, and what those of versions 12 to 17 lack. A library built with any of
 * them works with every libpq. */
#pragma once

#include <libpq-events.h>
#include <libpq-fe.h>
#include <stdint.h>

#define RESULT_PIPELINE_SYNC ((ExecStatusType)10)
#define RESULT_PIPELINE_ABORTED ((ExecStatusType)11)
#define RESULT_TUPLES_CHUNK ((ExecStatusType)12)

#ifndef LIBPQ_HAS_PIPELINING
typedef enum {
    PQ_PIPELINE_OFF,
    PQ_PIPELINE_ON,
    PQ_PIPELINE_ABORTED
} PGpipelineStatus;
#endif

#ifndef LIBPQ_HAS_ASYNC_CANCEL
typedef struct pg_cancel_conn PGcancelConn;
#endif

#ifndef LIBPQ_HAS_PROMPT_OAUTH_DEVICE
typedef enum {
    PQAUTHDATA_PROMPT_OAUTH_DEVICE,
    PQAUTHDATA_OAUTH_BEARER_TOKEN
} PGauthData;
#endif

typedef int (*auth_data_hook)(PGauthData type, PGconn *conn, void *data);
typedef int (*key_password_hook)(char *buffer, int size, PGconn *conn);

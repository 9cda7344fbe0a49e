/* libpq functions that the version at build time or at run time may lack. */
#pragma once

#include "libpq/functions.h"
#include "support/case.h"

#pragma weak PQenterPipelineMode
#pragma weak PQexitPipelineMode
#pragma weak PQpipelineStatus
#pragma weak PQpipelineSync
#pragma weak PQsendFlushRequest
#pragma weak PQsetChunkedRowsMode
#pragma weak PQclosePrepared
#pragma weak PQsendClosePrepared
#pragma weak PQcancelCreate
#pragma weak PQcancelBlocking
#pragma weak PQcancelStart
#pragma weak PQcancelPoll
#pragma weak PQcancelSocket
#pragma weak PQcancelReset
#pragma weak PQcancelFinish

static inline void require_libpq(int major)
{
    if (PQlibVersion() < major * 10000)
        case_skip(text_of("what needs libpq %d, which scripts/matrix tests", major).text);
}

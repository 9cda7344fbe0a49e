/* The server tells of new settings only at the end of a batch, so what a request in the middle of
 * one meant may be unknown. */
#pragma once

#include "engine/connection.h"

/* For a pipeline's request that is about to be entered in the session. */
void parsing_weigh(struct connection *connection, const struct request *request,
                   const struct plan *plan);

/* For each request in flight, in turn; risks starts as the pipeline's. Whether the server may have
 * split its text into other tokens than pgheal did. */
bool parsing_may_misread(const struct connection *connection, const struct request *request,
                         const struct plan *plan, unsigned *risks);

/* earlier_risks are those of its batch, from before the request that defined it. */
bool parsing_is_unrepeatable(const struct prepared *unnamed, unsigned earlier_risks);

/* Notes what a pipeline's request, now sent, means for the unnamed statement. */
void parsing_foresee(struct connection *connection, const struct request *request);

/* Whether a query of pgheal's beside the request in hand would lose that statement for good. */
bool parsing_must_spare_unnamed(const struct connection *connection);

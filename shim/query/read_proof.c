#include "query/read_proof.h"

#include "sql/moment.h"

static void worsen(struct read_proof *proof, enum read_verdict verdict)
{
    if (verdict > proof->verdict)
        proof->verdict = verdict;
}

static void on_text(void *context, struct sql_lexer text)
{
    struct read_proof *proof = context;
    proof->shows_clock |= sql_shows_clock(text);
    if (sql_locks_rows(text))
        worsen(proof, READ_UNPROVEN);
    else if (sql_reads_own_transaction(text))
        worsen(proof, READ_SEES_TRANSACTION);
}

void read_proof_start(struct read_proof *proof, struct session *session)
{
    catalog_lookup_start(&proof->lookup, LOOKUP_PROOF, session);
    proof->lookup.on_text = on_text;
    proof->lookup.context = proof;
    proof->verdict = READ_PROVEN;
    proof->shows_clock = false;
}

bool request_passes_now(const struct request *request)
{
    for (unsigned number = 1; number <= (unsigned)request->count; number++) {
        size_t length;
        const char *value = request_value(request, number, &length);
        if (value && sql_value_means_now(value, length))
            return true;
    }
    return false;
}

void read_proof_add(struct read_proof *proof, PGconn *conn, const struct request *request,
                    struct prepared *const *uses)
{
    if (request->sql)
        catalog_lookup_add_text(&proof->lookup, conn, request->sql, NULL);
    for (; uses && *uses; uses++)
        catalog_lookup_add_prepared(&proof->lookup, conn, *uses);
    if (request_passes_now(request))
        worsen(proof, READ_SEES_TRANSACTION);
}

bool read_proof_ask(struct read_proof *proof, PGconn *conn, struct buffer *sql)
{
    if (proof->verdict != READ_UNPROVEN && catalog_lookup_ask(&proof->lookup, conn, sql))
        return true;
    if (proof->lookup.is_stopped)
        worsen(proof, READ_UNPROVEN);
    return false;
}

void read_proof_take(struct read_proof *proof, PGconn *conn, const PGresult *answer)
{
    catalog_lookup_take(&proof->lookup, conn, answer);
}

void read_proof_free(struct read_proof *proof)
{
    catalog_lookup_free(&proof->lookup);
}

#include "query/leading_reads.h"

enum {
    /* Past this many, the remaining reads are run again and compared. */
    MOST_PROOFS = 64,
    KINDS_BEFORE_WORK = KINDS_READING | KINDS_SESSION | KINDS_SAVEPOINT,
};

static void start_proof(struct leading_reads *reads, PGconn *conn, size_t to)
{
    reads->to = to;
    reads->proofs++;
    read_proof_start(&reads->proof, reads->session);
    for (size_t i = reads->from; i < to; i++) {
        const struct journal_entry *entry = journal_at(&reads->session->journal, i);
        if (entry->kinds & KIND(SQL_READ))
            read_proof_add(&reads->proof, conn, entry->request, entry->uses);
    }
}

void leading_reads_start(struct leading_reads *reads, struct session *session, PGconn *conn)
{
    const struct journal *journal = &session->journal;
    *reads = (struct leading_reads){.session = session};
    for (size_t i = 0; i < journal_length(journal); i++) {
        const struct journal_entry *entry = journal_at(journal, i);
        /* A recovery may have lost the commits that the read saw. */
        if (entry->kinds & ~KINDS_BEFORE_WORK || entry->survival != JOURNAL_NO_RECOVERY)
            break;
        if (entry->kinds == KIND(SQL_READ))
            reads->end = i + 1;
    }
    start_proof(reads, conn, reads->end);
}

/* One proof covers them all, as a rule. Where it fails, the first half is tried. */
static void conclude_proof(struct leading_reads *reads, PGconn *conn)
{
    enum read_verdict verdict = reads->proof.verdict;
    size_t count = reads->to - reads->from;
    if (verdict != READ_PROVEN && count > 1) {
        start_proof(reads, conn, reads->from + count / 2);
    } else if (verdict == READ_UNPROVEN) {
        reads->end = reads->from;
    } else {
        reads->shows_clock |= verdict == READ_PROVEN && reads->proof.shows_clock;
        for (bool is_proven = verdict == READ_PROVEN; reads->from < reads->to; reads->from++)
            buffer_append(&reads->proven, &is_proven, sizeof is_proven);
        start_proof(reads, conn, reads->end);
    }
}

bool leading_reads_ask(struct leading_reads *reads, PGconn *conn, struct buffer *sql)
{
    while (reads->from < reads->end && reads->proofs <= MOST_PROOFS) {
        if (read_proof_ask(&reads->proof, conn, sql))
            return true;
        conclude_proof(reads, conn);
    }
    return false;
}

bool leading_reads_include(const struct leading_reads *reads, size_t index)
{
    const struct journal_entry *entry = journal_at(&reads->session->journal, index);
    return index < BUFFER_COUNT(&reads->proven, bool) &&
           BUFFER_ITEMS(&reads->proven, bool)[index] && entry->kinds == KIND(SQL_READ) &&
           !entry->failed;
}

void leading_reads_free(struct leading_reads *reads)
{
    read_proof_free(&reads->proof);
    buffer_free(&reads->proven);
}

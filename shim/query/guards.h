/* Statements that pgheal puts around the program's. */
#pragma once

/* Ends a held transaction, and frees its locks, if the program does not come for its result. The
 * work is then done again when it does. */
#define COMMIT_BOUND "SET LOCAL idle_in_transaction_session_timeout = 1000"

/* The server makes the transaction writable again when the savepoint is released. */
#define READ_ONLY_SAVEPOINT "SAVEPOINT pgheal; SET LOCAL transaction_read_only = on"
#define READ_ONLY_RELEASE "RELEASE pgheal"
/* The second release fails, and so aborts what an error would have without the savepoint. */
#define READ_ONLY_ABORT "ROLLBACK TO pgheal; " READ_ONLY_RELEASE "; " READ_ONLY_RELEASE

#include "base/writes.h"

#include <stdatomic.h>

static _Atomic uint64_t writes;

static _Thread_local struct {
    const void *writer;
    uint64_t latest;
    uint64_t latest_by_another;
} this_thread __attribute__((tls_model("initial-exec")));

uint64_t process_writes(void)
{
    return writes;
}

void process_note_write(const void *writer)
{
    this_thread.latest_by_another = thread_latest_write_besides(writer);
    this_thread.writer = writer;
    this_thread.latest = ++writes;
}

uint64_t thread_latest_write_besides(const void *writer)
{
    return writer == this_thread.writer ? this_thread.latest_by_another : this_thread.latest;
}

#include "base/writes.h"

#include <stdatomic.h>

static _Atomic uint64_t writes;

uint64_t process_writes(void)
{
    return writes;
}

void process_note_write(void)
{
    writes++;
}

#include "base/digest.h"

#include "base/hash.h"
#include "base/hot.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    KERNEL_RANDOM_SIZE = 16
};

/* The kernel's random bytes stay the same after a fork, as inherited digests need. */
HOT uint64_t digest_key(void)
{
    static _Atomic uint64_t kept;
    uint64_t key = atomic_load_explicit(&kept, memory_order_relaxed);
    if (UNLIKELY(!key)) {
        key = hash_bytes(HASH_START, (const void *)getauxval(AT_RANDOM), KERNEL_RANDOM_SIZE);
        atomic_store_explicit(&kept, key, memory_order_relaxed);
    }
    return key;
}

uint64_t digest_number(uint64_t digest, uint64_t number)
{
    return digest_word(digest + digest_key(), number);
}

uint64_t digest_bytes(uint64_t digest, const char *bytes, size_t size)
{
    digest = digest_number(digest, size);
    uint64_t word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        digest = digest_word(digest, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | (unsigned char)*bytes++;
    return digest_word(digest, word);
}

uint64_t digest_text(uint64_t digest, const char *text_or_null)
{
    return text_or_null ? digest_bytes(digest, text_or_null, strlen(text_or_null))
                        : digest_number(digest, UINT64_MAX);
}

/* A hash that stands in for a comparison of a program's SQL or data. It has a secret key for each
 * process, since otherwise whoever supplies a value could make one text pass for another. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t digest_key(void);

/* For a digest that began with the key. */
static inline uint64_t digest_word(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    digest = (digest ^ digest >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return digest ^ digest >> 32;
}

/* These continue a digest, or start one from 0. They take in the key and the size. */
uint64_t digest_number(uint64_t digest, uint64_t number);
uint64_t digest_bytes(uint64_t digest, const char *bytes, size_t size);
uint64_t digest_text(uint64_t digest, const char *text_or_null);

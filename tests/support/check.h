/* Failing and waiting, from any thread, with or without the case runner. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    PATIENCE_MS = 30000 /* how long a condition may take to come true on a busy machine */
};

/* Short text, passed by value so that no test has anything to free. */
struct text {
    char text[4096];
};

/* Fails if the result does not fit. */
struct text text_of(const char *format, ...) PRINTF_LIKE(1);
/* Drops what does not fit. */
void text_append(struct text *text, const char *bytes, size_t length);

/* Prints the message and ends the process with a failure. */
_Noreturn void fail_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);
#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define REQUIRE(condition) ((condition) ? (void)0 : FAIL("not true: %s (errno: %m)", #condition))

/* Zeroed. Lives as long as the process, and is no leak to a sanitizer. */
void *allocate_for_good(size_t size);

int64_t now_ms(void);
void sleep_ms(int64_t duration);

#define AWAIT(condition)                                                                           \
    for (int64_t give_up = now_ms() + PATIENCE_MS; !(condition); sleep_ms(2))                      \
    (now_ms() < give_up ? (void)0 : FAIL("never came true: %s", #condition))

/* Runs a function on a thread of its own, which takes no signals. */
struct task *task_start(void (*run)(void *), void *argument);
void task_join(struct task *task);

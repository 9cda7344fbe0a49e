#include "support/check.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct text text_of(const char *format, ...)
{
    struct text result;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0 && (size_t)length < sizeof result.text);
    return result;
}

void text_append(struct text *text, const char *bytes, size_t length)
{
    size_t used = strlen(text->text);
    size_t room = sizeof text->text - 1 - used;
    if (length > room)
        length = room;
    memcpy(text->text + used, bytes, length);
    text->text[used + length] = '\0';
}

void fail_at(const char *file, int line, const char *format, ...)
{
    int cause = errno;
    fflush(stdout);
    fprintf(stderr, "%s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    errno = cause;
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    /* Other threads are still running, so exit handlers are not safe. The janitor cleans up. */
    _exit(EXIT_FAILURE);
}

struct kept {
    struct kept *next;
    max_align_t payload[];
};

void *allocate_for_good(size_t size)
{
    static struct kept *_Atomic all;
    struct kept *kept = calloc(1, sizeof *kept + size);
    REQUIRE(kept);
    kept->next = atomic_exchange(&all, kept);
    return kept->payload;
}

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sleep_ms(int64_t duration)
{
    struct timespec left = {.tv_sec = duration / 1000, .tv_nsec = duration % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

struct task {
    pthread_t thread;
    void (*run)(void *);
    void *argument;
};

static void *run_task(void *argument)
{
    struct task *task = argument;
    task->run(task->argument);
    return NULL;
}

struct task *task_start(void (*run)(void *), void *argument)
{
    struct task *task = allocate_for_good(sizeof *task);
    *task = (struct task){.run = run, .argument = argument};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    REQUIRE(pthread_create(&task->thread, NULL, run_task, task) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return task;
}

void task_join(struct task *task)
{
    REQUIRE(pthread_join(task->thread, NULL) == 0);
}

/* Standard functions that a build against glibc imports under a name that musl lacks. These
 * definitions are private, and the linker drops those that nothing calls. */
#include "libc/musl.h"

#include <pthread.h>
#include <stdarg.h>
#include <sys/auxv.h>

#ifdef __GLIBC__

typedef void fork_handler(void);

int __register_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child, void *owner)
    __attribute__((weak));

/* The owner serves to unload a library, and pgheal is never unloaded. */
int pthread_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child)
{
    if (!libc_is_musl())
        return __register_atfork(prepare, parent, child, NULL);
    return ((__typeof__(pthread_atfork) *)musl_function("pthread_atfork"))(prepare, parent, child);
}

unsigned long __getauxval(unsigned long type);

/* libgcc asks this which atomic instructions an arm64 processor has. */
unsigned long __getauxval(unsigned long type)
{
    return getauxval(type);
}

#endif

/* From 2.38, glibc's headers choose variants of these that also read binary numbers. */
#define WITHOUT_C23(type, name)                                                                    \
    type plain_##name(const char *text, char **end, int base) __asm__(#name);                      \
    type __isoc23_##name(const char *text, char **end, int base);                                  \
    type __isoc23_##name(const char *text, char **end, int base)                                   \
    {                                                                                              \
        return plain_##name(text, end, base);                                                      \
    }
WITHOUT_C23(long, strtol)
WITHOUT_C23(long long, strtoll)
WITHOUT_C23(unsigned long, strtoul)
WITHOUT_C23(unsigned long long, strtoull)

int __isoc99_vsscanf(const char *text, const char *format, va_list arguments);
int __isoc23_sscanf(const char *text, const char *format, ...);

int __isoc23_sscanf(const char *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int count = __isoc99_vsscanf(text, format, arguments);
    va_end(arguments);
    return count;
}

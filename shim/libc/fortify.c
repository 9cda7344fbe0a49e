/* The checked calls that _FORTIFY_SOURCE has the compiler make, which musl lacks. The size is
 * that of the destination. These definitions are private, and the linker drops those that nothing
 * calls. When the build says that musl lacks another __NAME_chk, add it here. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#if __USE_FORTIFY_LEVEL > 0
#error "fortified, these functions would call themselves"
#endif

/* Like the stack protector, this ends the process rather than let it run on damaged memory. */
static void require(bool is_safe)
{
    static const char message[] = "pgheal: stopped a buffer overflow\n";

    if (is_safe)
        return;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    __builtin_trap();
}

/* NOLINTBEGIN(bugprone-macro-parentheses,clang-analyzer-security.insecureAPI.strcpy) */
#define CHECKED(type, name, parameters, is_safe, call)                                             \
    type name parameters;                                                                          \
    type name parameters                                                                           \
    {                                                                                              \
        require(is_safe);                                                                          \
        return call;                                                                               \
    }

/* The call gets the variable arguments as `rest`. */
#define CHECKED_FORMAT(name, parameters, is_safe, call)                                            \
    int name parameters;                                                                           \
    int name parameters                                                                            \
    {                                                                                              \
        va_list rest;                                                                              \
        require(is_safe);                                                                          \
        va_start(rest, format);                                                                    \
        int length = call;                                                                         \
        va_end(rest);                                                                              \
        return length;                                                                             \
    }

/* The flag forbids %n in a format that is not a constant, and the compiler allows us none. */
#define FLAG int flag __attribute__((unused))
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* clang-format off */
CHECKED(void *, __memcpy_chk, (void *to, const void *from, size_t n, size_t size),
        n <= size, memcpy(to, from, n))
CHECKED(void *, __mempcpy_chk, (void *to, const void *from, size_t n, size_t size),
        n <= size, mempcpy(to, from, n))
CHECKED(void *, __memmove_chk, (void *to, const void *from, size_t n, size_t size),
        n <= size, memmove(to, from, n))
CHECKED(void *, __memset_chk, (void *to, int byte, size_t n, size_t size),
        n <= size, memset(to, byte, n))
CHECKED(char *, __strcpy_chk, (char *to, const char *from, size_t size),
        strlen(from) < size, strcpy(to, from))
CHECKED(char *, __stpcpy_chk, (char *to, const char *from, size_t size),
        strlen(from) < size, stpcpy(to, from))
CHECKED(char *, __strcat_chk, (char *to, const char *from, size_t size),
        strlen(to) + strlen(from) < size, strcat(to, from))
CHECKED(char *, __strncpy_chk, (char *to, const char *from, size_t n, size_t size),
        n <= size, strncpy(to, from, n))

CHECKED(ssize_t, __read_chk, (int file, void *to, size_t n, size_t size),
        n <= size, read(file, to, n))
CHECKED(ssize_t, __pread_chk, (int file, void *to, size_t n, off_t offset, size_t size),
        n <= size, pread(file, to, n, offset))
CHECKED(ssize_t, __recv_chk, (int file, void *to, size_t n, size_t size, int flags),
        n <= size, recv(file, to, n, flags))
CHECKED(ssize_t, __readlink_chk, (const char *path, char *to, size_t n, size_t size),
        n <= size, readlink(path, to, n))
CHECKED(ssize_t, __readlinkat_chk, (int at, const char *path, char *to, size_t n, size_t size),
        n <= size, readlinkat(at, path, to, n))
CHECKED(char *, __realpath_chk, (const char *path, char *to, size_t size),
        PATH_MAX <= size, realpath(path, to))
CHECKED(char *, __fgets_chk, (char *to, size_t size, int n, FILE *file),
        (size_t)n <= size, fgets(to, n, file))
CHECKED(size_t, __fread_chk, (void *to, size_t size, size_t each, size_t n, FILE *file),
        each == 0 || n <= size / each, fread(to, each, n, file))
CHECKED(int, __poll_chk, (struct pollfd *files, nfds_t n, int timeout, size_t size),
        n <= size / sizeof *files, poll(files, n, timeout))
CHECKED(int, __ppoll_chk, (struct pollfd *files, nfds_t n, const struct timespec *timeout,
                           const sigset_t *mask, size_t size),
        n <= size / sizeof *files, ppoll(files, n, timeout, mask))
CHECKED(int, __open_2, (const char *path, int flags),
        !(flags & O_CREAT), open(path, flags))
CHECKED(int, __openat_2, (int at, const char *path, int flags),
        !(flags & O_CREAT), openat(at, path, flags))

CHECKED(int, __vsnprintf_chk, (char *to, size_t n, FLAG, size_t size, const char *format,
                               va_list rest),
        n <= size, vsnprintf(to, n, format, rest))
CHECKED(int, __vasprintf_chk, (char **to, FLAG, const char *format, va_list rest),
        true, vasprintf(to, format, rest))
CHECKED(int, __vfprintf_chk, (FILE *file, FLAG, const char *format, va_list rest),
        true, vfprintf(file, format, rest))
CHECKED_FORMAT(__snprintf_chk, (char *to, size_t n, FLAG, size_t size, const char *format, ...),
               n <= size, vsnprintf(to, n, format, rest))
CHECKED_FORMAT(__asprintf_chk, (char **to, FLAG, const char *format, ...),
               true, vasprintf(to, format, rest))
CHECKED_FORMAT(__fprintf_chk, (FILE *file, FLAG, const char *format, ...),
               true, vfprintf(file, format, rest))
CHECKED_FORMAT(__dprintf_chk, (int file, FLAG, const char *format, ...),
               true, vdprintf(file, format, rest))
CHECKED_FORMAT(__printf_chk, (FLAG, const char *format, ...),
               true, vprintf(format, rest))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses,clang-analyzer-security.insecureAPI.strcpy) */

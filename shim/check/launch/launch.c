/* The entry point of the pgheal-check that runs on any base. A program can name only one loader,
 * so this one names none. The kernel starts it here, with nothing bound, and it has the system's
 * loader start it again. It can call no library, and read no pointer from its own data. */
#include <elf.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Each entry keeps the register in which a loader passes its exit handler to _start. */
#if defined(__x86_64__)
#define MACHINE "x86_64"
#define GLIBC_LOADER "/lib64/ld-linux-x86-64.so.2"
#define ENTRY                                                                                      \
    "   endbr64\n"                                                                                 \
    "   mov %rdx, %rbx\n"                                                                          \
    "   mov %rsp, %rbp\n"                                                                          \
    "   mov %rsp, %rdi\n"                                                                          \
    "   sub $16, %rsp\n"                                                                           \
    "   and $-16, %rsp\n"                                                                          \
    "   call find_loader\n"                                                                        \
    "   mov %rbp, %rsp\n"                                                                          \
    "   mov %rbx, %rdx\n"                                                                          \
    "   jmp _start\n"
#define SYSTEM_CALL                                                                                \
    "   mov %rcx, %rax\n"                                                                          \
    "   syscall\n"                                                                                 \
    "   ret\n"
#elif defined(__aarch64__)
#define MACHINE "aarch64"
#define GLIBC_LOADER "/lib/ld-linux-aarch64.so.1"
#define ENTRY                                                                                      \
    "   hint 34\n"                                                                                 \
    "   mov x19, x0\n"                                                                             \
    "   mov x20, sp\n"                                                                             \
    "   mov x0, sp\n"                                                                              \
    "   sub x1, x0, 16\n"                                                                          \
    "   and sp, x1, -16\n"                                                                         \
    "   bl find_loader\n"                                                                          \
    "   mov sp, x20\n"                                                                             \
    "   mov x0, x19\n"                                                                             \
    "   b _start\n"
#define SYSTEM_CALL                                                                                \
    "   mov x8, x3\n"                                                                              \
    "   svc 0\n"                                                                                   \
    "   ret\n"
#endif

__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl launch\n"
        "launch:\n" ENTRY "system_call:\n" SYSTEM_CALL ".popsection\n");

__attribute__((visibility("hidden"))) long system_call(uintptr_t first, uintptr_t second,
                                                       uintptr_t third, long number);
void find_loader(uintptr_t *stack);

enum {
    EXIT_CANNOT_RUN = 127
};

/* The path that was given to execve. The auxiliary vector follows the environment. */
static uintptr_t own_path(const uintptr_t *environment)
{
    while (*environment)
        environment++;

    const Elf64_auxv_t *entry = (const Elf64_auxv_t *)(environment + 1);
    while (entry->a_type != AT_EXECFN)
        entry++;
    return entry->a_un.a_val;
}

static void try_loader(const char *loader, uintptr_t *arguments, const uintptr_t *environment)
{
    arguments[0] = (uintptr_t)loader;
    system_call(arguments[0], (uintptr_t)arguments, (uintptr_t)environment, SYS_execve);
}

/* Returns only if a loader has run. The stack holds the count of arguments, then the arguments,
 * then the environment; the loader's name takes the place of the count. */
void find_loader(uintptr_t *stack)
{
    static const void *const volatile relocated = (const void *)&relocated;
    static const char complaint[] = "pgheal-check: this system has neither glibc nor musl\n";

    if (relocated == &relocated)
        return;

    const uintptr_t *environment = stack + stack[0] + 2;
    stack[1] = own_path(environment);
    /* Alpine may have an imitation of glibc's loader, and Debian may have musl as a guest. The
     * first name is Alpine's own. */
    try_loader("/lib/libc.musl-" MACHINE ".so.1", stack, environment);
    try_loader(GLIBC_LOADER, stack, environment);
    try_loader("/lib/ld-musl-" MACHINE ".so.1", stack, environment);
    system_call(2, (uintptr_t)complaint, sizeof complaint - 1, SYS_write);
    system_call(EXIT_CANNOT_RUN, 0, 0, SYS_exit_group);
}

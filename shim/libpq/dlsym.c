/* The dlsym wrapper, for callers that bypass our exported symbols. */
#include "libpq/entry.h"
#include "libpq/import.h"
#include "libpq/rebind.h"
#include "libpq/symbol.h"

#include <dlfcn.h>
#include <errno.h>

/* Small enough to be returned in two registers. */
struct verdict {
    void *answer;
    dlsym_function *jump_to; /* NULL: return the answer instead. */
};

struct verdict dlsym_decide(void *handle, const char *name, const void *return_address);

/* libc reads dlsym's return address to give RTLD_NEXT and RTLD_DEFAULT their meaning. Only a jump
 * leaves that address in place, and C cannot promise one. */
#if defined(__x86_64__)
#define DLSYM_BODY                                                                                 \
    "   endbr64\n"                                                                                 \
    "   mov (%rsp), %rdx\n"                                                                        \
    "   sub $24, %rsp\n"                                                                           \
    "   .cfi_adjust_cfa_offset 24\n"                                                               \
    "   mov %rdi, (%rsp)\n"                                                                        \
    "   mov %rsi, 8(%rsp)\n"                                                                       \
    "   call dlsym_decide\n"                                                                       \
    "   mov (%rsp), %rdi\n"                                                                        \
    "   mov 8(%rsp), %rsi\n"                                                                       \
    "   add $24, %rsp\n"                                                                           \
    "   .cfi_adjust_cfa_offset -24\n"                                                              \
    "   test %rdx, %rdx\n"                                                                         \
    "   jz 1f\n"                                                                                   \
    "   jmp *%rdx\n"                                                                               \
    "1: ret\n"
#elif defined(__aarch64__)
/* "hint 34" is the landing pad of branch protection, which also wants jumps to go through x16. */
#define DLSYM_BODY                                                                                 \
    "   hint 34\n"                                                                                 \
    "   stp x29, x30, [sp, -32]!\n"                                                                \
    "   .cfi_def_cfa_offset 32\n"                                                                  \
    "   .cfi_offset x29, -32\n"                                                                    \
    "   .cfi_offset x30, -24\n"                                                                    \
    "   mov x29, sp\n"                                                                             \
    "   stp x0, x1, [sp, 16]\n"                                                                    \
    "   mov x2, x30\n"                                                                             \
    "   bl dlsym_decide\n"                                                                         \
    "   mov x16, x1\n"                                                                             \
    "   mov x17, x0\n"                                                                             \
    "   ldp x0, x1, [sp, 16]\n"                                                                    \
    "   ldp x29, x30, [sp], 32\n"                                                                  \
    "   .cfi_restore x29\n"                                                                        \
    "   .cfi_restore x30\n"                                                                        \
    "   .cfi_def_cfa_offset 0\n"                                                                   \
    "   cbz x16, 1f\n"                                                                             \
    "   br x16\n"                                                                                  \
    "1: mov x0, x17\n"                                                                             \
    "   ret\n"
#endif

__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl dlsym\n"
        ".type dlsym, %function\n"
        "dlsym:\n"
        "   .cfi_startproc\n" DLSYM_BODY "   .cfi_endproc\n"
        ".size dlsym, . - dlsym\n"
        ".popsection\n");

/* Another wrapper of libpq asks for the function behind its own. Given ours, it would loop. */
static bool caller_defines(const void *return_address, const char *name)
{
    struct object caller;

    if (!object_at(return_address, &caller))
        return false;

    void *handle = object_open(caller.map->l_name);
    bool defines = range_holds(caller.range, symbol_find(handle ? handle : RTLD_DEFAULT, name));
    if (handle)
        dlclose(handle);
    return defines;
}

/* Whether a lookup that finds our export would also find something without pgheal. */
static bool exists_behind_export(void *handle, const char *name, const void *return_address)
{
    if (symbol_find_next(name))
        return true;

    const struct libpq *pq = libpq_for_handle(RTLD_NEXT);
    struct object caller;
    if (!pq && handle == RTLD_DEFAULT && object_at(return_address, &caller))
        pq = libpq_needed_by(&caller);
    return pq && entry_target(pq, name);
}

/* False leaves the lookup to libc. */
static bool answer_wrapped_name(void *handle, const char *name, const void *return_address,
                                void **answer)
{
    void *found = symbol_find(handle, name);

    if (is_in_pgheal(found)) {
        if (exists_behind_export(handle, name, return_address))
            return false;
        /* A probe for a function that only pgheal has. This fails, and so sets dlerror. */
        symbol_find(RTLD_NEXT, name);
        *answer = NULL;
        return true;
    }
    if (!found || handle == RTLD_DEFAULT)
        return false;

    const struct libpq *pq = libpq_for_handle(handle);
    if (!pq || found != entry_target(pq, name) || caller_defines(return_address, name))
        return false;

    dlerror(); /* A lookup that succeeds leaves no error. */
    *answer = entry_for(pq, name);
    return true;
}

__attribute__((noinline)) static struct verdict examine(void *handle, const char *name,
                                                        const void *return_address)
{
    int saved_errno = errno;
    struct verdict verdict = {.jump_to = symbol_next_dlsym()};

    if (is_first_pgheal()) {
        if (handle != RTLD_DEFAULT)
            rebind_module(handle);
        if (entry_exists(name)) {
            if (answer_wrapped_name(handle, name, return_address, &verdict.answer))
                verdict.jump_to = NULL;
            else
                dlerror(); /* Under musl, an error of ours would outlast a later success. */
        }
    }
    errno = saved_errno;
    return verdict;
}

/* Allocators and sanitizers look up libc's functions while they start, with RTLD_NEXT or
 * RTLD_DEFAULT. Those calls reach nothing here that could call back into them. */
RUNS_EARLY struct verdict dlsym_decide(void *handle, const char *name, const void *return_address)
{
    if (handle == RTLD_NEXT || (handle == RTLD_DEFAULT && !import_name_fits_libpq(name)))
        return (struct verdict){.jump_to = symbol_next_dlsym()};
    return examine(handle, name, return_address);
}

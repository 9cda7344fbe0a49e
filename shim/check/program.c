#include "check/program.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* This program's own header, which the linker provides. */
extern const ElfW(Ehdr) __ehdr_start;

enum {
    MAX_INTERPRETERS = 4, /* as deep as the kernel follows scripts */
    MAX_SCRIPT_LINE = 256,
};

static void find_in_path(const char *command, char path[PATH_MAX])
{
    const char *directories = getenv("PATH");
    if (!directories)
        directories = "/bin:/usr/bin";
    for (const char *at = directories; !strchr(command, '/'); at++) {
        int length = (int)strcspn(at, ":");
        struct stat status;
        snprintf(path, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "", command);
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return;
        at += length;
        if (!*at)
            break;
    }
    snprintf(path, PATH_MAX, "%s", command);
}

static bool read_at(int file, void *into, size_t size, ElfW(Off) offset)
{
    return pread(file, into, size, (off_t)offset) == (ssize_t)size;
}

static void read_string(int file, char *text, size_t size, ElfW(Off) offset)
{
    ssize_t length = pread(file, text, size - 1, (off_t)offset);
    text[length > 0 ? length : 0] = '\0';
}

/* If file is a script, replaces path by its interpreter, looking through env. */
static bool follow_script(int file, char path[PATH_MAX])
{
    char line[MAX_SCRIPT_LINE];
    read_string(file, line, sizeof line, 0);
    if (strncmp(line, "#!", 2) != 0)
        return false;
    line[strcspn(line, "\n")] = '\0';

    char *rest = NULL;
    const char *word = strtok_r(line + 2, " \t", &rest);
    if (word && strcmp(basename(word), "env") == 0) {
        do
            word = strtok_r(NULL, " \t", &rest);
        while (word && (word[0] == '-' || strchr(word, '=')));
    }
    if (word)
        find_in_path(word, path);
    return word != NULL;
}

/* The first segment of this type; for PT_LOAD, the one that holds address. */
static bool find_segment(int file, const ElfW(Ehdr) * header, ElfW(Word) type, ElfW(Addr) address,
                         ElfW(Phdr) * segment)
{
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (!read_at(file, segment, sizeof *segment, header->e_phoff + i * sizeof *segment))
            return false;
        if (segment->p_type == type &&
            (type != PT_LOAD || address - segment->p_vaddr < segment->p_filesz))
            return true;
    }
    return false;
}

/* Steps through the dynamic section to its next entry with this tag. */
static bool next_entry(int file, ElfW(Off) * offset, ElfW(Sxword) tag, ElfW(Dyn) * entry)
{
    while (read_at(file, entry, sizeof *entry, *offset) && entry->d_tag != DT_NULL) {
        *offset += sizeof *entry;
        if (entry->d_tag == tag)
            return true;
    }
    return false;
}

static bool links_libpq(int file, const ElfW(Ehdr) * header)
{
    ElfW(Phdr) dynamic;
    ElfW(Phdr) loaded;
    ElfW(Dyn) entry;
    if (!find_segment(file, header, PT_DYNAMIC, 0, &dynamic))
        return false;
    ElfW(Off) offset = dynamic.p_offset;
    if (!next_entry(file, &offset, DT_STRTAB, &entry) ||
        !find_segment(file, header, PT_LOAD, entry.d_un.d_ptr, &loaded))
        return false;

    ElfW(Off) strings = entry.d_un.d_ptr - loaded.p_vaddr + loaded.p_offset;
    for (offset = dynamic.p_offset; next_entry(file, &offset, DT_NEEDED, &entry);) {
        char name[sizeof "libpq"];
        read_string(file, name, sizeof name, strings + entry.d_un.d_val);
        if (strcmp(name, "libpq") == 0)
            return true;
    }
    return false;
}

/* Like a static program it has no interpreter, but it has a library's name. */
static bool is_loader(int file, const ElfW(Ehdr) * header)
{
    ElfW(Phdr) dynamic;
    ElfW(Dyn) entry;
    return find_segment(file, header, PT_DYNAMIC, 0, &dynamic) &&
           next_entry(file, &dynamic.p_offset, DT_SONAME, &entry);
}

static enum program_kind inspect_elf(int file)
{
    ElfW(Ehdr) header;
    if (!read_at(file, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return PROGRAM_DYNAMIC;
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine)
        return PROGRAM_FOREIGN;

    ElfW(Phdr) segment;
    if (!find_segment(file, &header, PT_INTERP, 0, &segment))
        return is_loader(file, &header) ? PROGRAM_DYNAMIC : PROGRAM_STATIC;
    return links_libpq(file, &header) ? PROGRAM_LINKS_LIBPQ : PROGRAM_DYNAMIC;
}

/* The loader ignores a preload only if running the file changes this user's rights. */
static bool gains_privileges(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

void program_inspect(const char *command, struct program *program)
{
    program->kind = PROGRAM_DYNAMIC;
    find_in_path(command, program->path);
    bool script = true;
    for (int depth = 0; script && depth <= MAX_INTERPRETERS; depth++) {
        int file = open(program->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file < 0)
            break;
        script = follow_script(file, program->path);
        if (!script)
            program->kind = inspect_elf(file);
        close(file);
    }
    if (gains_privileges(program->path))
        program->kind = PROGRAM_SETUID;
}

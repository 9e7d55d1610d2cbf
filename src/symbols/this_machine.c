#include "symbols/this_machine.h"

#include "base/text.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

bool this_machine_is(const char *host, const char *release)
{
    struct utsname system = {0};
    uname(&system);
    return (host && strcmp(host, system.nodename) == 0) || (release && strcmp(release, system.release) == 0);
}

// Returns the size. The bytes end in a zero.
static size_t read_start(const char *path, char *bytes, size_t room)
{
    SCOPED(descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, bytes, room - 1);
    bytes[MAX(size, 0)] = '\0';
    return (size_t)MAX(size, 0);
}

char *this_kernel_build_id(void)
{
    char notes[4096];
    struct cursor in = cursor_over(notes, read_start("/sys/kernel/notes", notes, sizeof(notes)));
    for (Elf64_Nhdr note; cursor_read(&in, &note, sizeof(note));) {
        struct cursor owner = cursor_take(&in, (note.n_namesz + 3UL) & ~3UL);
        struct cursor id = cursor_take(&in, (note.n_descsz + 3UL) & ~3UL);
        if (in.failed || note.n_type != NT_GNU_BUILD_ID || strcmp(cursor_string(&owner), "GNU") != 0)
            continue;
        char *text = NEW_ARRAY(char, note.n_descsz * 2 + 1);
        for (size_t i = 0; i < note.n_descsz; i++)
            snprintf(text + 2 * i, 3, "%02x", id.at[i]);
        return text;
    }
    return NEW(char);
}

uint64_t this_kernel_anchor(const char **name)
{
    FILE *list = fopen("/proc/kallsyms", "re");
    uint64_t address = 0;
    *name = NULL;
    for (char line[1024]; list && !*name && fgets(line, sizeof(line), list);) {
        const char *rest = text_read_hexadecimal(line, &address);
        *name = strcmp(rest, " T _text\n") == 0 ? "_text" : strcmp(rest, " T _stext\n") == 0 ? "_stext" : NULL;
    }
    if (list)
        fclose(list);
    return *name ? address : 0;
}

bool this_kernel_shows_addresses(void)
{
    const char *name = NULL;
    return this_kernel_anchor(&name);
}

struct elf_file *this_kernel_vdso(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    struct elf_file *file = NULL;
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    error_destroy(elf_file_from_memory("[vdso]", memcpy(NEW_ARRAY(uint8_t, size), header, size), size, &file));
    return file;
}

#include "trace/launcher.h"

#include "base/file.h"
#include "base/text.h"
#include "trace/special.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>

#define RUNTIME_NAME "libcalltrie-runtime.so"

enum { SCRIPT_NESTING_LIMIT = 5, SCRIPT_LINE_LIMIT = 256 }; // the kernel's

struct error *launcher_init(struct launcher *launcher, struct arena *arena, int arena_id)
{
    *launcher = (struct launcher){.descriptor = -1, .arena = arena, .arena_id = arena_id};
    SCOPED(memory) char *folder = realpath("/proc/self/exe", NULL);
    if (!folder)
        return error_system("tracing needs /proc: /proc/self/exe");
    *strrchr(folder, '/') = '\0';
    static const char *const places[] = {".", RUNTIME_FOLDER}; // in the build tree, and installed
    for (size_t i = 0; i < COUNT_OF(places) && !launcher->runtime; i++) {
        SCOPED(memory) char *path = memory_format("%s/%s/" RUNTIME_NAME, folder, places[i]);
        launcher->runtime = realpath(path, NULL);
    }
    if (!launcher->runtime)
        return error_system("%s/" RUNTIME_FOLDER "/" RUNTIME_NAME, folder);
    // LD_PRELOAD has no way to quote its separators.
    if (strpbrk(launcher->runtime, " :$") || strlen(launcher->runtime) > PRELOAD_SIZE / 2) {
        launcher->descriptor = open(launcher->runtime, O_RDONLY | O_CLOEXEC);
        free(launcher->runtime);
        launcher->runtime = memory_format("/proc/%d/fd/%d", getpid(), launcher->descriptor);
    }
    return NULL;
}

void launcher_fini(struct launcher *launcher)
{
    if (launcher->environment.count) {
        free(vector_last(&launcher->environment)[-2]);
        free(vector_last(&launcher->environment)[-1]);
    }
    vector_fini(&launcher->environment);
    if (launcher->runtime)
        descriptor_leave_scope(&launcher->descriptor);
    free(launcher->runtime);
}

static bool gains_privileges(const struct elf_file *file)
{
    const struct stat *status = &file->status;
    return ((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
           ((status->st_mode & S_ISGID) && status->st_gid != getgid()) ||
           (getuid() != 0 && getxattr(file->path, "security.capability", NULL, 0) > 0);
}

static const char *find_obstacle(const struct elf_file *file)
{
    const GElf_Phdr *interpreter = elf_file_segment(file, PT_INTERP);
    if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return "a 32-bit program";
    if (file->header.e_machine != EM_X86_64)
        return "not an x86-64 program";
    if (special_module_kind(file, &(struct exports){0}, true) == MODULE_FOREIGN)
        return "a Go program";
    if (!interpreter)
        return "statically linked";
    struct cursor name = elf_file_at(file, interpreter->p_vaddr);
    if (strstr(cursor_string(&name), "ld-musl"))
        return "linked with musl, not glibc";
    return gains_privileges(file) ? "setuid, setgid or given capabilities" : NULL;
}

// AddressSanitizer refuses to run unless its library is the first.
static int32_t preload_for(struct launcher *launcher, const struct elf_file *file)
{
    SCOPED(vector) string_vector needed = {0};
    if (file)
        elf_file_dynamic_strings(file, DT_NEEDED, &needed);
    bool has_sanitizer =
        needed.count && (text_starts_with(*needed.items, "libasan.") || strstr(*needed.items, "libclang_rt.asan"));
    SCOPED(memory)
    char *text =
        memory_format("%.256s%s%s", has_sanitizer ? *needed.items : "", has_sanitizer ? ":" : "", launcher->runtime);
    size_t index = 0;
    while (index < launcher->preload_count && strncmp(launcher->arena->preloads[index], text, PRELOAD_SIZE) != 0)
        index++;
    if (index == PRELOAD_LIMIT)
        return -1;
    if (index == launcher->preload_count)
        snprintf(launcher->arena->preloads[launcher->preload_count++], PRELOAD_SIZE, "%s", text);
    return (int32_t)index;
}

static struct error *examine(struct launcher *launcher, const char *path, const char *name, int nesting,
                             int32_t *preload)
{
    struct stat status;
    SCOPED(descriptor) int descriptor = -1;
    char head[SCRIPT_LINE_LIMIT + 1] = "";
    TRY(file_open_regular(path, &status, &descriptor));
    TRY(file_read_at(descriptor, path, 0, head, MIN((size_t)status.st_size, SCRIPT_LINE_LIMIT)));
    if (text_starts_with(head, "#!") && nesting < SCRIPT_NESTING_LIMIT) {
        char *interpreter = head + 2 + strspn(head + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        if (access(interpreter, F_OK) != 0)
            return error_system("%s: its interpreter '%s'", name, interpreter);
        return examine(launcher, interpreter, interpreter, nesting + 1, preload);
    }
    SCOPED(elf_file) struct elf_file *file = NULL;
    if (text_starts_with(head, ELFMAG))
        TRY(elf_file_open(path, &file));
    const char *obstacle = file ? find_obstacle(file) : NULL;
    if (obstacle)
        return error_new("%s cannot be traced: it is %s; 'calltrie sample' can profile it", name, obstacle);
    if (preload)
        *preload = preload_for(launcher, file);
    return NULL;
}

struct error *launcher_examine(struct launcher *launcher, const char *path, const char *name, int32_t *preload)
{
    if (preload)
        *preload = -1;
    return examine(launcher, path, name, 0, preload);
}

char **launcher_environment(struct launcher *launcher, int32_t preload)
{
    for (char **entry = environ; *entry; entry++)
        vector_push(&launcher->environment, *entry);
    const char *own = getenv("LD_PRELOAD");
    vector_push(&launcher->environment,
                memory_format(PRELOAD_VARIABLE "%s:%s", own ? own : "", launcher->arena->preloads[preload]));
    vector_push(&launcher->environment, memory_format(SESSION_VARIABLE "%d", launcher->arena_id));
    vector_push(&launcher->environment, NULL);
    return launcher->environment.items;
}

char *launcher_path_of(const struct exec_question *question)
{
    const char *path = question->path;
    if (text_starts_with(path, "/proc/self/"))
        return memory_format("/proc/%d/%s", question->pid, path + strlen("/proc/self/"));
    if (text_starts_with(path, "/dev/fd/"))
        return memory_format("/proc/%d/%s", question->pid, path + strlen("/dev/"));
    if (*path == '/')
        return memory_format("%s", path);
    if (question->directory == AT_FDCWD)
        return memory_format("/proc/%d/cwd/%s", question->pid, path);
    return memory_format("/proc/%d/fd/%d%s%s", question->pid, question->directory, *path ? "/" : "", path);
}

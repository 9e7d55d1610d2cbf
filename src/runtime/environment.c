// Two entries at the end of the environment bring the runtime into a program. The program never sees them, and they
// are put back for each exec. The loader heeds the last LD_PRELOAD, so the user's own stays as it is.
#include "runtime/runtime.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ADDED_ENTRIES = 2, STACK_ENVIRONMENT_LIMIT = 8 << 10 };

const char *environment_clean(char **environment)
{
    size_t count = 0;
    while (environment[count])
        count++;
    if (count < ADDED_ENTRIES || !string_starts_with(environment[count - 2], PRELOAD_VARIABLE) ||
        !string_starts_with(environment[count - 1], SESSION_VARIABLE))
        return NULL;
    const char *session = environment[count - 1];
    // The auxiliary vector follows the terminator, and some programs find it that way. The two words left over become
    // an entry of it that means nothing.
    environment[count - 2] = NULL;
    environment[count - 1] = (char *)AT_IGNORE;
    return session;
}

// The start of an LD_PRELOAD entry for the program, or NULL if it is to run untraced.
static const char *ask_for_preload(int32_t pid, int directory, const char *path)
{
    struct exec_question question;
    question.pid = pid;
    question.directory = directory;
    size_t room = readable_size((uint64_t)path, sizeof(question.path)), length = 0;
    while (length < room && path[length])
        length++;
    copy_bytes(question.path, path, length);
    union answer answer;
    if (length == room || !log_ask(MARK_ASK_EXEC, &question, offsetof(struct exec_question, path) + length, &answer) ||
        (uint32_t)answer.preload >= PRELOAD_LIMIT)
        return NULL;
    // After a change of user or root the library may be out of reach, and the loader would complain on stderr.
    const char *preload = process.arena->preloads[answer.preload], *library = preload;
    for (const char *at = preload; *at; at++)
        if (*at == ':')
            library = at + 1;
    return SYSCALL(access, library, R_OK) == 0 ? preload : NULL;
}

int environment_exec(exec_function *exec, uint64_t arguments[5], int directory, const char *path,
                     size_t environment_index)
{
    char **original = (char **)arguments[environment_index];
    const char *own_preload = "";
    bool is_nested = false;
    size_t count = 0;
    for (; original && original[count]; count++) {
        is_nested |= string_starts_with(original[count], SESSION_VARIABLE);
        if (string_starts_with(original[count], PRELOAD_VARIABLE))
            own_preload = original[count] + sizeof(PRELOAD_VARIABLE) - 1;
    }
    int32_t pid = (int32_t)SYSCALL(getpid);
    const char *preload = is_nested || !process.session ? NULL : ask_for_preload(pid, directory, path);

    // posix_spawn's child has a small stack, and shares its parent's memory, where a mapping would be left behind.
    size_t size = 0;
    if (preload)
        size = (count + ADDED_ENTRIES + 1) * sizeof(char *) + sizeof(PRELOAD_VARIABLE) + string_length(preload) +
               string_length(own_preload) + 1;
    bool is_mapped = size > STACK_ENVIRONMENT_LIMIT;
    char **extended = is_mapped ? map_memory(0, size, 0) : __builtin_alloca(size + 1);
    if (preload && extended) {
        char **added = copy_bytes((void *)extended, (void *)original, count * sizeof(char *));
        char *text = (char *)(added + ADDED_ENTRIES + 1);
        added[0] = text;
        added[1] = (char *)process.session;
        added[2] = NULL;
        text = copy_bytes(text, PRELOAD_VARIABLE, sizeof(PRELOAD_VARIABLE) - 1);
        text = copy_bytes(text, own_preload, string_length(own_preload));
        *text++ = ':';
        copy_bytes(text, preload, string_length(preload) + 1);
        arguments[environment_index] = (uint64_t)extended;
    }
    int result = exec(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    if (is_mapped && extended)
        SYSCALL(munmap, extended, size);
    log_mark(MARK_EXEC_FAILED, 0, &pid, sizeof(pid));
    return result;
}

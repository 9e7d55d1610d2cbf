// dlopen takes the loader's lock and calls malloc. So it runs on a thread that holds neither, while the others run.
#include "trace/loading.h"

#include "arch/calling.h"
#include "base/text.h"
#include "trace/clock.h"

#include <dlfcn.h>
#include <sys/syscall.h>

enum { TRY_LIMIT = 2000, PAUSE_MICROSECONDS = 2000 };

void agent_walk(struct agent *agent, const struct frozen_thread *thread)
{
    struct unwind_state state = {.pc = registers_ip(&thread->registers), .was_interrupted = true};
    registers_list(&thread->registers, state.registers);
    stack_walker_walk(&agent->walker, &agent->space, thread->tid, state, agent->description.thunks, &agent->levels);
}

void agent_note_stop(struct agent *agent, uint64_t start)
{
    uint64_t length = monotonic_now() - start;
    agent->report->longest_stop = MAX(agent->report->longest_stop, length);
}

// Not one that an allocator makes, nor a wait for one of libc's own locks.
static bool is_in_harmless_system_call(const thread_registers *registers)
{
    enum { LOCK_IS_CONTENDED = 2 };
    long result = 0;
    switch (registers_system_call(registers, &result)) {
    case -1:
    case SYS_brk:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_getrandom:
    case SYS_clone:
    case SYS_clone3:
        return false;
    case SYS_futex:
        return (uint32_t)registers_system_argument(registers, 1) != FUTEX_WAKE_PRIVATE &&
               ((uint32_t)registers_system_argument(registers, 1) != FUTEX_WAIT_PRIVATE ||
                (uint32_t)registers_system_argument(registers, 2) != LOCK_IS_CONTENDED);
    default:
        return true;
    }
}

static bool may_hold_heap(const char *name)
{
    static const char *const words[] = {"malloc", "calloc", "realloc", "memalign", "aligned_alloc"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            return true;
    return strcmp(name, "free") == 0 || strcmp(name, "cfree") == 0 || strcmp(name, "fork") == 0 ||
           text_starts_with(name, "je_");
}

enum standing { STANDING_CLEAR, STANDING_IN_HEAP, STANDING_IN_LOADER };

static enum standing standing_of(struct agent *agent, const struct frozen_thread *thread)
{
    enum standing standing = STANDING_CLEAR;
    agent_walk(agent, thread);
    vector_each (level, &agent->levels) {
        const struct placement *placement = image_placement_at(agent->image, level->place);
        if (!placement)
            continue;
        const struct traced_file *file = placement->file;
        const struct symbol *symbol = symbol_table_before(binary_symbols(file->binary), level->place - placement->bias);
        const char *name =
            symbol && level->place - placement->bias - symbol->address < symbol->size ? symbol->name : "";
        if (file->kind == MODULE_LOADER || strstr(name, "dl_iterate_phdr"))
            return STANDING_IN_LOADER;
        Elf64_Sym export;
        bool is_allocator = file->kind == MODULE_LIBC
                                ? level->was_interrupted && !is_in_harmless_system_call(&thread->registers)
                                : !file->is_executable && exports_find(&file->exports, "malloc", &export);
        if (is_allocator || may_hold_heap(name))
            standing = STANDING_IN_HEAP;
    }
    return standing;
}

// SIZE_MAX if this is not the moment.
static size_t choose_thread(struct agent *agent, const struct freeze *freeze)
{
    size_t chosen = SIZE_MAX;
    for (size_t i = 0; i < freeze->threads.count; i++) {
        enum standing standing = standing_of(agent, &freeze->threads.items[i]);
        if (standing == STANDING_IN_LOADER)
            return SIZE_MAX;
        if (standing == STANDING_CLEAR)
            chosen = MIN(chosen, i);
    }
    return chosen;
}

static struct error *call_libc(const struct agent *agent, const struct frozen_thread *thread, const char *name,
                               struct remote_call call, uint64_t *result)
{
    Elf64_Sym symbol;
    vector_each (placement, &agent->image->placements)
        if (placement->file->kind == MODULE_LIBC && exports_find(&placement->file->exports, name, &symbol)) {
            call.function = placement->bias + symbol.st_value;
            return freeze_call(thread, call, result);
        }
    return error_new("cannot attach to %d: it has no glibc 2.35 or later, or that file has been replaced since",
                     agent->pid);
}

static struct error *load(struct agent *agent, const struct frozen_thread *thread)
{
    SCOPED(memory) char *path = memory_format("%s", agent->runtime);
    char function[] = CONTROL_FUNCTION, reason[AGENT_MESSAGE_SIZE / 2] = "";
    uint64_t library = 0, text = 0;
    TRY(call_libc(agent, thread, "dlopen", (struct remote_call){0, {0, RTLD_NOW}, path, strlen(path) + 1, 0},
                  &library));
    if (library)
        TRY(call_libc(agent, thread, "dlsym", (struct remote_call){0, {library}, function, sizeof(function), 1},
                      &agent->control_function));
    if (agent->control_function)
        return NULL;
    TRY(call_libc(agent, thread, "dlerror", (struct remote_call){0}, &text));
    tracee_read(thread->tid, text, reason, sizeof(reason) - 1);
    return error_new("cannot attach to %d: it cannot load calltrie's runtime: %s", agent->pid, reason);
}

static struct error *load_keeping_errno(struct agent *agent, const struct frozen_thread *thread)
{
    uint64_t place = 0;
    int number = 0;
    TRY(call_libc(agent, thread, "__errno_location", (struct remote_call){0}, &place));
    tracee_read(thread->tid, place, &number, sizeof(number));
    struct error *error = load(agent, thread);
    tracee_write(thread->tid, place, &number, sizeof(number));
    return error;
}

struct error *agent_load_runtime(struct agent *agent)
{
    for (int tries = 0; tries < TRY_LIMIT && !agent->control_function; tries++) {
        usleep(tries ? PAUSE_MICROSECONDS : 0);
        uint64_t start = monotonic_now();
        SCOPED(freeze) struct freeze freeze;
        TRY(freeze_init(&freeze, agent->pid));
        size_t chosen = choose_thread(agent, &freeze);
        if (chosen != SIZE_MAX) {
            freeze_keep_only(&freeze, chosen);
            TRY(load_keeping_errno(agent, freeze.threads.items));
        }
        agent_note_stop(agent, start);
    }
    return agent->control_function
               ? NULL
               : error_new("cannot attach to %d: its threads never left the loader or malloc", agent->pid);
}

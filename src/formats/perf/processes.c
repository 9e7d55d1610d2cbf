#include "formats/perf/processes.h"

#include "base/text.h"
#include "formats/perf/stored_symbols.h"
#include "symbols/apk.h"
#include "symbols/this_machine.h"

#include <sys/mman.h>

// simpleperf marks so a map of a JIT's symbols, whose addresses are the process's own.
enum { PROTECTION_ABSOLUTE = 0x4000 };

static const char unknown_name[] = "unknown";

void perf_processes_init(struct perf_processes *processes, struct dsos *dsos)
{
    *processes = (struct perf_processes){.dsos = dsos, .version = 1, .kernel.version = 1};
}

void perf_processes_fini(struct perf_processes *processes)
{
    map_each (entry, &processes->processes) {
        address_space_fini(&((struct perf_process *)entry->value)->space);
        free((void *)entry->value);
    }
    map_each (entry, &processes->threads)
        free((void *)entry->value);
    map_fini(&processes->processes);
    map_fini(&processes->threads);
    address_space_fini(&processes->kernel);
    interner_fini(&processes->names);
}

static void add_mapping(struct perf_processes *processes, struct address_space *space, struct mapping mapping)
{
    processes->mapping_count -= space->capacity;
    address_space_map(space, mapping);
    processes->mapping_count += space->capacity;
    space->version = ++processes->version;
}

static void map_stored_jit(struct perf_processes *processes, struct perf_process *process)
{
    enum { PAGE_MASK = 4095 };
    SCOPED(memory) char *path = memory_format("perf-%d.map", process->pid);
    struct dso *dso = dsos_get(processes->dsos, path, "", DSO_JIT);
    vector_each (symbol, &dso->stored.symbols)
        add_mapping(processes, &process->space,
                    (struct mapping){symbol->address & ~(uint64_t)PAGE_MASK,
                                     (symbol->address + symbol->size + PAGE_MASK) & ~(uint64_t)PAGE_MASK, .dso = dso});
}

static struct perf_process *process_of(struct perf_processes *processes, int32_t pid)
{
    uint64_t *known = map_put(&processes->processes, (uint32_t)pid);
    if (*known)
        return (struct perf_process *)*known;
    struct perf_process *process = NEW(struct perf_process);
    *process = (struct perf_process){pid, {.version = ++processes->version}, pid ? unknown_name : "swapper"};
    *known = (uintptr_t)process;
    if (processes->is_simpleperf)
        map_stored_jit(processes, process);
    return process;
}

struct perf_thread *perf_processes_thread(struct perf_processes *processes, int32_t pid, int32_t tid)
{
    uint64_t key = (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
    struct perf_thread *thread = (struct perf_thread *)map_get(&processes->threads, key);
    if (UNLIKELY(!thread)) {
        thread = NEW(struct perf_thread);
        *thread = (struct perf_thread){.tid = tid, .process = process_of(processes, pid)};
        thread->name = thread->process->name;
        thread->process->live_count++;
        *map_put(&processes->threads, key) = (uintptr_t)thread;
    }
    if (UNLIKELY(thread->process_name != thread->process->name)) {
        thread->process_name = thread->process->name;
        thread->tag = 0;
    }
    return thread;
}

static void set_name(struct perf_thread *thread, const char *name)
{
    thread->name = name;
    thread->tag = 0;
    if (thread->tid == thread->process->pid)
        thread->process->name = name;
}

// An id is used again by a new thread, or by one that calls exec and takes the place of its process's first.
static void revive(struct perf_thread *thread)
{
    thread->process->live_count += thread->has_ended;
    thread->has_ended = false;
}

static void apply_fork(struct perf_processes *processes, const struct perf_task *task)
{
    if (task->tid == task->parent_tid || (task->pid != task->tid && task->pid != task->parent_pid))
        return;
    const struct perf_thread *parent = perf_processes_thread(processes, task->parent_pid, task->parent_tid);
    struct perf_thread *child = perf_processes_thread(processes, task->pid, task->tid);
    set_name(child, parent->name);
    revive(child);
    if (child->process == parent->process || task->is_exec)
        return;
    // Equal maps may share a version, and so what is cached for it.
    struct address_space *space = &child->process->space;
    processes->mapping_count -= space->capacity;
    address_space_copy(space, &parent->process->space);
    processes->mapping_count += space->capacity;
    if (processes->is_simpleperf)
        map_stored_jit(processes, child->process);
}

static void apply_exit(struct perf_processes *processes, const struct perf_task *task)
{
    struct perf_thread *thread = perf_processes_thread(processes, task->pid, task->tid);
    if (thread->has_ended)
        return;
    thread->has_ended = true;
    if (--thread->process->live_count)
        return;
    struct perf_process **oldest = &processes->ended[processes->ended_count++ % ENDED_PROCESS_LIMIT];
    struct perf_process *spent = *oldest;
    *oldest = thread->process;
    thread->process->ended_at = processes->ended_count;
    if (spent && !spent->live_count && processes->ended_count - spent->ended_at >= ENDED_PROCESS_LIMIT) {
        processes->mapping_count -= spent->space.capacity;
        address_space_fini(&spent->space);
        spent->space.version = ++processes->version;
    }
}

static bool apply_task(struct perf_processes *processes, const struct perf_record *record)
{
    struct perf_task task;
    if (!perf_task_parse(record, &task))
        return false;
    if (record->type == PERF_RECORD_FORK) {
        apply_fork(processes, &task);
    } else if (record->type == PERF_RECORD_EXIT) {
        apply_exit(processes, &task);
    } else {
        uint32_t name = interner_add(&processes->names, task.name);
        struct perf_thread *thread = perf_processes_thread(processes, task.pid, task.tid);
        revive(thread);
        set_name(thread, processes->names.strings.items[name]);
    }
    return true;
}

static bool is_kernel_path(const char *path)
{
    return text_starts_with(path, KERNEL_DSO_PATH) || text_starts_with(path, "[bpf]");
}

static struct dso *dso_of(struct dsos *dsos, const struct perf_mapping *mapping)
{
    if (mapping->is_kernel && is_kernel_path(mapping->path))
        return dsos_get(dsos, KERNEL_DSO_PATH, mapping->build_id.text, DSO_KERNEL);
    return dsos_get(dsos, mapping->path, mapping->build_id.text, mapping->is_kernel ? DSO_MODULE : DSO_ELF);
}

// perf appends a symbol to the kernel's name, and gives that symbol's address as the offset.
static void note_anchor(struct dsos *dsos, const struct perf_mapping *mapping)
{
    if (!text_starts_with(mapping->path, KERNEL_DSO_PATH) || dsos->anchor_address)
        return;
    const char *symbol = mapping->path + strlen(KERNEL_DSO_PATH);
    dsos->anchor = *symbol ? string_pool_add(&dsos->pool, symbol) : NULL;
    dsos->anchor_address = *symbol ? mapping->offset : mapping->start;
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "[anon",  "[heap]",    "[stack"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(path, prefixes[i]))
            return true;
    return false;
}

static struct dso *user_dso_of(struct perf_processes *processes, struct perf_mapping *mapping)
{
    const char *suffix = strrchr(mapping->path, '.');
    if (!processes->is_simpleperf && (mapping->protection & PROT_EXEC) && is_anonymous(mapping->path)) {
        SCOPED(memory) char *path = memory_format("/tmp/perf-%d.map", mapping->pid);
        return dsos_get(processes->dsos, path, "", DSO_JIT);
    }
    if (!processes->is_simpleperf && suffix && strcmp(suffix, ".apk") == 0) {
        const char *symfs = processes->dsos->options.symfs;
        SCOPED(memory) char *archive = memory_format("%s%s", symfs ? symfs : "", mapping->path);
        SCOPED(memory) char *member = apk_member_at(archive, &mapping->offset);
        SCOPED(memory) char *path = member ? memory_format("%s!/%s", mapping->path, member) : NULL;
        if (path)
            return dsos_get(processes->dsos, path, "", DSO_ELF);
    }
    return dso_of(processes->dsos, mapping);
}

static bool apply_mapping(struct perf_processes *processes, const struct perf_record *record)
{
    struct perf_mapping recorded;
    if (!perf_mapping_parse(record, &recorded))
        return false;
    if (processes->is_simpleperf && record->type == PERF_RECORD_MMAP2 && strcmp(recorded.path, "//anon") == 0)
        recorded.path = "[unknown]";
    struct mapping mapping = {.start = recorded.start,
                              .end = recorded.start + MIN(recorded.size, UINT64_MAX - recorded.start),
                              .is_absolute = recorded.protection & PROTECTION_ABSOLUTE};
    mapping.dso = recorded.is_kernel ? dso_of(processes->dsos, &recorded) : user_dso_of(processes, &recorded);
    mapping.offset = recorded.offset;
    if (recorded.is_kernel)
        note_anchor(processes->dsos, &recorded);
    add_mapping(processes, recorded.is_kernel ? &processes->kernel : &process_of(processes, recorded.pid)->space,
                mapping);
    return true;
}

// Code that the kernel made at run time, such as a BPF program.
static bool apply_kernel_code(struct perf_processes *processes, struct cursor in)
{
    uint64_t address = cursor_u64(&in), size = cursor_u32(&in), flags = cursor_u32(&in) >> 16;
    const char *name = cursor_string(&in);
    if (in.failed || (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
        return !in.failed;
    struct dso *dso = dsos_get(processes->dsos, name, "", DSO_OTHER);
    if (!dso->is_stored)
        vector_push(&dso->stored.symbols, (struct symbol){0, UINT32_MAX, dso->path, STT_FUNC, 0});
    dso->is_stored = true;
    add_mapping(processes, &processes->kernel, (struct mapping){address, address + size, .dso = dso});
    return true;
}

static bool apply_kernel_text(struct dsos *dsos, struct cursor in)
{
    struct cursor text = cursor_take(&in, cursor_u32(&in));
    if (cursor_left(&text) && !dsos->kernel_text && !dsos->options.kallsyms)
        dsos->kernel_text = memory_require(strndup((const char *)text.at, cursor_left(&text)));
    return !in.failed;
}

bool perf_processes_apply(struct perf_processes *processes, const struct perf_record *record)
{
    struct perf_mapping mapping;
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return apply_mapping(processes, record);
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return apply_task(processes, record);
    case PERF_RECORD_KSYMBOL:
        return apply_kernel_code(processes, perf_record_body(record));
    case RECORD_KERNEL_SYMBOLS:
        return apply_kernel_text(processes->dsos, perf_record_body(record));
    case RECORD_BUILD_ID:
        return perf_build_id_parse(record, &mapping) && dso_of(processes->dsos, &mapping);
    default:
        return true;
    }
}

size_t perf_processes_size(const struct perf_processes *processes)
{
    enum { TASK_SIZE = 128 };
    const struct dsos *dsos = processes->dsos;
    return (processes->threads.count + processes->processes.count) * TASK_SIZE +
           processes->mapping_count * sizeof(struct mapping) + interner_size(&processes->names) +
           interner_size(&dsos->keys) + dsos->list.count * 2 * sizeof(struct dso);
}

struct error *perf_file_describe_dsos(const struct perf_file *file, struct dsos *dsos)
{
    const char *release = perf_file_text(file, FEATURE_RELEASE);
    dsos->release = *release ? release : NULL;
    dsos->is_local = this_machine_is(NULL, release) ||
                     (this_machine_is(perf_file_text(file, FEATURE_HOST), NULL) && !perf_file_is_simpleperf(file));
    TRY(stored_symbols_read(file, dsos));
    struct cursor entries = file->features[FEATURE_BUILD_IDS];
    for (struct perf_mapping mapping; perf_file_next_build_id(&entries, &mapping);) {
        mapping.is_kernel |= is_kernel_path(mapping.path);
        dso_of(dsos, &mapping);
    }
    return NULL;
}

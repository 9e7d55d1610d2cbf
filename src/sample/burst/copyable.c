#include "sample/burst/copyable.h"

#include "arch/burst.h"
#include "base/running.h"
#include "base/text.h"

#include <sys/mman.h>
#include <sys/rseq.h>

// The store that arms a sequence comes just before it, and must not be parted from it.
enum { SEQUENCE_MARGIN = 64, SEQUENCE_SIZE_LIMIT = 1 << 16, CHUNK_SIZE = 64 << 10 };

void copyable_fini(struct copyable *map)
{
    vector_fini(&map->code);
    vector_fini(&map->data);
    vector_fini(&map->used);
    vector_fini(&map->sequences);
    map->is_current = false;
}

bool copyable_note_mapping(struct copyable *map, struct address_range range, bool is_file)
{
    map->is_current &= !is_file;
    vector_each (region, &map->code)
        map->is_current &= region->end <= range.start || range.end <= region->start;
    vector_each (used, &map->used)
        if (used->start < range.end && range.start < used->end)
            return true;
    return false;
}

static void add_mapping(struct copyable *map, const struct running_mapping *mapping)
{
    struct file_region region = {.start = mapping->start,
                                 .end = mapping->start + mapping->size,
                                 .device = mapping->device,
                                 .inode = mapping->inode};
    bool is_device = text_starts_with(mapping->path, "/dev/") && !text_starts_with(mapping->path, "/dev/shm/");
    // A just-in-time compiler may write to its code through a second mapping of a file that has no name.
    bool is_file = region.inode && !is_device && !text_starts_with(mapping->path, "/memfd:");
    if (mapping->is_shared)
        return;
    if (mapping->protection == (PROT_READ | PROT_EXEC) && (is_file || strcmp(mapping->path, "[vdso]") == 0))
        vector_push(&map->code, region);
    else if (is_file && (mapping->protection & PROT_READ))
        vector_push(&map->data, region);
}

static void refresh(struct copyable *map, pid_t tid)
{
    if (map->is_current)
        return;
    SCOPED(running_maps) struct running_maps maps = running_maps_of(tid);
    map->code.count = map->data.count = 0;
    for (struct running_mapping mapping; running_maps_next(&maps, &mapping);)
        add_mapping(map, &mapping);
    map->is_current = true;
}

// The kernel demands that the word before a sequence's abort handler be one that the thread has registered.
static bool has_signature(pid_t tid, uint64_t handler)
{
    struct __ptrace_rseq_configuration registered = {0};
    uint32_t word = 0;
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof(registered), &registered);
    tracee_read(tid, handler - sizeof(word), &word, sizeof(word));
    return !registered.signature || word == registered.signature || word == RSEQ_SIG;
}

// Nothing lists a program's sequences for certain, but their descriptors are easy to tell among its data.
static void find_sequences(struct copyable *map, pid_t tid, const struct file_region *code,
                           const struct file_region *data)
{
    struct rseq_cs candidates[CHUNK_SIZE / sizeof(struct rseq_cs)];
    uint64_t size = code->end - code->start;
    for (uint64_t at = data->start, got; at < data->end; at += got) {
        if (!(got = tracee_read(tid, at, candidates, MIN(sizeof(candidates), data->end - at))))
            return;
        for (const struct rseq_cs *one = candidates; one < candidates + got / sizeof(*one); one++)
            if (!one->version && one->start_ip - code->start < size && one->abort_ip - code->start < size &&
                one->flags <= UINT8_MAX && one->post_commit_offset - 1 < SEQUENCE_SIZE_LIMIT &&
                has_signature(tid, one->abort_ip))
                vector_push(&map->sequences, (struct address_range){one->start_ip - SEQUENCE_MARGIN,
                                                                    one->start_ip + one->post_commit_offset});
    }
}

static void use(struct copyable *map, pid_t tid, const struct file_region *code)
{
    vector_each (used, &map->used)
        if (used->start <= code->start && code->end <= used->end)
            return;
    vector_push(&map->used, (struct address_range){code->start, code->end});
    vector_each (data, &map->data)
        if (data->inode == code->inode && data->device == code->device)
            find_sequences(map, tid, code, data);
}

uint64_t copyable_extent(struct copyable *map, pid_t tid, uint64_t address)
{
    refresh(map, tid);
    size_t after = vector_count_up_to(&map->code, start, address);
    if (!after || address >= map->code.items[after - 1].end)
        return address;
    use(map, tid, &map->code.items[after - 1]);
    uint64_t end = map->code.items[after - 1].end;
    vector_each (sequence, &map->sequences)
        if (address < sequence->end)
            end = MIN(end, MAX(address, sequence->start));
    return end;
}

uint64_t copyable_find_system_call(struct copyable *map, pid_t tid)
{
    refresh(map, tid);
    uint8_t bytes[CHUNK_SIZE];
    // The vDSO and the loader come last, and both have one.
    for (size_t i = map->code.count; i--;) {
        const struct file_region *code = &map->code.items[i];
        size_t size = tracee_read(tid, code->start, bytes, MIN(sizeof(bytes), code->end - code->start));
        uint64_t found = burst_find_system_call((struct code_view){bytes, code->start, size});
        if (found)
            return found;
    }
    return 0;
}

#include "sample/burst/cache.h"

#include "arch/burst.h"
#include "base/memory.h"

#include <fcntl.h>

// A miss costs as much as copying a few hundred instructions, so what may follow is copied along with it.
enum { BLOCKS_AHEAD = 24, BLOCK_INSTRUCTIONS = 48, WINDOW_SIZE = 4096, LONGEST_INSTRUCTION = 15 };
enum { MISS_ROOM = BLOCKS_AHEAD * (BLOCK_INSTRUCTIONS + 2) * ASSEMBLY_LIMIT, NO_COPY = 1 };

bool cache_init(struct code_cache *cache, pid_t tid, uint64_t address)
{
    SCOPED(memory) char *path = memory_format("/proc/%d/mem", tid);
    cache->memory = open(path, O_RDWR | O_CLOEXEC);
    cache->address = address;
    cache->buckets = NEW_ARRAY(uint64_t, BURST_BUCKETS);
    cache->is_stale = true;
    return cache->memory >= 0;
}

void cache_fini(struct code_cache *cache)
{
    if (cache->buckets)
        descriptor_leave_scope(&cache->memory);
    copyable_fini(&cache->map);
    map_fini(&cache->blocks);
    free(cache->buckets);
    vector_fini(&cache->marks);
    vector_fini(&cache->unwritten);
    vector_fini(&cache->unwritten_buckets);
    vector_fini(&cache->wanted);
    vector_fini(&cache->window);
    *cache = (struct code_cache){0};
}

static uint64_t code_end(const struct code_cache *cache)
{
    return cache->written + cache->unwritten.count;
}

static struct burst_piece *new_piece(const struct code_cache *cache, struct burst_piece *piece)
{
    piece->code.address = code_end(cache);
    piece->code.size = piece->code.field_count = piece->mark_count = piece->target = 0;
    piece->ends_block = piece->is_call = false;
    piece->cache = cache->address;
    return piece;
}

static void add_piece(struct code_cache *cache, const struct burst_piece *piece)
{
    vector_append(&cache->unwritten, piece->code.bytes, piece->code.size);
    vector_append(&cache->marks, piece->marks, piece->mark_count);
}

static bool write_out(struct code_cache *cache, pid_t tid)
{
    size_t size = cache->unwritten.count;
    bool is_written =
        !size || pwrite(cache->memory, cache->unwritten.items, size, (off_t)cache->written) == (ssize_t)size;
    vector_each (bucket, &cache->unwritten_buckets)
        is_written = is_written && tracee_write(tid, cache->address + BURST_TABLE + *bucket * sizeof(uint64_t),
                                                &cache->buckets[*bucket], sizeof(uint64_t));
    cache->written += size;
    cache->unwritten.count = cache->unwritten_buckets.count = 0;
    cache->is_stale |= !is_written;
    return is_written;
}

static bool start_anew(struct code_cache *cache, pid_t tid)
{
    bool had_blocks = cache->blocks.count;
    copyable_fini(&cache->map);
    map_fini(&cache->blocks);
    cache->marks.count = 0;
    cache->is_stale = false;
    cache->written = cache->address + BURST_DATA_SIZE;
    struct burst_piece piece;
    burst_mark_dispatcher(new_piece(cache, &piece));
    add_piece(cache, &piece);
    vector_append(&cache->unwritten, burst_dispatcher().bytes, burst_dispatcher().size);
    if (!write_out(cache, tid))
        return false;
    size_t size = BURST_BUCKETS * sizeof(uint64_t);
    return !had_blocks || tracee_write(tid, cache->address + BURST_TABLE, memset(cache->buckets, 0, size), size);
}

bool cache_begin_burst(struct code_cache *cache, pid_t tid, uint32_t length)
{
    struct burst_state state = {.cursor = cache->address + BURST_LOG, .left = length};
    return (!cache->is_stale || start_anew(cache, tid)) && tracee_write(tid, cache->address, &state, sizeof(state));
}

// The original code from `address` on, up to `end` at most.
static struct code_view read_code(struct code_cache *cache, pid_t tid, uint64_t address, uint64_t end)
{
    byte_vector *window = &cache->window;
    uint64_t offset = address - cache->window_start;
    if (offset >= window->count || window->count - offset < MIN(LONGEST_INSTRUCTION, end - address)) {
        window->count = 0;
        uint8_t *bytes = vector_reserve(window, WINDOW_SIZE);
        window->count = tracee_read(tid, address, bytes, MIN(WINDOW_SIZE, end - address));
        cache->window_start = address;
        offset = 0;
    }
    return (struct code_view){window->items + offset, address, MIN(window->count - offset, end - address)};
}

static void open_block(struct code_cache *cache, uint64_t address)
{
    uint16_t bucket = (uint16_t)address;
    struct burst_block header = {-address, cache->buckets[bucket]};
    cache->buckets[bucket] = code_end(cache);
    vector_push(&cache->unwritten_buckets, bucket);
    vector_append(&cache->unwritten, &header, sizeof(header));
    *map_put(&cache->blocks, address) = code_end(cache);
}

static void copy_block(struct code_cache *cache, pid_t tid, uint64_t address)
{
    uint64_t end = copyable_extent(&cache->map, tid, address);
    struct burst_piece piece;
    if (end == address) // which may change
        return;
    if (!burst_copy_instruction(new_piece(cache, &piece), read_code(cache, tid, address, end), address)) {
        *map_put(&cache->blocks, address) = NO_COPY;
        return;
    }
    open_block(cache, address);
    for (size_t count = 0; count == 0 || !piece.ends_block; count++) {
        if (count == BLOCK_INSTRUCTIONS || address == end ||
            !burst_copy_instruction(new_piece(cache, &piece), read_code(cache, tid, address, end), address))
            burst_continue_at(new_piece(cache, &piece), address);
        else
            address += piece.length;
        add_piece(cache, &piece);
        if (piece.target)
            vector_push(&cache->wanted, piece.target);
        if (piece.is_call || count == BLOCK_INSTRUCTIONS)
            vector_push(&cache->wanted, address);
    }
}

uint64_t cache_entry(struct code_cache *cache, pid_t tid, uint64_t address)
{
    if (!map_get(&cache->blocks, address)) {
        cache->is_stale |= code_end(cache) + MISS_ROOM > cache->address + CACHE_SIZE;
        cache->window.count = cache->wanted.count = 0;
        vector_push(&cache->wanted, address);
        size_t first_count = cache->blocks.count;
        for (size_t next = 0;
             !cache->is_stale && next < cache->wanted.count && cache->blocks.count - first_count < BLOCKS_AHEAD; next++)
            if (!map_get(&cache->blocks, cache->wanted.items[next]))
                copy_block(cache, tid, cache->wanted.items[next]);
        write_out(cache, tid);
    }
    uint64_t copy = map_get(&cache->blocks, address);
    return cache->is_stale || copy == NO_COPY ? 0 : copy;
}

bool cache_recover(const struct code_cache *cache, pid_t tid, thread_registers *registers, uint64_t *left)
{
    struct burst_state state;
    size_t after = vector_count_up_to(&cache->marks, at, registers_ip(registers));
    if (!after || registers_ip(registers) > cache->written ||
        tracee_read(tid, cache->address, &state, sizeof(state)) != sizeof(state))
        return false;
    burst_recover(&cache->marks.items[after - 1], &state, registers);
    *left = state.left;
    return true;
}

size_t cache_read_log(const struct code_cache *cache, pid_t tid, struct burst_record *records, size_t count)
{
    return tracee_read(tid, cache->address + BURST_LOG, records, count * sizeof(*records)) / sizeof(*records);
}

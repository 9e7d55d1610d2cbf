// The copies of one process's code, which lie in that process. `tid` is always one of its threads, and stopped.
#pragma once

#include "arch/burst.h"
#include "base/map.h"
#include "sample/burst/copyable.h"

enum { CACHE_SIZE = 32 << 20 };

// All zeroes is one that has no memory yet.
struct code_cache {
    uint64_t address;
    struct copyable map;
    bool is_stale; // the copies are to be thrown away before the next burst
    // The rest is private.
    int memory;        // the process's, which writes even where the process cannot
    struct map blocks; // from an original address to its copy
    uint64_t *buckets;
    VECTOR(struct burst_mark) marks;
    uint64_t written; // where the code ends that the process has
    byte_vector unwritten;
    VECTOR(uint16_t) unwritten_buckets;
    VECTOR(uint64_t) wanted;
    byte_vector window; // of the original code
    uint64_t window_start;
};

// The process has mapped CACHE_SIZE bytes at `address`: the data to be written to, and the rest to be run.
bool cache_init(struct code_cache *cache, pid_t tid, uint64_t address);
void cache_fini(struct code_cache *cache);

// Empties the log, which may then take `length` records.
bool cache_begin_burst(struct code_cache *cache, pid_t tid, uint32_t length);
// The copy of the code at `address`, which is made if need be. Zero if there can be none.
uint64_t cache_entry(struct code_cache *cache, pid_t tid, uint64_t address);
// Turns registers that point into the cache into those of the original code. Sets `left` to the room in the log.
bool cache_recover(const struct code_cache *cache, pid_t tid, thread_registers *registers, uint64_t *left);
// Returns how many records there were, of at most `count`.
size_t cache_read_log(const struct code_cache *cache, pid_t tid, struct burst_record *records, size_t count);

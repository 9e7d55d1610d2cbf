// Which of a process's code may run from a copy. That is code from files, which cannot change without a new mapping,
// less the restartable sequences, which the kernel protects by their addresses.
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <sys/types.h>

struct address_range {
    uint64_t start, end;
};

struct file_region {
    uint64_t start, end;
    uint64_t device, inode;
};

// All zeroes is one that has not been read.
struct copyable {
    VECTOR(struct file_region) code, data; // by address
    bool is_current;
    VECTOR(struct address_range) used;      // the regions of code that have been asked for
    VECTOR(struct address_range) sequences; // in those
};

// Returns whether code that has been asked for is affected. Forget the map then.
bool copyable_note_mapping(struct copyable *map, struct address_range range, bool is_file);
void copyable_fini(struct copyable *map);

// Where the code that may be copied from `address` on ends; `address` itself if none may be.
uint64_t copyable_extent(struct copyable *map, pid_t tid, uint64_t address);
// The address of a system call instruction, or zero.
uint64_t copyable_find_system_call(struct copyable *map, pid_t tid);

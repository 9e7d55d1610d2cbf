// Opening and reading files whose names may come from anywhere.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

// Opens a regular file to read. Refuses anything else without opening it, since that may block or have an effect.
MUST_CHECK struct error *file_open_regular(const char *path, struct stat *status, int *descriptor);
// Reads exactly `size` bytes. `path` is for the error.
MUST_CHECK struct error *file_read_at(int descriptor, const char *path, uint64_t offset, void *bytes, size_t size);
// All of a regular file of at most `limit` bytes, and a zero. `size` may be NULL. The caller frees `*text`.
MUST_CHECK struct error *file_read_whole(const char *path, size_t limit, char **text, size_t *size);
// All of a small text file, such as one in /proc; empty if it cannot be read. The caller frees it. It may block, so it
// is not for a path that comes from a recording.
char *file_text(const char *path);
// A file in the temporary folder that has no name and is the owner's alone.
MUST_CHECK struct error *file_create_temporary(int *descriptor);
// A new file that is the owner's alone. An earlier one is kept as PATH.old; a device or a pipe is written directly.
MUST_CHECK struct error *file_create_recording(const char *path, int *descriptor);
// Tells readers, until the descriptor is closed, that the file is still being written. A recording starts out so.
void file_mark_in_progress(int descriptor);
bool file_is_in_progress(int descriptor);

// A regular file that is not empty, mapped to read.
struct file_map {
    const uint8_t *bytes;
    size_t size;
};

// The descriptor stays the caller's. `path` is for the error.
MUST_CHECK struct error *file_map_init(struct file_map *map, int descriptor, const char *path);
// Keeps the resident size bounded: gives back all pages but those within `reach` of `offset`. They stay readable.
void file_map_forget(const struct file_map *map, size_t offset, size_t reach);
void file_map_fini(struct file_map *map);

// Raises the limit on open files as far as it may. Programs that are started afterwards inherit that.
void file_allow_many(void);

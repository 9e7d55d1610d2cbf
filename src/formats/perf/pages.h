// Keeps few pages of a mapped file resident while it is read from start to end. Mapping pages and giving them back
// takes as long as scanning them, so that is planned in turn, and done by the workers side by side.
#pragma once

#include "base/file.h"

// Set the first two, and leave the rest zero.
struct page_window {
    const struct file_map *map;
    bool is_shared; // among several workers
    size_t forgotten, mapped;
};

// Offsets in the file.
struct page_work {
    size_t forget_until, map_from, map_until;
};

// Nothing before `needed` will be read again, and nothing has been read beyond `scanned`. `pace` is about how far
// both move from one call to the next.
struct page_work page_window_plan(struct page_window *window, size_t needed, size_t scanned, size_t pace);
// Any thread, at any time.
void page_work_do(const struct file_map *map, struct page_work work);

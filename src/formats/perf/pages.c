#include "formats/perf/pages.h"

enum {
    SHARED_STEP = 4 << 20, // each giving back interrupts the other workers
    LONE_STEP = 512 << 10,
    LEAD = 4 << 20,
    FAULT_SIZE = 64 << 10, // how much the kernel maps at least when a page is touched
};

struct page_work page_window_plan(struct page_window *window, size_t needed, size_t scanned, size_t pace)
{
    struct page_work work = {0};
    if (needed > window->forgotten + (window->is_shared ? SHARED_STEP : LONE_STEP))
        work.forget_until = window->forgotten = needed;
    if (window->is_shared) {
        work.map_from = MAX(window->mapped, scanned);
        work.map_until = window->mapped = MIN(MIN(scanned + LEAD + pace, work.map_from + 2 * pace), window->map->size);
    }
    return work;
}

void page_work_do(const struct file_map *map, struct page_work work)
{
    if (work.forget_until)
        file_map_forget(&(struct file_map){map->bytes, work.forget_until}, work.forget_until, 0);
    for (size_t at = work.map_from; at < work.map_until; at += FAULT_SIZE)
        (void)*(const volatile uint8_t *)(map->bytes + at);
}

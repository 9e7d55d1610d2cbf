// perf-cpuN.dat: the kernel's records of what happened on each processor, where uftrace was allowed to take them.
// Each ends in its task's pid, its tid and its time.
#include "base/file.h"
#include "base/text.h"
#include "formats/uftrace/folder.h"

#include <linux/perf_event.h>

// A task's records are spread over the files, so none of this may depend on their order.
struct history {
    uint64_t name_time;
    uint64_t idle;     // the times at which it came back, less those at which it left
    int64_t imbalance; // the same for their numbers
};

static void apply_record(struct uftrace_folder *folder, struct perf_event_header header, struct cursor in,
                         struct history *histories)
{
    struct cursor body = cursor_take(&in, cursor_left(&in) - 2 * sizeof(uint64_t));
    uint64_t ids = cursor_u64(&in), time = cursor_u64(&in);
    // One thread may name another.
    uint64_t number = map_get(&folder->task_numbers, (header.type == PERF_RECORD_COMM ? cursor_u64(&body) : ids) >> 32);
    if (in.failed || !number)
        return;
    struct task *task = &folder->recording->tasks.items[number - 1];
    struct history *history = &histories[number - 1];
    if (header.type == PERF_RECORD_COMM && time >= history->name_time) {
        history->name_time = time;
        task->name = string_pool_add(&folder->recording->pool, cursor_string(&body));
    } else if (header.type == PERF_RECORD_SWITCH && time > task->start && time < task->end) {
        bool leaves = header.misc & PERF_RECORD_MISC_SWITCH_OUT;
        history->idle += leaves ? -time : time;
        history->imbalance += leaves ? -1 : 1;
    }
}

static struct error *read_processor(struct uftrace_folder *folder, const char *name, struct history *histories)
{
    SCOPED(memory) char *path = memory_format("%s/%s", folder->recording->path, name);
    SCOPED(descriptor) int descriptor = -1;
    struct stat status;
    TRY(file_open_regular(path, &status, &descriptor));
    SCOPED(file_window) struct file_window window = {path, descriptor, (uint64_t)status.st_size};
    struct perf_event_header header;
    for (uint64_t offset = 0;; offset += header.size) {
        struct cursor in;
        TRY(file_window_at(&window, offset, UINT16_MAX, &in));
        if (!cursor_read(&in, &header, sizeof(header)) || header.size < sizeof(header))
            return NULL;
        apply_record(folder, header, cursor_take(&in, header.size - sizeof(header)), histories);
    }
}

struct error *uftrace_read_kernel_records(struct uftrace_folder *folder)
{
    SCOPED(memory) struct history *histories = NEW_ARRAY(struct history, folder->tasks.count);
    vector_each (name, &folder->file_names)
        if (text_starts_with(*name, "perf-cpu"))
            TRY(read_processor(folder, *name, histories));
    for (size_t i = 0; i < folder->tasks.count; i++) {
        struct task *task = &folder->recording->tasks.items[i];
        task->idle = !histories[i].imbalance && histories[i].idle <= task->end - task->start ? histories[i].idle : 0;
    }
    return NULL;
}

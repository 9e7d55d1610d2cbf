#include "formats/uftrace/records.h"

#include "base/file.h"

static void close_file(struct uftrace_file *file)
{
    if (file->path)
        descriptor_leave_scope(&file->window.descriptor);
    file->window.descriptor = -1;
}

void uftrace_file_choose(struct uftrace_file *file, const struct uftrace_folder *folder, uint32_t task, uint64_t end)
{
    file->window.end = end;
    if (file->path && file->task == task)
        return;
    close_file(file);
    free(file->path);
    file->window.path = file->path =
        memory_format("%s/%d.dat", folder->recording->path, folder->recording->tasks.items[task].tid);
    file->window.offset = file->window.bytes.count = 0;
    file->task = task;
}

struct error *uftrace_file_at(struct uftrace_file *file, uint64_t offset, struct cursor *out)
{
    // Only a few large files stay open between reads, or a replay of thousands of threads would run out of descriptors.
    enum { SMALL_FILE = 4 << 20, OPEN_LIMIT = 256 };
    struct file_window *window = &file->window;
    bool is_held = offset >= window->offset &&
                   MIN(offset + UFTRACE_RECORD_LIMIT, window->end) <= window->offset + window->bytes.count;
    if (window->descriptor < 0 && !is_held)
        TRY(file_open_regular(file->path, &(struct stat){0}, &window->descriptor));
    struct error *error = file_window_at(window, offset, UFTRACE_RECORD_LIMIT, out);
    if (window->end < SMALL_FILE || file->task >= OPEN_LIMIT)
        close_file(file);
    return error;
}

void uftrace_file_fini(struct uftrace_file *file)
{
    close_file(file);
    file_window_fini(&file->window);
    free(file->path);
}

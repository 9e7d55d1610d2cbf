#include "base/file_window.h"

#include "base/file.h"

// Large enough to make the system call cheap, and small enough to stay in the processor's cache.
enum { READ_SIZE = 128 << 10 };

struct error *file_window_at(struct file_window *window, uint64_t offset, size_t least, struct cursor *out)
{
    uint64_t left = window->end - MIN(offset, window->end);
    if (!window->bytes.items || offset < window->offset ||
        offset + MIN(least, left) > window->offset + window->bytes.count) {
        size_t size = MIN(MAX(least, READ_SIZE), left);
        window->offset = offset;
        window->bytes.count = 0;
        TRY(file_read_at(window->descriptor, window->path, offset, vector_reserve(&window->bytes, size), size));
        window->bytes.count = size;
    }
    size_t skipped = offset - window->offset;
    *out = cursor_over(window->bytes.items + skipped, MIN(window->bytes.count - skipped, left));
    return NULL;
}

void file_window_fini(struct file_window *window)
{
    vector_fini(&window->bytes);
}

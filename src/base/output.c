#include "base/output.h"

#include <stdarg.h>
#include <stdio.h>

bool write_whole(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(written, 0);
    }
    return true;
}

static void write_out(struct output *out, const void *bytes, size_t size)
{
    if (out->begin && size)
        MOVE(out->begin)(out);
    if (!out->failure && !write_whole(out->descriptor, bytes, size))
        out->failure = errno;
}

void output_drain(struct output *out)
{
    write_out(out, out->buffer, out->used);
    out->used = 0;
}

struct error *output_flush(struct output *out)
{
    output_drain(out);
    return out->failure ? error_new("cannot write to %s: %s", out->name, strerror(out->failure)) : NULL;
}

void output_bytes(struct output *out, const void *bytes, size_t size)
{
    if (size > OUTPUT_CAPACITY) {
        output_drain(out);
        write_out(out, bytes, size);
    } else if (size) {
        output_commit(out, mempcpy(output_reserve(out, size), bytes, size));
    }
}

void output_text(struct output *out, const char *text)
{
    output_bytes(out, text, strlen(text));
}

void output_repeat(struct output *out, char character, size_t count)
{
    for (size_t part; count; count -= part) {
        part = MIN(count, OUTPUT_CAPACITY);
        output_commit(out, (char *)memset(output_reserve(out, part), character, part) + part);
    }
}

void output_format(struct output *out, const char *format, ...)
{
    size_t room = OUTPUT_CAPACITY - out->used;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out->buffer + out->used, room, format, arguments);
    va_end(arguments);
    if ((size_t)length < room) {
        out->used += (size_t)length;
        return;
    }
    char *text = NULL;
    va_start(arguments, format);
    length = vasprintf(&text, format, arguments);
    va_end(arguments);
    output_text(out, memory_require(length < 0 ? NULL : text));
    free(text);
}

#include "formats/formats.h"

#include "base/file.h"
#include "base/output.h"

#include <fcntl.h>

static const struct format *const formats[] = {
    &calltrie_format,
    &perf_format,
    &xray_format,
    &uftrace_format,
    // These have no mark of their kind, so they come last.
    &perf_script_format,
    &folded_format,
    &pprof_format,
};

static struct error *spool(const char *path, int from, int *copy)
{
    TRY(file_create_temporary(copy));
    char buffer[64 << 10];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(from, buffer, sizeof(buffer))));)
        if (size < 0 || !write_whole(*copy, buffer, (size_t)size))
            return error_system("%s: cannot copy it to a temporary file", path);
    return NULL;
}

enum { HEAD_SIZE = 4096 };

// Sets the input's head, which it keeps in `head`.
static struct error *find_format(struct input *input, uint8_t head[HEAD_SIZE], const struct format **out)
{
    size_t size = S_ISREG(input->status.st_mode) ? MIN(HEAD_SIZE, (size_t)input->status.st_size) : 0;
    TRY(file_read_at(input->descriptor, input->path, 0, head, size));
    input->head = cursor_over(head, size);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if ((*out = formats[i])->recognises(input))
            return NULL;
    return error_new("%s: not a recording in any format that calltrie reads", input->path);
}

struct error *formats_open_descriptor(const char *path, int descriptor, const struct input_options *options,
                                      struct recording **out)
{
    struct input input = {.path = path, .descriptor = descriptor, .options = options};
    SCOPED(descriptor) int copy = -1;
    if (fstat(descriptor, &input.status) == 0 && (S_ISFIFO(input.status.st_mode) || S_ISSOCK(input.status.st_mode))) {
        TRY(spool(path, descriptor, &copy));
        input.descriptor = copy;
    }
    if (fstat(input.descriptor, &input.status) != 0)
        return error_system("%s", path);
    if (S_ISREG(input.status.st_mode) && !input.status.st_size)
        return error_new("%s: the file is empty%s", path,
                         file_is_in_progress(descriptor) ? " so far: its recording has only just begun" : "");
    uint8_t head[HEAD_SIZE];
    const struct format *format = NULL;
    TRY(find_format(&input, head, &format));
    if (options->joined) {
        *out = options->joined;
        return format->has_samples ? format->open(&input, options->joined)
                                   : error_new("%s is a trace, which does not merge with samples", path);
    }
    SCOPED(recording) struct recording *recording = recording_create(path);
    recording->catalog.demangling = options->demangling;
    recording->jobs = options->jobs;
    TRY(format->open(&input, recording));
    *out = MOVE(recording);
    return NULL;
}

bool formats_recognise(const char *path)
{
    struct input input = {.path = path, .options = &(struct input_options){0}};
    if (stat(path, &input.status) != 0)
        return strcmp(path, "-") == 0;
    if (!S_ISREG(input.status.st_mode) && !S_ISDIR(input.status.st_mode))
        return true;
    SCOPED(descriptor) int descriptor = input.descriptor = open(path, O_RDONLY | O_CLOEXEC);
    uint8_t head[HEAD_SIZE];
    SCOPED(error) struct error *error = find_format(&input, head, &(const struct format *){NULL});
    return !error;
}

struct error *formats_open(const char *path, const struct input_options *options, struct recording **out)
{
    if (strcmp(path, "-") == 0)
        return formats_open_descriptor("standard input", STDIN_FILENO, options, out);
    SCOPED(descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return descriptor < 0 ? error_system("%s", path) : formats_open_descriptor(path, descriptor, options, out);
}

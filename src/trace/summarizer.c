#include "trace/summarizer.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/replacement.h"
#include "formats/calltrie/writer.h"
#include "trace/clock.h"

#include <fcntl.h>

// The wait for the next writing is a tenth of the run so far, within these bounds, and far longer than the writing.
enum { WAIT_PER_WRITING = 30 };
static const uint64_t least_wait = SECOND, most_wait = 10UL * SECOND;

static void write_calls(void *writer, struct call_batch batch)
{
    trace_writer_add_calls(writer, batch);
}

// A copy that shares all but its tasks and warnings.
static struct recording describe(const struct summarizer *self)
{
    const struct recording *whole = self->recording;
    struct recording view = {
        .path = whole->path, .catalog = whole->catalog, .facts = whole->facts, .unit = whole->unit, .is_summary = true};
    vector_append(&view.warnings, whole->warnings.items, whole->warnings.count);
    if (summary_has_overflowed(self->summary))
        vector_push(&view.warnings, "there were over a million call paths: calls on later ones are counted "
                                    "under " FURTHER_PATHS ", and their time stays with a caller; -D limits the paths");
    vector_append(&view.tasks, whole->tasks.items, MIN(whole->tasks.count, SUMMARY_TREE_LIMIT));
    if (whole->tasks.count > SUMMARY_TREE_LIMIT)
        vector_last(&view.tasks)->name = "(later tasks)";
    return view;
}

static struct error *write_summary(struct summarizer *self, int descriptor, uint64_t now, bool is_last)
{
    struct recording view = describe(self);
    struct trace_writer *writer = trace_writer_create(descriptor, &view);
    summary_give(self->summary, view.tasks.items, now, write_calls, writer);
    trace_writer_flush(writer);
    struct error *error = is_last || trace_writer_has_failed(writer) ? trace_writer_finish(writer) : NULL;
    trace_writer_destroy(writer);
    vector_fini(&view.tasks);
    vector_fini(&view.warnings);
    return error;
}

static struct error *replace_file(struct summarizer *self, uint64_t now, bool is_last)
{
    SCOPED(replacement) struct replacement *file = NULL;
    TRY(replacement_create(self->recording->path, S_IRUSR | S_IWUSR, &file));
    TRY(write_summary(self, file->descriptor, now, is_last));
    file_mark_in_progress(file->descriptor);
    SCOPED(descriptor) int copy = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    TRY(replacement_commit(file));
    descriptor_leave_scope(&self->replaced);
    self->replaced = fcntl(self->descriptor, F_DUPFD_CLOEXEC, 0);
    dup3(copy, self->descriptor, O_CLOEXEC); // which keeps the mark
    return NULL;
}

static void take_calls(struct watcher *watcher, struct recording *recording, struct call_batch batch)
{
    struct summarizer *self = (struct summarizer *)watcher;
    self->recording = recording;
    self->summary = self->summary ? self->summary : summary_create(&recording->catalog);
    summary_add(self->summary, batch);
}

static void catch_up(struct watcher *watcher, struct recording *recording, uint64_t time)
{
    struct summarizer *self = (struct summarizer *)watcher;
    take_calls(watcher, recording, (struct call_batch){0});
    if (!self->is_regular || time < self->due)
        return;
    uint64_t before = monotonic_now();
    // The earlier file stays if this fails, and the last writing reports what is still wrong.
    error_destroy(replace_file(self, recording->unit == UNIT_NANOSECONDS ? time : 0, false));
    uint64_t after = monotonic_now(), wait = MIN(MAX((after - self->start) / 10, least_wait), most_wait);
    self->due = after + MAX(wait, (after - before) * WAIT_PER_WRITING);
}

void summarizer_init(struct summarizer *summarizer)
{
    *summarizer = (struct summarizer){.watcher = {take_calls, catch_up}, .replaced = -1};
}

void summarizer_fini(struct summarizer *summarizer)
{
    summary_destroy(summarizer->summary);
    descriptor_leave_scope(&summarizer->replaced);
}

struct error *summarizer_run(struct summarizer *summarizer, struct recorder *recorder, int descriptor, int *status)
{
    struct stat file;
    summarizer->descriptor = descriptor;
    summarizer->is_regular = fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode);
    summarizer->start = monotonic_now();
    TRY(recorder_run_unwritten(recorder, status));
    return summarizer->is_regular ? replace_file(summarizer, 0, true) : write_summary(summarizer, descriptor, 0, true);
}

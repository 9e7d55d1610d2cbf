// The JSON of Chrome's trace events.
#include "base/json.h"
#include "views/export/timeline.h"
#include "views/words.h"

#include <stdio.h>

// Lines are put together from blocks of a fixed size, so what they are copied from and to has a block to spare.
enum { BLOCK = 32, QUICK_LIMIT = 1024, LINE_ROOM = QUICK_LIMIT + 8 * BLOCK };

struct piece {
    char *text;
    size_t length;
};

struct chrome {
    const struct export_job *job;
    uint64_t origin;
    struct piece *names; // by function
    bool *is_named;      // by task
    struct map leaders, named_processes;
    uint32_t task;
    // What a line has before its fraction of a microsecond. All of it but the phase seldom changes.
    char head[3 * BLOCK];
    size_t ids_length, head_length;
    uint64_t head_time; // of the head's microsecond, in nanoseconds
    byte_vector values;
};

static const char line_start[] = ",\n{\"ph\":\"";

static void name_thing(struct chrome *self, const char *what, const struct task *task, const struct task *named)
{
    struct output *out = self->job->out;
    output_format(out,
                  ",\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"%s_name\",\"args\":{\"name\":", timeline_pid(task),
                  (uint32_t)task->tid, what);
    output_json(out, task_name(self->job->query->recording, named));
    output_text(out, "}}");
}

static void set_microsecond(struct chrome *self, uint64_t time)
{
    char *end = stpcpy(put_number(self->head + self->ids_length, time / 1000, 0), ".");
    self->head_length = (size_t)(end - self->head);
    self->head_time = time - time % 1000;
}

static void change_task(struct chrome *self, uint32_t index)
{
    const struct recording *recording = self->job->query->recording;
    const struct task *task = &recording->tasks.items[index];
    if (!(*map_put(&self->named_processes, timeline_pid(task)))++)
        name_thing(self, "process", task, timeline_leader(recording, &self->leaders, task));
    if (!self->is_named[index])
        name_thing(self, "thread", task, task);
    self->is_named[index] = true;
    self->task = index;
    self->ids_length =
        (size_t)snprintf(self->head, sizeof(self->head), "%sB\",\"pid\":%u,\"tid\":%u,\"ts\":", line_start,
                         timeline_pid(task), (uint32_t)task->tid);
    set_microsecond(self, 0);
}

static void make_name(struct chrome *self, function_id function)
{
    SCOPED(memory) char *quoted = json_quote(catalog_name(&self->job->query->recording->catalog, function), false);
    char *text = memory_format(",\"name\":%s}%*s", quoted, 2 * BLOCK, "");
    self->names[function] = (struct piece){text, strlen(text) - 2UL * BLOCK};
}

static void end_line_slowly(struct chrome *self, const struct call_event *event, const uint8_t *notes,
                            function_id function)
{
    struct output *out = self->job->out;
    const char *values = timeline_values(self->job->query, event, notes, function, &self->values);
    output_bytes(out, self->names[function].text, self->names[function].length - (values != NULL));
    if (!values)
        return;
    output_text(out, call_is_entry(event->code) ? ",\"args\":{\"arguments\":" : ",\"args\":{\"retval\":");
    output_json(out, values);
    output_text(out, "}}");
}

static void write_events(void *context, struct call_batch batch, const function_id *functions)
{
    struct chrome *self = context;
    struct output *out = self->job->out;
    if (batch.task != self->task)
        change_task(self, batch.task);
    for (size_t i = 0; i < batch.count; i++) {
        const struct call_event *event = &batch.events[i];
        const struct piece *name = &self->names[functions[i]];
        uint64_t time = event->time - self->origin;
        if (UNLIKELY(!name->text))
            make_name(self, functions[i]);
        if (time - self->head_time >= 1000)
            set_microsecond(self, time);
        char *at = memcpy(output_reserve(out, LINE_ROOM), self->head, sizeof(self->head));
        at[strlen(line_start)] = "EB"[call_is_entry(event->code)];
        at = (char *)memcpy(at + self->head_length, three_decimals[time - self->head_time], 4) + 3;
        if (UNLIKELY(event->note || name->length > QUICK_LIMIT)) {
            output_commit(out, at);
            end_line_slowly(self, event, batch.notes, functions[i]);
            continue;
        }
        size_t done = 0;
        do
            memcpy(at + done, name->text + done, 2UL * BLOCK);
        while ((done += 2UL * BLOCK) < name->length);
        output_commit(out, at + name->length);
    }
}

struct error *export_chrome(const struct export_job *job)
{
    // chrome://tracing gives up at 256 MB.
    static const struct timeline_format format = {"a viewer of JSON", 1500000, ", and --format=perfetto holds more",
                                                  .write = write_events};
    struct recording *recording = job->query->recording;
    TRY(timeline_check(job->query));
    size_t function_count = recording->catalog.functions.count;
    SCOPED(memory) struct piece *names = NEW_ARRAY(struct piece, function_count);
    SCOPED(memory) bool *is_named = NEW_ARRAY(bool, recording->tasks.count);
    struct chrome self = {job, timeline_origin(job->query, &format), names, is_named, .task = UINT32_MAX};
    // An event of its own comes first, so that each of the others can start with a comma.
    output_text(job->out,
                "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_sort_index\","
                "\"args\":{\"sort_index\":0},\"tid\":0,\"pid\":");
    output_format(job->out, "%u}", recording->tasks.count ? timeline_pid(recording->tasks.items) : 1);
    struct error *error = timeline_write(job, &format, &self);
    output_text(job->out, error ? "\n" : "\n]}\n");
    for (size_t i = 0; i < function_count; i++)
        free(names[i].text);
    map_fini(&self.leaders);
    map_fini(&self.named_processes);
    vector_fini(&self.values);
    return error;
}

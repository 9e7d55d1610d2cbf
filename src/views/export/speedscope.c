// speedscope's own format: an evented profile for each task.
#include "base/json.h"
#include "base/text.h"
#include "views/export/timeline.h"
#include "views/words.h"

#include <inttypes.h>

struct speedscope {
    const struct export_job *job;
    uint64_t origin, time;
    uint32_t task;
    uint32_t *frame_of; // by function, plus one
    VECTOR(function_id) frames;
};

static void end_profile(const struct speedscope *self)
{
    if (self->task != UINT32_MAX)
        output_format(self->job->out, "],\"endValue\":%" PRIu64 "}", self->time);
}

static void begin_profile(struct speedscope *self, struct call_batch batch)
{
    struct recording *recording = self->job->query->recording;
    const struct task *task = &recording->tasks.items[batch.task];
    struct output *out = self->job->out;
    end_profile(self);
    output_text(out,
                self->task == UINT32_MAX ? "\n{\"type\":\"evented\",\"name\":" : ",\n{\"type\":\"evented\",\"name\":");
    output_json(out, task_label(recording, task));
    output_format(out, ",\"unit\":\"%s\",\"startValue\":%" PRIu64 ",\"events\":[",
                  self->job->query->unit == UNIT_NANOSECONDS ? "nanoseconds" : "none",
                  batch.events->time - self->origin);
    self->task = batch.task;
}

static void write_events(void *context, struct call_batch batch, const function_id *functions)
{
    struct speedscope *self = context;
    bool is_first = batch.task != self->task;
    if (is_first)
        begin_profile(self, batch);
    for (size_t i = 0; i < batch.count; i++, is_first = false) {
        uint32_t *frame = &self->frame_of[functions[i]];
        if (!*frame) {
            vector_push(&self->frames, functions[i]);
            *frame = (uint32_t)self->frames.count;
        }
        self->time = batch.events[i].time - self->origin;
        char *at = stpcpy(output_reserve(self->job->out, 4UL * AMOUNT_ROOM), ",") - is_first;
        at = stpcpy(at, "\n{\"type\":\"");
        *at++ = "CO"[call_is_entry(batch.events[i].code)];
        at = put_number(stpcpy(at, "\",\"frame\":"), *frame - 1, 0);
        output_commit(self->job->out, stpcpy(put_number(stpcpy(at, ",\"at\":"), self->time, 0), "}"));
    }
}

static void write_frames(const struct speedscope *self)
{
    struct catalog *catalog = &self->job->query->recording->catalog;
    struct output *out = self->job->out;
    output_text(out, "],\n\"shared\":{\"frames\":[");
    vector_each (id, &self->frames) {
        const struct function *function = catalog_function(catalog, *id);
        output_text(out, id == self->frames.items ? "\n{\"name\":" : ",\n{\"name\":");
        output_json(out, catalog_name(catalog, *id));
        if (*function->file) {
            SCOPED(memory) char *file = text_printable(function->file);
            output_format(out, ",\"line\":%u,\"file\":", function->line);
            output_json(out, file);
        }
        output_text(out, "}");
    }
    output_text(out, "]}}\n");
}

struct error *export_speedscope(const struct export_job *job)
{
    // A browser's longest string is 512 MB.
    static const struct timeline_format format = {"speedscope", 4000000, ", and it also reads --format=folded", true,
                                                  write_events};
    struct recording *recording = job->query->recording;
    SCOPED(memory) uint32_t *frame_of = NEW_ARRAY(uint32_t, recording->catalog.functions.count);
    struct speedscope self = {job, timeline_origin(job->query, &format), .task = UINT32_MAX, .frame_of = frame_of};
    output_text(job->out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                          "\"exporter\":\"calltrie@" CALLTRIE_VERSION "\",\"name\":");
    output_json(job->out, recording_title(recording));
    output_text(job->out, ",\"profiles\":[");
    struct error *error = timeline_write(job, &format, &self);
    if (!error) {
        end_profile(&self);
        write_frames(&self);
    }
    vector_fini(&self.frames);
    return error;
}

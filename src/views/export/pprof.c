#include "formats/pprof/writer.h"
#include "model/call_samples.h"
#include "model/sample_calls.h"
#include "model/shown_samples.h"
#include "views/export/export.h"

static void add_sample(void *writer, const struct sample *sample, const place_id *frames, uint32_t depth)
{
    pprof_writer_add(writer, sample, frames, depth);
}

static void add_batch(void *writer, struct sample_batch batch)
{
    for (const struct sample *sample = batch.samples; sample < batch.samples + batch.count; sample++)
        pprof_writer_add(writer, sample, batch.frames + sample->first_frame, sample->depth);
}

static struct error *export_samples(const struct export_job *job)
{
    struct samples *samples = job->query->recording->samples;
    samples->wants_addresses = true;
    SCOPED(pprof_writer) struct pprof_writer *writer = pprof_writer_create(samples);
    TRY(shown_samples_visit(job->query, add_sample, writer));
    pprof_writer_finish(writer, samples_folded_event(samples), job->query->recording, job->out);
    return NULL;
}

static struct error *export_calls(const struct export_job *job)
{
    SCOPED(recording) struct recording *paths = recording_create(job->query->recording->path);
    samples_from_calls(job->query, paths);
    SCOPED(pprof_writer) struct pprof_writer *writer = pprof_writer_create(paths->samples);
    SCOPED(sample_stream) struct sample_stream stream = {SAMPLE_CHAIN, add_batch, writer};
    TRY(samples_read(paths->samples, &stream));
    pprof_writer_finish(writer, 0, job->query->recording, job->out);
    return NULL;
}

struct error *export_pprof(const struct export_job *job)
{
    return job->query->recording->samples ? export_samples(job) : export_calls(job);
}

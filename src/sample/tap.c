#include "sample/tap.h"

static void leave_to_tap(struct sample_reader *reader)
{
    (void)reader;
}

void sample_tap_add(struct sample_tap *tap, struct perf_processes *processes, struct dsos *dsos,
                    const struct perf_event_attr *attr, const struct perf_sample *sample)
{
    if (!tap->recording) {
        tap->recording = recording_create("the samples");
        tap->recording->catalog.demangling = tap->demangling;
        tap->no_reader.destroy = leave_to_tap;
        tap->chains.places = places_create(samples_add_reader(tap->recording, &tap->no_reader), dsos, false);
        tap->chains.kernel = &processes->kernel;
    }
    if (places_overflow(tap->chains.places))
        return;
    struct sample own = {sample->time, sample->period, 1, .first_frame = (uint32_t)tap->stream.frames.count};
    const struct address_space *space = &perf_processes_thread(processes, sample->pid, sample->tid)->process->space;
    own.is_broken = !chain_read(&tap->chains, space, attr, sample, &tap->stream.frames);
    sample_stream_add(&tap->stream, own);
}

void sample_tap_end_round(struct sample_tap *tap)
{
    sample_stream_flush(&tap->stream);
    tap->catch_up(tap->stream.context);
}

void sample_tap_fini(struct sample_tap *tap)
{
    places_destroy(tap->chains.places);
    chain_reader_fini(&tap->chains);
    sample_stream_fini(&tap->stream);
    recording_destroy(tap->recording);
}

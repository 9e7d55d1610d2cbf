// The sample stream: what every reader of samples produces. See sample_calls.h for the same data as calls.
#pragma once

#include "model/recording.h"

typedef uint32_t place_id;
typedef VECTOR(place_id) place_vector;

// An instruction, as part of one function. With inlined frames, an instruction has a place for each.
struct place {
    uint64_t address; // in its module's file
    const char *file; // of its source; NULL if unknown or not asked for
    uint32_t line;
    function_id function; // an address with no symbol has one to itself
    uint32_t module;
    bool is_named;
};

struct sample_event {
    const char *name; // not yet safe to print
    uint32_t type;
    uint64_t config;
    bool has_numbers;  // the type and the config are known
    enum unit unit;    // of its weights
    bool is_off_cpu;   // a weight is the time to the thread's next sample
    bool is_trace;     // a sample is a path of a trace, and its count that of the calls
    bool lacks_counts; // it is not known how many samples a weight stands for
    bool has_branches;
    enum { EVENT_SAMPLED, EVENT_COUNTED, EVENT_AUXILIARY } role; // one that is counted rides on another's samples
};

// A thread while it had one name. The names are not yet safe to print.
struct sample_thread {
    int32_t pid, tid;
    const char *name, *process_name;
};

struct sample {
    uint64_t time, weight;
    uint64_t count; // of the samples that it stands for
    uint32_t event, thread, cpu;
    uint32_t first_frame, depth; // its places, innermost first; at least one
    bool is_broken;              // a caller lay in no map, so that the chain ends early
};

struct sample_batch {
    const struct sample *samples;
    size_t count;
    const place_id *frames;
};

enum sample_detail {
    SAMPLE_TASK,    // even the place may be left unknown
    SAMPLE_PLACE,   // callers may be left out
    SAMPLE_CALLERS, // a caller that occurs again may be left out
    SAMPLE_CHAIN,
    SAMPLE_BRANCHES, // each branch is a sample of two places: its target and its source
};

static inline bool sample_detail_has_callers(enum sample_detail detail)
{
    return detail == SAMPLE_CALLERS || detail == SAMPLE_CHAIN;
}

// Collects samples, and hands them on in batches. Samples come in order of time, as far as they have any.
struct sample_stream {
    enum sample_detail detail;
    void (*consume)(void *context, struct sample_batch batch);
    void *context;
    VECTOR(struct sample) samples;
    place_vector frames; // a reader appends a sample's places, then calls sample_stream_add()
};

void sample_stream_flush(struct sample_stream *stream);
void sample_stream_fini(struct sample_stream *stream);
SCOPE_FINISHES(sample_stream)

static inline void sample_stream_flush_if_full(struct sample_stream *stream)
{
    enum { BATCH_FRAMES = 2048, BATCH_SAMPLES = 256 };
    if (stream->frames.count >= BATCH_FRAMES || stream->samples.count >= BATCH_SAMPLES)
        sample_stream_flush(stream);
}

// The sample's places are those from `first_frame` on.
static inline void sample_stream_add(struct sample_stream *stream, struct sample sample)
{
    sample.depth = (uint32_t)stream->frames.count - sample.first_frame;
    vector_push(&stream->samples, sample);
    sample_stream_flush_if_full(stream);
}

// What a format adds to a recording of samples. It stands first in the format's own state.
struct sample_reader {
    struct error *(*read)(struct sample_reader *reader, struct sample_stream *stream);
    void (*destroy)(struct sample_reader *reader);
};

// The events, threads and places, and the recording's catalog, grow while samples are read.
struct samples {
    struct recording *recording;
    VECTOR(struct sample_reader *) readers; // one for each input
    VECTOR(struct sample_event) events;
    VECTOR(struct sample_thread) threads;
    VECTOR(struct place) places;
    const char *command_line, *architecture; // NULL if unknown
    const char *chosen_event;                // by --event; NULL for none
    bool has_threads, has_times;
    bool wants_lines;     // set it before the first reading
    bool wants_addresses; // or else one place may stand for all of a function
    size_t input_size;    // of all inputs, for base/growth.h; zero if there are none
    struct sample_paths *paths;
    // The rest is private.
    struct interner thread_keys, module_paths, event_keys;
    VECTOR(uint32_t) modules; // by the ids of their paths
};

// Makes the recording one of samples, if it is not yet, and gives it the reader.
struct samples *samples_add_reader(struct recording *recording, struct sample_reader *reader);
void samples_destroy(struct samples *samples);
// One pass over all inputs. It flushes the stream.
MUST_CHECK struct error *samples_read(struct samples *samples, struct sample_stream *stream);

// These find or add, and copy the strings. An input's events that look alike stay apart by `ordinal`.
uint32_t samples_event(struct samples *samples, struct sample_event event, uint32_t ordinal);
uint32_t samples_thread(struct samples *samples, struct sample_thread thread);
uint32_t samples_module(struct samples *samples, const char *path, const char *build_id);

// The function of an address that has no symbol in the file of that path.
function_id samples_add_unnamed(struct samples *samples, uint32_t module, const char *path, uint64_t address);

static inline place_id samples_add_place(struct samples *samples, struct place place)
{
    vector_push(&samples->places, place);
    return (place_id)samples->places.count - 1;
}

// About how many bytes its tables take, with what a view keeps for each of their entries.
size_t samples_size(const struct samples *samples);

// Says which input it is about if there are several. Frees `text`.
void samples_warn(struct samples *samples, const char *path, char *text);
// Whether --event lets the event through.
bool samples_has_chosen(const struct samples *samples, uint32_t event);
// An error if --event names none of the events. Ask after a reading.
MUST_CHECK struct error *samples_check_choice(const struct samples *samples);

#include "model/shown_samples.h"

#include "model/sample_calls.h"
#include "model/sample_filter.h"

struct showing {
    struct samples *samples;
    struct sample_filter *filter;
    const struct call_tree *tree; // by task, with the paths that -t leaves; NULL without it
    uint32_t event;
    shown_sample_visitor *visit;
    void *context;
    size_t function_count; // after the first pass; the views have room for no more
};

static bool has_changed(const struct showing *self)
{
    return self->samples->recording->catalog.functions.count != self->function_count;
}

// How many of the outer frames make a path of the tree.
static uint32_t depth_in_tree(const struct showing *self, const struct sample *sample, const place_id *frames,
                              uint32_t depth)
{
    node_id node = trie_find(&self->tree->trie, TRIE_ROOT, samples_folded_task(self->samples, sample));
    uint32_t kept = 0;
    while (node && kept < depth &&
           (node = trie_find(&self->tree->trie, node, self->samples->places.items[frames[depth - 1 - kept]].function)))
        kept++;
    return kept;
}

static void show_batch(void *context, struct sample_batch batch)
{
    const struct showing *self = context;
    if (has_changed(self))
        return;
    for (const struct sample *sample = batch.samples; sample < batch.samples + batch.count; sample++) {
        const place_id *frames = batch.frames + sample->first_frame;
        uint32_t depth = sample_filter_apply(self->filter, sample, &frames);
        uint32_t kept = self->tree ? depth_in_tree(self, sample, frames, depth) : depth;
        if (!kept || sample->event != self->event)
            continue;
        self->visit(self->context, sample, frames + depth - kept, kept);
    }
}

struct error *shown_samples_visit(struct query *query, shown_sample_visitor *visit, void *context)
{
    struct samples *samples = query->recording->samples;
    SCOPED(sample_filter) struct sample_filter filter = {0};
    SCOPED(call_tree) struct call_tree tree = {0};
    TRY(sample_filter_init(&filter, samples, query->rules));
    // This pass also tells the query whether it found anything.
    TRY(call_tree_init(&tree, query, &(struct call_tree_options){.by_task = true}));
    struct showing self = {samples, &filter, query->rules->time ? &tree : NULL,        samples_folded_event(samples),
                           visit,   context, query->recording->catalog.functions.count};
    SCOPED(sample_stream) struct sample_stream stream = {SAMPLE_CHAIN, show_batch, &self};
    TRY(samples_read(samples, &stream));
    return has_changed(&self) ? error_new("%s: it has changed while it was read", query->recording->path) : NULL;
}

// ---- As calls ----

// How long a sample of an event that is no time may be taken to last.
enum { LONGEST_TURN = 10000000 };

struct lane {
    VECTOR(function_id) stack;
    uint64_t time;     // of the last sample
    uint64_t length;   // that it is taken to have, if the next is far off
    uint64_t patience; // how soon the next must come to go on from it
};

struct timeline {
    const struct samples *samples;
    bool weighs_time;
    struct lane *lanes;
    struct call_buffer buffer;
    call_consumer *consume;
    void *context;
};

static void leave_to(struct timeline *self, struct lane *lane, size_t depth, uint64_t time)
{
    for (; lane->stack.count > depth; lane->stack.count--)
        vector_push(&self->buffer.events, (struct call_event){time, CALL_EXIT, 0});
}

static void hand_on(struct timeline *self, uint32_t task)
{
    if (self->buffer.events.count)
        self->consume(self->context, call_buffer_batch(&self->buffer, task));
    call_buffer_clear(&self->buffer);
}

static void add_sample(void *context, const struct sample *sample, const place_id *frames, uint32_t depth)
{
    struct timeline *self = context;
    uint32_t task = samples_folded_task(self->samples, sample);
    struct lane *lane = &self->lanes[task];
    uint64_t time = MAX(sample->time, lane->time), gap = time - lane->time;
    bool goes_on = lane->stack.count && gap <= lane->patience;
    if (!goes_on)
        leave_to(self, lane, 0, lane->time + lane->length);
    for (uint32_t level = 0; level < depth; level++) {
        function_id function = self->samples->places.items[frames[depth - 1 - level]].function;
        if (level < lane->stack.count && lane->stack.items[level] == function)
            continue;
        leave_to(self, lane, level, time);
        vector_push(&lane->stack, function);
        vector_push(&self->buffer.events, (struct call_event){time, call_code(CALL_ENTER, function), 0});
    }
    leave_to(self, lane, depth, time);
    lane->time = time;
    lane->length = self->weighs_time ? MIN(sample->weight, (UINT64_MAX - time) / 2) : goes_on ? gap : lane->length;
    lane->patience = self->weighs_time ? lane->length + lane->length / 2 : LONGEST_TURN;
    hand_on(self, task);
}

struct error *shown_samples_as_calls(struct query *query, call_consumer *consume, void *context)
{
    struct recording *recording = query->recording;
    SCOPED(memory) struct lane *lanes = NEW_ARRAY(struct lane, recording->tasks.count);
    struct timeline self = {recording->samples, query->unit == UNIT_NANOSECONDS, lanes, {{0}}, consume, context};
    struct error *error = shown_samples_visit(query, add_sample, &self);
    for (uint32_t task = 0; task < recording->tasks.count; task++) {
        leave_to(&self, &lanes[task], 0, lanes[task].time + lanes[task].length);
        hand_on(&self, task);
        vector_fini(&lanes[task].stack);
    }
    call_buffer_fini(&self.buffer);
    return error;
}

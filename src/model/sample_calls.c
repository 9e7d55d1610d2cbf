#include "model/sample_calls.h"

#include "model/sample_filter.h"
#include "model/stack_trie.h"

// The root's children are events, theirs are tasks, and the keys below those are functions.
struct sample_paths {
    struct reader reader;
    struct trie trie;
    VECTOR(struct call_sum) sums; // by node; in the end, with those below it
    node_id event;                // the chosen one
    struct map tasks;             // by thread_key(), plus one
};

struct fold {
    struct samples *samples;
    struct sample_paths *paths;
    struct sample_filter *filter; // NULL if none is needed
    struct stack_finger finger;
    VECTOR(uint32_t) keys;
    VECTOR(uint32_t) tasks_of_threads; // plus one
};

static uint64_t thread_key(const struct sample_thread *thread)
{
    return (uint64_t)(uint32_t)thread->pid << 32 | (uint32_t)thread->tid;
}

static uint32_t task_of(struct fold *fold, const struct sample *sample)
{
    struct recording *recording = fold->samples->recording;
    const struct sample_thread *thread = &fold->samples->threads.items[sample->thread];
    vector_extend(&fold->tasks_of_threads, fold->samples->threads.count);
    uint32_t *known = &fold->tasks_of_threads.items[sample->thread];
    if (!*known) {
        uint64_t *id = map_put(&fold->paths->tasks, thread_key(thread));
        if (!*id) {
            vector_push(&recording->tasks,
                        (struct task){.pid = thread->pid, .tid = thread->tid, .start = sample->time});
            *id = recording->tasks.count;
        }
        *known = (uint32_t)*id;
    }
    struct task *task = &recording->tasks.items[*known - 1];
    task->name = thread->name;
    task->start = MIN(task->start, sample->time);
    task->end = MAX(task->end, sample->time);
    return *known - 1;
}

static void fold_batch(void *context, struct sample_batch batch)
{
    struct fold *fold = context;
    struct sample_paths *paths = fold->paths;
    for (const struct sample *sample = batch.samples; sample < batch.samples + batch.count; sample++) {
        const place_id *frames = batch.frames + sample->first_frame, *shown = frames;
        uint32_t *keys = vector_reserve(&fold->keys, sample->depth + 2);
        keys[0] = sample->event;
        keys[1] = task_of(fold, sample);
        bool is_kept = !fold->filter || sample_filter_apply(fold->filter, sample, &shown);
        uint32_t depth = is_kept ? sample->depth : 0;
        for (uint32_t i = 0; i < depth; i++)
            keys[1 + depth - i] = fold->samples->places.items[frames[i]].function;
        node_id node = stack_finger_find(&fold->finger, &paths->trie, keys, depth + 2);
        vector_extend(&paths->sums, paths->trie.nodes.count);
        paths->sums.items[node] =
            call_sum_add(paths->sums.items[node], (struct call_sum){sample->count, sample->weight});
    }
}

struct path_source {
    struct call_source source;
    const struct sample_paths *paths;
    uint32_t task;
    node_id top, next; // the task's node, and the one to enter; zero at the end
    uint64_t time;
    struct call_buffer buffer;
};

// A path's own weight comes first, and then that of its callees.
static void enter_path(struct path_source *self, node_id node)
{
    const struct trie *trie = &self->paths->trie;
    const struct call_sum *sums = self->paths->sums.items;
    vector_push(&self->buffer.events,
                (struct call_event){self->time, call_code(CALL_ENTER, trie_node(trie, node)->key), 0});
    self->time += sums[node].time;
    for (node_id child = trie_node(trie, node)->first_child; child; child = trie_node(trie, child)->next_sibling)
        self->time -= sums[child].time;
}

static struct error *read_paths(struct call_source *source, struct call_batch *out)
{
    enum { BATCH_SIZE = 4096 };
    struct path_source *self = (struct path_source *)source;
    const struct trie *trie = &self->paths->trie;
    call_buffer_clear(&self->buffer);
    while (self->next && self->buffer.events.count < BATCH_SIZE) {
        node_id node = self->next;
        enter_path(self, node);
        self->next = trie_next(trie, self->top, node, true);
        for (node_id stop = self->next ? trie_node(trie, self->next)->parent : self->top; node != stop;
             node = trie_node(trie, node)->parent) {
            const uint64_t *count = &self->paths->sums.items[node].count;
            uint32_t note = notes_add(&self->buffer.notes, 0, NOTE_SAMPLES, count, sizeof(*count));
            vector_push(&self->buffer.events, (struct call_event){self->time, CALL_SAMPLED, note});
        }
    }
    *out = call_buffer_batch(&self->buffer, self->task);
    return NULL;
}

static void destroy_source(struct call_source *source)
{
    call_buffer_fini(&((struct path_source *)source)->buffer);
    free(source);
}

static struct error *open_paths(struct recording *recording, uint32_t task, struct call_source **out)
{
    const struct sample_paths *paths = recording->samples->paths;
    struct path_source *self = NEW(struct path_source);
    *self = (struct path_source){.source = {read_paths, destroy_source}, .paths = paths, .task = task};
    self->top = paths->event ? trie_find(&paths->trie, paths->event, task) : TRIE_ROOT;
    self->next = self->top ? trie_node(&paths->trie, self->top)->first_child : TRIE_ROOT;
    *out = &self->source;
    return NULL;
}

static void leave_to_samples(struct reader *reader)
{
    (void)reader;
}

static void choose_event(struct samples *samples)
{
    struct sample_paths *paths = samples->paths;
    size_t candidates = 0;
    const struct sample_event *chosen = NULL;
    for (uint32_t event = 0; event < samples->events.count; event++) {
        node_id node = trie_find(&paths->trie, TRIE_ROOT, event);
        if (node && samples_has_chosen(samples, event) && !candidates++) {
            paths->event = node;
            chosen = &samples->events.items[event];
            samples->recording->unit = chosen->unit;
        }
    }
    if (candidates > 1)
        recording_warn(samples->recording, "it has %zu events, and this is %s; --event chooses another", candidates,
                       chosen->name);
}

static struct error *fold_all(struct samples *samples, struct sample_filter *filter, enum sample_detail detail)
{
    sample_paths_destroy(samples->paths);
    struct sample_paths *paths = samples->paths = NEW(struct sample_paths);
    paths->reader = (struct reader){.open_calls = open_paths, .destroy = leave_to_samples};
    trie_init(&paths->trie);
    samples->recording->reader = &paths->reader;
    samples->recording->tasks.count = 0;
    struct fold fold = {samples, paths, filter};
    SCOPED(sample_stream) struct sample_stream stream = {detail, fold_batch, &fold};
    struct error *error = samples_read(samples, &stream);
    vector_fini(&fold.finger.steps);
    vector_fini(&fold.keys);
    vector_fini(&fold.tasks_of_threads);
    return error;
}

struct error *samples_list_tasks(struct samples *samples)
{
    return fold_all(samples, NULL, SAMPLE_TASK);
}

struct error *samples_fold(struct samples *samples, struct rules *rules)
{
    SCOPED(sample_filter) struct sample_filter filter = {0};
    TRY(sample_filter_init(&filter, samples, rules));
    TRY(fold_all(samples, sample_filter_is_needed(&filter) ? &filter : NULL, SAMPLE_CHAIN));
    struct sample_paths *paths = samples->paths;
    for (node_id node = (node_id)paths->sums.count; node-- > 1;) {
        struct call_sum *above = &paths->sums.items[trie_node(&paths->trie, node)->parent];
        *above = call_sum_add(*above, paths->sums.items[node]);
    }
    choose_event(samples);
    return samples_check_choice(samples);
}

uint32_t samples_folded_event(const struct samples *samples)
{
    return samples->paths->event ? trie_node(&samples->paths->trie, samples->paths->event)->key : UINT32_MAX;
}

uint32_t samples_folded_task(const struct samples *samples, const struct sample *sample)
{
    // A text that was changed between two readings may bring a new thread.
    return (uint32_t)MAX(map_get(&samples->paths->tasks, thread_key(&samples->threads.items[sample->thread])), 1) - 1;
}

void sample_paths_destroy(struct sample_paths *paths)
{
    if (!paths)
        return;
    trie_fini(&paths->trie);
    vector_fini(&paths->sums);
    map_fini(&paths->tasks);
    free(paths);
}

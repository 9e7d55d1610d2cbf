#include "model/call_samples.h"

struct call_reader {
    struct sample_reader reader;
    struct query *query;
    struct samples *samples;
    uint32_t event;
};

static place_id copy_function(struct call_reader *self, function_id id)
{
    const struct catalog *from = &self->query->recording->catalog;
    struct function function = *catalog_function(from, id);
    const char *path = *function.library ? function.library : from->modules.items[function.module].path;
    function = (struct function){.symbol = function.symbol,
                                 .file = function.file,
                                 .line = function.line,
                                 .address = function.address,
                                 .module = samples_module(self->samples, path, "")};
    struct place place = {function.address, *function.file ? function.file : NULL,
                          function.line,    catalog_add_function(&self->samples->recording->catalog, function),
                          function.module,  true};
    return samples_add_place(self->samples, place);
}

// The way down to a node, while a task's tree is walked.
struct descent {
    struct map places;     // by function, plus one
    struct map last_steps; // by function: where it was last put in `steps`, plus one
    VECTOR(struct descent_step {
        place_id place;
        uint32_t depth;
    })
    steps;
};

// Where only the callers are wanted, each is on the way once, so that deep recursion takes no quadratic time.
static place_id descend(struct call_reader *self, struct descent *descent, const struct trie_node *node, bool is_whole)
{
    uint64_t *known = map_put(&descent->places, node->key);
    *known = *known ? *known : copy_function(self, node->key) + 1;
    place_id place = (place_id)*known - 1;
    descent->steps.count = vector_count_up_to(&descent->steps, depth, node->depth - 1);
    uint64_t *step = map_put(&descent->last_steps, node->key);
    if (is_whole || !*step || *step > descent->steps.count || descent->steps.items[*step - 1].place != place) {
        vector_push(&descent->steps, (struct descent_step){place, node->depth});
        *step = descent->steps.count;
    }
    return place;
}

static struct error *add_task_samples(struct call_reader *self, const struct call_tree *tree, node_id top,
                                      struct descent *descent, struct sample_stream *stream)
{
    enum { DEPTH_LIMIT = 20000 };
    const struct trie *trie = &tree->trie;
    const struct task *task = &self->query->recording->tasks.items[trie_node(trie, top)->key];
    struct sample sample = {
        .event = self->event,
        .thread = samples_thread(self->samples, (struct sample_thread){task->pid, task->tid, task->name, task->name})};
    for (node_id node = top; (node = trie_next(trie, top, node, true));) {
        place_id own = descend(self, descent, trie_node(trie, node), stream->detail == SAMPLE_CHAIN);
        if (stream->detail == SAMPLE_CHAIN && descent->steps.count > DEPTH_LIMIT)
            return error_new(
                "%s: its calls nest more than %d deep, which is too many to list each path; -D limits them",
                self->query->recording->path, DEPTH_LIMIT);
        sample.first_frame = (uint32_t)stream->frames.count;
        vector_push(&stream->frames, own);
        for (size_t i = vector_count_up_to(&descent->steps, depth, trie_node(trie, node)->depth - 1); i--;)
            vector_push(&stream->frames, descent->steps.items[i].place);
        sample.weight = call_tree_self_time(tree, node);
        sample.count = call_tree_total(tree, node).count;
        sample_stream_add(stream, sample);
    }
    return NULL;
}

static struct error *read_calls(struct sample_reader *reader, struct sample_stream *stream)
{
    struct call_reader *self = (struct call_reader *)reader;
    SCOPED(call_tree) struct call_tree tree = {0};
    struct descent descent = {0};
    struct error *error = call_tree_init(&tree, self->query, &(struct call_tree_options){.by_task = true});
    for (node_id top = TRIE_ROOT; !error && (top = trie_next(&tree.trie, TRIE_ROOT, top, top == TRIE_ROOT));)
        error = add_task_samples(self, &tree, top, &descent, stream);
    map_fini(&descent.places);
    map_fini(&descent.last_steps);
    vector_fini(&descent.steps);
    return error;
}

static void destroy_call_reader(struct sample_reader *reader)
{
    free(reader);
}

void samples_from_calls(struct query *query, struct recording *out)
{
    struct call_reader *self = NEW(struct call_reader);
    *self = (struct call_reader){.reader = {read_calls, destroy_call_reader}, .query = query};
    self->samples = samples_add_reader(out, &self->reader);
    self->samples->has_threads = true;
    out->catalog.demangling = query->recording->catalog.demangling;
    const char *name = query->unit == UNIT_NANOSECONDS ? "time" : "weight";
    self->event =
        samples_event(self->samples, (struct sample_event){.name = name, .unit = query->unit, .is_trace = true}, 0);
}

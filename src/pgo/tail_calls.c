#include "pgo/tail_calls.h"

enum { DEPTH_LIMIT = 1024, SEVERAL = 2 };

// A function is its name plus one; zero is none.
struct edge {
    spot from;
    uint32_t function;
    uint32_t next; // in its list, plus one
};

// How many chains there are, up to SEVERAL, and the jumps if there is one.
struct answer {
    uint32_t chain_count;
    uint32_t first_jump, jump_count;
};

struct tail_calls {
    struct source *source;
    uint32_t depth_limit;
    VECTOR(struct edge) edges;
    struct map calls;     // lists of edges, by spot
    struct map jumps;     // the same, by the function that they leave
    struct map jumped_to; // functions
    struct map known_edges;
    VECTOR(struct answer) answers;
    id_vector answer_jumps;
    struct map function_answers, call_answers; // by the pair of where from and where to
    id_vector path;                            // of functions
};

static uint64_t pair_of(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

static uint32_t function_of(const struct tail_calls *self, part_id part)
{
    return part ? self->source->parts.items[part].name + 1 : 0;
}

static void add_edge(struct tail_calls *self, struct map *lists, uint32_t key, spot from, uint32_t function)
{
    if ((*map_put(&self->known_edges, pair_of(from, function)))++)
        return;
    uint64_t *head = map_put(lists, key);
    vector_push(&self->edges, (struct edge){from, function, (uint32_t)*head});
    *head = self->edges.count;
}

static void add_branch(struct tail_calls *self, struct span branch)
{
    enum step_kind kind = image_kind(self->source->image, branch.from);
    if (kind == STEP_PLAIN || kind == STEP_RETURN)
        return;
    part_id from = source_part(self->source, branch.from), to = source_part(self->source, branch.to);
    uint32_t caller = function_of(self, from), callee = function_of(self, to);
    if (callee && kind == STEP_CALL) {
        add_edge(self, &self->calls, branch.from, branch.from, callee);
    } else if (callee && caller && (kind == STEP_JUMP ? caller != callee : from != to)) {
        add_edge(self, &self->jumps, caller, branch.from, callee);
        *map_put(&self->jumped_to, callee) = true;
    }
}

struct tail_calls *tail_calls_create(struct source *source, const struct span_count *branches, size_t branch_count,
                                     uint32_t depth_limit)
{
    struct tail_calls *self = NEW(struct tail_calls);
    *self = (struct tail_calls){source, MIN(depth_limit, DEPTH_LIMIT)};
    for (size_t i = 0; i < branch_count; i++)
        add_branch(self, branches[i].span);
    return self;
}

void tail_calls_destroy(struct tail_calls *self)
{
    vector_fini(&self->edges);
    vector_fini(&self->answers);
    vector_fini(&self->answer_jumps);
    vector_fini(&self->path);
    struct map *maps[] = {&self->calls,       &self->jumps,        &self->jumped_to,
                          &self->known_edges, &self->call_answers, &self->function_answers};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_fini(maps[i]);
    free(self);
}

#define each_edge(edge, self, head)                                                        \
    for (const struct edge *edge = (head) ? &(self)->edges.items[(head) - 1] : NULL; edge; \
         edge = edge->next ? &(self)->edges.items[edge->next - 1] : NULL)

static struct answer remember(struct tail_calls *self, struct map *answers, uint64_t key, struct answer answer)
{
    vector_push(&self->answers, answer);
    *map_put(answers, key) = self->answers.count;
    return answer;
}

// The chain that starts with `jump` and goes on as `rest` does.
static struct answer prepend(struct tail_calls *self, spot jump, struct answer rest)
{
    id_vector *jumps = &self->answer_jumps;
    struct answer whole = {1, (uint32_t)jumps->count, rest.jump_count + 1};
    vector_reserve(jumps, whole.jump_count);
    vector_push(jumps, jump);
    vector_append(jumps, jumps->items + rest.first_jump, rest.jump_count);
    return whole;
}

static struct answer search(struct tail_calls *self, uint32_t from, uint32_t to)
{
    if (from == to)
        return (struct answer){.chain_count = 1};
    vector_each (function, &self->path)
        if (*function == from)
            return (struct answer){0};
    uint64_t known = map_get(&self->function_answers, pair_of(from, to)), head = map_get(&self->jumps, from);
    if (known || self->path.count == self->depth_limit)
        return known ? self->answers.items[known - 1] : (struct answer){0};
    struct answer answer = {0};
    vector_push(&self->path, from);
    each_edge (edge, self, head) {
        struct answer rest = search(self, edge->function, to);
        if (answer.chain_count + rest.chain_count >= SEVERAL) {
            answer = (struct answer){.chain_count = SEVERAL};
            break;
        }
        answer = rest.chain_count ? prepend(self, edge->from, rest) : answer;
    }
    self->path.count--;
    return remember(self, &self->function_answers, pair_of(from, to), answer);
}

static struct answer chain_after(struct tail_calls *self, spot call, uint32_t to)
{
    if (!map_get(&self->jumped_to, to))
        return (struct answer){0};
    uint64_t known = map_get(&self->call_answers, pair_of(call, to)), head = map_get(&self->calls, call);
    if (known)
        return self->answers.items[known - 1];
    struct answer answer = {0};
    if (!map_get(&self->known_edges, pair_of(call, to)))
        each_edge (edge, self, head) {
            struct answer rest = search(self, edge->function, to);
            if (rest.chain_count)
                answer = answer.chain_count ? (struct answer){.chain_count = SEVERAL} : rest;
        }
    return remember(self, &self->call_answers, pair_of(call, to), answer);
}

void tail_calls_complete(struct tail_calls *self, const id_vector *calls, spot leaf, id_vector *out)
{
    out->count = 0;
    vector_each (call, calls) {
        spot next = call == vector_last(calls) ? leaf : call[1];
        struct answer answer = chain_after(self, *call, function_of(self, source_part(self->source, next)));
        vector_push(out, *call);
        vector_append(out, self->answer_jumps.items + answer.first_jump, answer.jump_count);
    }
}

#include "trace/coroutines.h"

#include <search.h>

// Ranges that overlap are equal.
static int compare_ranges(const void *left, const void *right)
{
    const struct address_range *a = left, *b = right;
    return a->start + a->size <= b->start ? -1 : b->start + b->size <= a->start;
}

static struct coroutine *find_overlap(const struct coroutines *coroutines, struct address_range range)
{
    struct coroutine **node = tfind(&range, &coroutines->tree, compare_ranges);
    return node ? *node : NULL;
}

static void destroy(void *coroutine)
{
    vector_fini(&((struct coroutine *)coroutine)->frames);
    free(coroutine);
}

void coroutines_remove(struct coroutines *coroutines, struct coroutine *coroutine)
{
    tdelete(coroutine, &coroutines->tree, compare_ranges);
    destroy(coroutine);
}

void coroutines_add(struct coroutines *coroutines, struct address_range range)
{
    if (range.start + range.size <= range.start)
        return;
    for (struct coroutine *old; (old = find_overlap(coroutines, range));)
        coroutines_remove(coroutines, old);
    struct coroutine *coroutine = NEW(struct coroutine);
    coroutine->range = range;
    memory_require(tsearch(coroutine, &coroutines->tree, compare_ranges));
}

struct coroutine *coroutines_find(const struct coroutines *coroutines, uint64_t address)
{
    return find_overlap(coroutines, (struct address_range){address, 1});
}

static void copy_node(const void *node, VISIT visit, void *to)
{
    const struct coroutine *from = *(const struct coroutine *const *)node;
    if (visit != postorder && visit != leaf)
        return;
    coroutines_add(to, from->range);
    frame_vector *frames = &coroutines_find(to, from->range.start)->frames;
    vector_append(frames, from->frames.items, from->frames.count);
}

void coroutines_copy(struct coroutines *to, const struct coroutines *from)
{
    twalk_r(from->tree, copy_node, to);
}

void coroutines_fini(struct coroutines *coroutines)
{
    tdestroy(MOVE(coroutines->tree), destroy);
}

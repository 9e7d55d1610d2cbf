#include "model/recording.h"

struct recording *recording_create(const char *path)
{
    struct recording *recording = NEW(struct recording);
    recording->path = string_pool_add(&recording->pool, path);
    return recording;
}

void recording_destroy(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->reader)
        recording->reader->destroy(recording->reader);
    catalog_fini(&recording->catalog);
    vector_fini(&recording->tasks);
    vector_fini(&recording->facts);
    vector_fini(&recording->warnings);
    string_pool_fini(&recording->pool);
    free(recording);
}

void recording_add_fact(struct recording *recording, enum fact_group group, const char *key, const char *value)
{
    struct string_pool *pool = &recording->pool;
    vector_push(&recording->facts, (struct fact){group, string_pool_add(pool, key), string_pool_add(pool, value)});
}

uint64_t recording_origin(const struct recording *recording)
{
    uint64_t origin = recording->tasks.count ? UINT64_MAX : 0;
    vector_each (task, &recording->tasks)
        origin = MIN(origin, task->start);
    return origin;
}

#include "model/summed.h"

#include "base/bytes.h"

enum { NUMBER_COUNT = sizeof(struct summed) / sizeof(uint64_t) };

_Static_assert(NUMBER_COUNT == 19, "the members and their order are part of the file format");

static uint64_t position_of(const struct summed_bucket *bucket)
{
    return bucket->series << SUMMED_BUCKET_BITS | bucket->bucket;
}

uint32_t summed_write(byte_vector *notes, const struct summed *summed, const struct summed_bucket *buckets,
                      size_t count)
{
    uint64_t numbers[NUMBER_COUNT];
    memcpy(numbers, summed, sizeof(numbers));
    SCOPED(vector) byte_vector bytes = {0};
    for (size_t i = 0; i < NUMBER_COUNT; i++)
        bytes_put_varint(&bytes, numbers[i]);
    for (size_t i = 0; i < count; i++) {
        bytes_put_varint(&bytes, position_of(&buckets[i]) - (i ? position_of(&buckets[i - 1]) : 0));
        bytes_put_varint(&bytes, buckets[i].count);
    }
    return notes_add(notes, 0, NOTE_SUMMED, bytes.items, bytes.count);
}

struct summed summed_read(const struct call_event *exit, const uint8_t *notes, struct cursor *buckets)
{
    *buckets = notes_find(notes_of(notes, exit->note), NOTE_SUMMED);
    uint64_t numbers[NUMBER_COUNT];
    for (size_t i = 0; i < NUMBER_COUNT; i++)
        numbers[i] = cursor_varint(buckets);
    struct summed summed;
    memcpy(&summed, numbers, sizeof(summed));
    return summed;
}

bool summed_next(const struct summed *summed, struct cursor *buckets, struct summed_run *run)
{
    uint64_t position = position_of(&run->at) + cursor_varint(buckets), count = cursor_varint(buckets);
    if (buckets->failed || !count || position >> SUMMED_BUCKET_BITS >= SERIES_COUNT)
        return false;
    run->at = (struct summed_bucket){(uint32_t)position >> SUMMED_BUCKET_BITS,
                                     (uint32_t)position % (1 << SUMMED_BUCKET_BITS), count};
    __uint128_t first = histogram_bucket_start(run->at.bucket, SUMMED_STEP_BITS);
    __uint128_t middle = (first + histogram_bucket_start(run->at.bucket + 1, SUMMED_STEP_BITS)) / 2;
    const struct spread *spread = &summed->totals[run->at.series];
    run->duration = (uint64_t)MIN(MAX(middle, spread->least), spread->most);
    return true;
}

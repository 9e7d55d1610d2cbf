#include "formats/perf/drafts.h"

enum { AHEAD = 8UL, LINE = 64, LONG_RECORD = 1024 };

static void make_draft(struct drafts *drafts, struct chain_reader *chains, const struct perf_event *event,
                       const struct perf_record *record, struct draft *out)
{
    struct perf_sample sample;
    out->depth = 0;
    // What a group of counters weighs depends on the sample before.
    if (record->type != PERF_RECORD_SAMPLE || !perf_sample_parse(event, record, &sample) || sample.counters.at)
        return;
    struct address_space user = {.version = drafts->versions[(uint32_t)sample.pid % DRAFT_PROCESSES]};
    uint32_t first = (uint32_t)drafts->frames.count;
    bool is_whole = true;
    chains->has_missed = false;
    if (drafts->has_callers)
        is_whole = chain_read(chains, &user, &event->attr, &sample, &drafts->frames);
    else
        chain_read_place(chains, &user, &sample, &drafts->frames);
    if (chains->has_missed)
        drafts->frames.count = first;
    *out = (struct draft){sample.period,
                          sample.pid,
                          sample.tid,
                          sample.cpu,
                          user.version,
                          first,
                          (uint32_t)drafts->frames.count - first,
                          (uint8_t)chains->walk_end,
                          !is_whole};
}

// A copy of a stack has its size at its end.
static inline __attribute__((always_inline)) void prefetch_callers(const struct perf_record *record)
{
    enum { USUAL_DEPTH = 2048 };
    for (size_t at = 2UL * LINE; at < MIN(record->size, USUAL_DEPTH); at += LINE)
        __builtin_prefetch(record->bytes + at);
    __builtin_prefetch(record->bytes + record->size - 1);
}

void drafts_make(struct drafts *drafts, struct chain_reader *chains, const struct perf_events *events,
                 const struct perf_record *records, size_t count)
{
    const struct address_space *kernel = chains->kernel, supposed = {.version = drafts->kernel_version};
    drafts->supposed_kernel_version = supposed.version;
    drafts->list.count = drafts->frames.count = 0;
    struct draft *out = vector_reserve(&drafts->list, count);
    drafts->list.count = count;
    chains->kernel = &supposed;
    chains->recalls = true;
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * AHEAD < count) {
            __builtin_prefetch(records[i + 2 * AHEAD].bytes);
            __builtin_prefetch(records[i + 2 * AHEAD].bytes + LINE);
            drafts_prefetch(drafts, chains, &events->list.items[records[i + AHEAD].event], &records[i + AHEAD]);
        }
        if (drafts->has_callers && i + 1 < count && records[i + 1].size > LONG_RECORD)
            prefetch_callers(&records[i + 1]);
        make_draft(drafts, chains, &events->list.items[records[i].event], &records[i], &out[i]);
    }
    chains->kernel = kernel;
    chains->recalls = false;
}

void drafts_fini(struct drafts *drafts)
{
    vector_fini(&drafts->list);
    vector_fini(&drafts->frames);
}

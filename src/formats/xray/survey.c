#include "formats/xray/survey.h"

#include "model/values.h"

enum { LOW_ID_LIMIT = 1 << 22 };

void xray_span_append(struct xray_span *span, struct xray_span later)
{
    if (!later.has_any)
        return;
    xray_span_add(span, later.first);
    span->last = later.last;
    span->lost = saturating_add(span->lost, later.lost);
}

void xray_survey_forget_threads(struct xray_survey *survey)
{
    vector_each (thread, &survey->threads)
        vector_fini(&thread->extents);
    vector_fini(&survey->threads);
    map_fini(&survey->thread_numbers);
}

void xray_survey_fini(struct xray_survey *survey)
{
    xray_survey_forget_threads(survey);
    map_fini(&survey->functions);
    vector_fini(&survey->low_functions);
}

struct xray_thread *xray_survey_thread(struct xray_survey *survey, uint32_t tid, uint32_t pid)
{
    uint64_t *number = map_put(&survey->thread_numbers, tid);
    if (!*number) {
        vector_push(&survey->threads, (struct xray_thread){.tid = tid, .pid = pid});
        *number = survey->threads.count;
    }
    return &survey->threads.items[*number - 1];
}

void xray_survey_add_function(struct xray_survey *survey, uint32_t function, size_t argument_count)
{
    uint64_t *known = map_put(&survey->functions, function);
    *known = MAX(*known, MIN(argument_count, ARGUMENT_LIMIT) + 1);
    if (function < LOW_ID_LIMIT) {
        vector_extend(&survey->low_functions, function + 1UL);
        survey->low_functions.items[function] = (uint8_t)*known;
    }
}

void xray_survey_see(struct xray_survey *survey, struct xray_thread *thread, const struct xray_batch *batch,
                     struct xray_span *span)
{
    struct xray_span own = {0};
    vector_each (record, &batch->records) {
        if (UNLIKELY(xray_is_event(record->kind))) {
            thread->has_events = true;
            continue;
        }
        xray_span_add(&own, record->time);
        xray_survey_see_function(survey, record->function, xray_argument_count(record, batch->notes.items));
    }
    xray_span_append(span, own);
}

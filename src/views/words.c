#include "views/words.h"

#include "base/text.h"
#include "model/sample_calls.h"

struct short_text amount_text(uint64_t value, enum unit unit)
{
    char padded[AMOUNT_ROOM];
    *put_amount(padded, value, value ? unit : UNIT_PLAIN, false) = '\0';
    struct short_text amount = {{0}};
    char *out = amount.text;
    for (const char *at = padded + strspn(padded, " "); *at; at++)
        if (at[0] != ' ' || at[1] != ' ')
            *out++ = *at;
    return amount;
}

struct short_text percent_text(uint64_t part, uint64_t whole)
{
    struct short_text percent;
    *put_percent(percent.text, part, whole) = '\0';
    return percent;
}

static const char *keep_printable(struct recording *recording, const char *text)
{
    return string_pool_take(&recording->labels, text_printable(text));
}

const char *recording_title(struct recording *recording)
{
    vector_each (module, &recording->catalog.modules)
        if (module->is_executable && *basename(module->path))
            return keep_printable(recording, basename(module->path));
    return keep_printable(recording, *basename(recording->path) ? basename(recording->path) : recording->path);
}

const char *task_name(struct recording *recording, const struct task *task)
{
    return task->name && *task->name ? keep_printable(recording, task->name) : "thread";
}

const char *task_label(struct recording *recording, const struct task *task)
{
    return string_pool_take(&recording->labels, memory_format("%s (%d)", task_name(recording, task), task->tid));
}

const char *query_measure(const struct query *query)
{
    const struct samples *samples = query->recording->samples;
    if (samples)
        return samples_folded_event(samples) < samples->events.count
                   ? keep_printable(query->recording, samples->events.items[samples_folded_event(samples)].name)
                   : "samples";
    return query->rules->actions & ACTION_WEIGHT ? "weight" : query->unit == UNIT_NANOSECONDS ? "time" : "ticks";
}

const char *query_counts(const struct query *query)
{
    return query->recording->samples ? "samples" : "calls";
}

int text_clip(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}

void output_markup(struct output *out, const char *text)
{
    for (;; text++) {
        size_t plain = strcspn(text, "<>&\xef");
        output_bytes(out, text, plain);
        if (!*(text += plain))
            return;
        // XML has no place for U+FFFE and U+FFFF.
        if (text_starts_with(text, "\xef\xbf\xbe") || text_starts_with(text, "\xef\xbf\xbf")) {
            output_text(out, "&#xfffd;");
            text += 2;
        } else {
            output_text(out, *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : *text == '&' ? "&amp;" : "\xef");
        }
    }
}

#include "trace/readings.h"

#include "base/file.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>

_Static_assert(EXTRA_READINGS == (1 << READING_KINDS) - 1, "a site has the bits of its rule's readings");

static const struct kind {
    const char *labels[READING_FIGURES], *unit;
    uint64_t events[COUNTERS_OF_A_READING];
    const char *quotient; // of a call's two counts
} kinds[READING_KINDS] = {
    [READING_MEMORY] = {{"size", "rss", "shared"}, "KB"},
    [READING_FAULTS] = {{"major", "minor"}, ""},
    [READING_CYCLES] = {{"cycles", "instructions"}, "", {PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS}, "IPC"},
    [READING_CACHE] = {{"refers", "misses"}, "", {PERF_COUNT_HW_CACHE_REFERENCES, PERF_COUNT_HW_CACHE_MISSES}, "hit"},
    [READING_BRANCHES] = {{"branch", "misses"},
                          "",
                          {PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_MISSES},
                          "predict"},
};

void readings_fini(struct readings *readings)
{
    for (size_t kind = 0; kind < READING_KINDS; kind++)
        for (size_t i = 0; i < COUNTERS_OF_A_READING; i++)
            descriptor_leave_scope(&(int){readings->counters[kind][i] - 1});
    vector_fini(&readings->starts);
    free(readings->comment);
}

// Frees `text`.
static void add_comment(struct readings *readings, char *text)
{
    SCOPED(memory) char *before = readings->comment;
    readings->comment = memory_format("%s%s%s", before ? before : "", before ? ", " : "", text);
    free(text);
}

// The fields of these two files are in proc(5).
static bool read_memory(int32_t tid, int64_t figures[READING_FIGURES])
{
    SCOPED(memory) char *path = memory_format("/proc/%d/statm", tid);
    SCOPED(memory) char *text = file_text(path);
    char *at = text;
    for (size_t i = 0; i < READING_FIGURES; i++)
        figures[i] = strtol(at, &at, 10) * (getpagesize() / 1024);
    return *text;
}

static bool read_faults(int32_t tid, int64_t figures[READING_FIGURES])
{
    SCOPED(memory) char *path = memory_format("/proc/%d/task/%d/stat", tid, tid);
    SCOPED(memory) char *text = file_text(path);
    char *at = strrchr(text, ')');
    if (!at || strlen(at) <= 3)
        return false;
    at += 3;
    for (int field = 4; field <= 12; field++) {
        int64_t number = strtol(at, &at, 10);
        if (field == 10 || field == 12)
            figures[field == 10] = number;
    }
    return true;
}

// A pinned counter is never shared in turns: where the processor has too few, it gives no figure and not a wrong one.
static bool read_counters(struct readings *readings, enum reading kind, int32_t tid, int64_t figures[READING_FIGURES])
{
    for (size_t i = 0; i < COUNTERS_OF_A_READING; i++) {
        struct perf_event_attr attr = {.size = sizeof(attr),
                                       .type = PERF_TYPE_HARDWARE,
                                       .config = kinds[kind].events[i],
                                       .pinned = 1,
                                       .exclude_kernel = 1,
                                       .exclude_hv = 1};
        int *counter = &readings->counters[kind][i];
        if (!*counter)
            *counter = 1 + (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (!*counter || read(*counter - 1, &figures[i], sizeof(*figures)) != sizeof(*figures))
            return false;
    }
    return true;
}

static bool read_figures(struct readings *readings, enum reading kind, int32_t tid, int64_t figures[READING_FIGURES])
{
    return kind == READING_MEMORY   ? read_memory(tid, figures)
           : kind == READING_FAULTS ? read_faults(tid, figures)
                                    : read_counters(readings, kind, tid, figures);
}

struct error *readings_check(const trigger_vector *triggers)
{
    struct readings trial = {0};
    struct error *error = NULL;
    vector_each (trigger, triggers)
        for (enum reading kind = READING_CYCLES; kind < READING_KINDS && !error; kind++)
            if ((trigger->rule.readings >> kind & 1) && !read_counters(&trial, kind, 0, (int64_t[READING_FIGURES]){0}))
                error = error_system("read=%s needs the processor's counters, which most virtual machines lack, and "
                                     "sysctl kernel.perf_event_paranoid=2 or less",
                                     reading_names[kind]);
    readings_fini(&trial);
    return error;
}

static void describe(struct readings *readings, enum reading reading, const int64_t *figures, bool is_change)
{
    const struct kind *kind = &kinds[reading];
    SCOPED(memory) char *text = NULL;
    size_t size = 0;
    FILE *out = memory_require(open_memstream(&text, &size));
    fprintf(out, "%s:%s (", is_change ? "diff" : "read", reading_names[reading]);
    for (size_t i = 0; i < READING_FIGURES && kind->labels[i]; i++)
        fprintf(out, is_change ? "%s%s=%+ld%s" : "%s%s=%ld%s", i ? ", " : "", kind->labels[i], figures[i], kind->unit);
    if (is_change && kind->quotient && figures[0]) {
        double quotient = (double)figures[1] / (double)figures[0];
        if (reading == READING_CYCLES)
            fprintf(out, ", %s=%.2f", kind->quotient, quotient);
        else
            fprintf(out, ", %s=%.2f%%", kind->quotient, 100 - 100 * quotient);
    }
    fputc(')', out);
    fclose(out);
    add_comment(readings, MOVE(text));
}

void readings_take(struct readings *readings, int32_t tid, const struct read_question *question)
{
    while (readings->starts.count && vector_last(&readings->starts)->stack < question->stack + !question->is_exit)
        readings->starts.count--;
    if (!question->is_exit)
        vector_push(&readings->starts, (struct start_of_call){question->stack, question->extras});
    else if (!readings->starts.count || vector_last(&readings->starts)->stack != question->stack)
        return;
    struct start_of_call *start = vector_last(&readings->starts);
    for (enum reading kind = 0; kind < READING_KINDS; kind++) {
        int64_t now[READING_FIGURES] = {0};
        if (!(start->kinds >> kind & 1) || !read_figures(readings, kind, tid, now)) {
            start->kinds &= ~(1U << kind);
            continue;
        }
        for (size_t i = 0; i < READING_FIGURES; i++)
            start->figures[kind][i] = now[i] - start->figures[kind][i];
        describe(readings, kind, start->figures[kind], question->is_exit);
    }
    readings->starts.count -= question->is_exit != 0;
}

void readings_note_cpu(struct readings *readings, uint32_t cpu)
{
    add_comment(readings, memory_format("watch:cpu (cpu=%" PRIu32 ")", cpu));
}

void readings_note_variable(struct readings *readings, const char *name, int64_t value)
{
    add_comment(readings, memory_format("watch:var (%s=%" PRId64 ")", name, value));
}

void readings_attach(struct readings *readings, struct call_buffer *calls)
{
    SCOPED(memory) char *comment = MOVE(readings->comment);
    struct call_event *event = vector_last(&calls->events);
    event->note = notes_add(&calls->notes, event->note, NOTE_COMMENT, comment, strlen(comment));
}

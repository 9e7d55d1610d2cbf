#include "trace/readings.h"

#include "base/file.h"

#include <inttypes.h>

enum { SIZE, RESIDENT, SHARED, MINOR_FAULTS, MAJOR_FAULTS };

void readings_fini(struct readings *readings)
{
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

// The fields are those of proc(5).
static void read_figures(int32_t tid, int64_t figures[READING_FIGURES])
{
    SCOPED(memory) char *memory_path = memory_format("/proc/%d/statm", tid);
    SCOPED(memory) char *status_path = memory_format("/proc/%d/task/%d/stat", tid, tid);
    SCOPED(memory) char *memory = file_text(memory_path);
    SCOPED(memory) char *status = file_text(status_path);
    char *at = memory;
    for (int i = SIZE; i <= SHARED; i++)
        figures[i] = strtol(at, &at, 10) * (getpagesize() / 1024);
    at = strrchr(status, ')');
    at = at && strlen(at) > 3 ? at + 3 : status;
    for (int field = 4; field <= 12; field++) {
        int64_t number = strtol(at, &at, 10);
        if (field == 10 || field == 12)
            figures[field == 10 ? MINOR_FAULTS : MAJOR_FAULTS] = number;
    }
}

void readings_take(struct readings *readings, int32_t tid, const struct read_question *question)
{
    struct start_of_call now = {question->stack};
    read_figures(tid, now.figures);
    while (readings->starts.count && vector_last(&readings->starts)->stack < question->stack + !question->is_exit)
        readings->starts.count--;
    if (!question->is_exit)
        vector_push(&readings->starts, now);
    else if (!readings->starts.count || vector_last(&readings->starts)->stack != question->stack)
        return;
    int64_t *figures = now.figures;
    for (size_t i = 0; question->is_exit && i < READING_FIGURES; i++)
        figures[i] -= vector_last(&readings->starts)->figures[i];
    if (question->extras & EXTRA_READS_MEMORY)
        add_comment(readings,
                    memory_format(question->is_exit ? "diff:proc/statm (size=%+ldKB, rss=%+ldKB, shared=%+ldKB)"
                                                    : "read:proc/statm (size=%ldKB, rss=%ldKB, shared=%ldKB)",
                                  figures[SIZE], figures[RESIDENT], figures[SHARED]));
    if (question->extras & EXTRA_READS_FAULTS)
        add_comment(readings, memory_format(question->is_exit ? "diff:page-fault (major=%+ld, minor=%+ld)"
                                                              : "read:page-fault (major=%ld, minor=%ld)",
                                            figures[MAJOR_FAULTS], figures[MINOR_FAULTS]));
}

void readings_note_cpu(struct readings *readings, uint32_t cpu)
{
    add_comment(readings, memory_format("watch:cpu (cpu=%" PRIu32 ")", cpu));
}

void readings_attach(struct readings *readings, struct call_buffer *calls)
{
    SCOPED(memory) char *comment = MOVE(readings->comment);
    struct call_event *event = vector_last(&calls->events);
    event->note = notes_add(&calls->notes, event->note, NOTE_COMMENT, comment, strlen(comment));
}

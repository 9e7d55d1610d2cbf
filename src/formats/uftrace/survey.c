// The first pass over the tasks' records. Most large files have only entries and exits of one size, and can be skimmed
// for their addresses in parts, all at once.
#include "base/file.h"
#include "base/workers.h"
#include "formats/uftrace/folder.h"

enum { RECORD_SIZE = sizeof(struct uftrace_record), PART_SIZE = 1 << 20 };

struct sighting {
    struct uftrace_epoch *epoch;
    uint64_t address;
};

struct part {
    const struct uftrace_process *process;
    struct file_window window;
    uint64_t offset, first_time, last_time;
    bool is_plain; // and its times never fall
    VECTOR(struct sighting) sightings;
    struct error *error;
};

// Takes the records that are in the same period as the first. `seen` has that period's addresses so far.
static size_t skim_period(struct part *part, const struct uftrace_record *records, size_t count, size_t period,
                          struct map *seen)
{
    const __typeof__(part->process->periods) *periods = &part->process->periods;
    uint64_t last = period + 1 < periods->count ? periods->items[period + 1].since - 1 : UINT64_MAX;
    uint64_t time = part->last_time;
    struct map known = *seen;
    size_t done = 0;
    for (; done < count && records[done].time <= last; done++) {
        uint64_t word = records[done].word, address = word >> UFTRACE_ADDRESS_SHIFT;
        if (UNLIKELY(!uftrace_is_plain(word) || records[done].time < time)) {
            part->is_plain = false;
            break;
        }
        time = records[done].time;
        if (LIKELY(map_probe(&known, address)->value))
            continue;
        map_keep_sparse(seen);
        *map_put(seen, address) = 1;
        known = *seen;
        vector_push(&part->sightings, (struct sighting){periods->items[period].epoch, address});
    }
    part->last_time = time;
    return done;
}

static struct error *skim(struct part *part)
{
    SCOPED(map) struct map seen = {0};
    for (size_t period = SIZE_MAX; part->is_plain && part->offset < part->window.end;) {
        struct cursor in;
        TRY(file_window_at(&part->window, part->offset, RECORD_SIZE, &in));
        const struct uftrace_record *records = (const void *)in.at;
        size_t own = vector_count_up_to(&part->process->periods, since, records->time) - 1;
        if (period == SIZE_MAX)
            part->first_time = records->time;
        if (own != period || !seen.entries) {
            map_fini(&seen);
            seen = (struct map){0};
            map_grow(&seen);
        }
        part->offset += RECORD_SIZE * skim_period(part, records, cursor_left(&in) / RECORD_SIZE, period = own, &seen);
    }
    return NULL;
}

static void skim_part(void *context)
{
    struct part *part = context;
    part->error = skim(part);
}

static struct error *learn_from(struct uftrace_folder *folder, struct task *task, struct part *parts, size_t count,
                                bool *is_done)
{
    for (size_t i = 0; i < count; i++) {
        TRY(MOVE(parts[i].error));
        if (!parts[i].is_plain || (i && parts[i].first_time < parts[i - 1].last_time))
            return NULL;
    }
    for (size_t i = 0; i < count; i++)
        vector_each (sighting, &parts[i].sightings)
            TRY(uftrace_learn_address(folder, sighting->epoch, sighting->address));
    task->start = parts->first_time;
    task->end = parts[count - 1].last_time;
    *is_done = true;
    return NULL;
}

static struct error *survey_task(struct uftrace_folder *folder, uint32_t index, size_t jobs)
{
    struct task *task = &folder->recording->tasks.items[index];
    const struct uftrace_process *process = &folder->processes.items[folder->tasks.items[index].process];
    SCOPED(memory) char *path = uftrace_task_path(folder, index);
    SCOPED(descriptor) int descriptor = -1;
    struct stat status = {0};
    if (access(path, F_OK) == 0)
        TRY(file_open_regular(path, &status, &descriptor));
    task->data_size = (uint64_t)status.st_size;
    size_t count = MIN(workers_count(jobs), task->data_size / PART_SIZE);
    // Forks need the stacks.
    bool has_forks = process->has_children || (process->parent_pid && task->tid == task->pid);
    if (!count || has_forks || task->data_size % RECORD_SIZE)
        return uftrace_survey_slowly(folder, index);
    SCOPED(memory) struct part *parts = NEW_ARRAY(struct part, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t end = i + 1 < count ? task->data_size / RECORD_SIZE / count * (i + 1) * RECORD_SIZE : task->data_size;
        parts[i] = (struct part){process, {path, descriptor, end}, i ? parts[i - 1].window.end : 0, .is_plain = true};
    }
    workers_run(parts, sizeof(*parts), count, skim_part);
    bool is_done = false;
    struct error *error = learn_from(folder, task, parts, count, &is_done);
    for (struct part *part = parts; part < parts + count; part++) {
        file_window_fini(&part->window);
        vector_fini(&part->sightings);
        error_destroy(part->error);
    }
    return error || is_done ? error : uftrace_survey_slowly(folder, index);
}

struct generation {
    size_t depth; // how many forks lie between the first process and its own
    int32_t pid;
    uint32_t task;
};

static int compare_generations(const void *left, const void *right)
{
    const struct generation *a = left, *b = right;
    return a->depth != b->depth ? COMPARE(a->depth, b->depth)
           : a->pid != b->pid   ? COMPARE(a->pid, b->pid)
                                : COMPARE(a->task, b->task);
}

// All of a process's threads come before its children, and those in the order in which they were forked.
struct error *uftrace_survey(struct uftrace_folder *folder, size_t jobs)
{
    SCOPED(memory) size_t *depths = NEW_ARRAY(size_t, folder->processes.count);
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct uftrace_process *parent = uftrace_find_process(folder, folder->processes.items[i].parent_pid);
        depths[i] = parent ? depths[parent - folder->processes.items] + 1 : 0;
    }
    SCOPED(vector) VECTOR(struct generation) order = {0};
    for (uint32_t task = 0; task < folder->tasks.count; task++)
        vector_push(&order, (struct generation){depths[folder->tasks.items[task].process],
                                                folder->recording->tasks.items[task].pid, task});
    vector_sort(&order, compare_generations);
    vector_each (next, &order)
        TRY(survey_task(folder, next->task, jobs));
    return NULL;
}

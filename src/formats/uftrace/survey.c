// The first pass over the tasks' records, a slice of a file at a time. Records differ in size, so a thread has to guess
// where the first of its slice lies. If the slice before turns out to end elsewhere, it reads its own again.
#include "base/workers.h"
#include "formats/uftrace/records.h"

#include <inttypes.h>

enum { SLICE_SIZE = WORK_SIZE(512 << 10) };

struct generation {
    size_t depth; // how many forks lie between the first process and its own
    int32_t pid;
    uint32_t task;
};

struct pass {
    struct uftrace_folder *folder;
    pthread_mutex_t lock; // for the folder's modules, and the recording's catalog and strings
    VECTOR(struct generation) order;
    size_t next; // in that order
    uint64_t next_offset, listed_time;
    struct uftrace_cut reached; // by the slices that have been added
    uint64_t lost_count;        // of their task
    struct error *error;
};

struct sighting {
    struct uftrace_epoch *epoch;
    uint64_t key;
};

// What a slice holds.
struct findings {
    uint64_t start;
    struct uftrace_record first; // of its calls
    uint64_t first_offset;
    struct uftrace_cut reached;
    uint64_t lost_count;
    bool has_calls, is_cut_off;
};

struct part {
    struct pass *pass;
    uint32_t task;
    uint64_t start, end;  // its slice has the records that begin between these
    uint64_t listed_time; // when task.txt says that its task began
    struct uftrace_file file;
    struct findings found;
    VECTOR(struct sighting) sightings;
    struct error *error;

    struct uftrace_epoch *epoch;
    uint64_t epoch_end;
    struct address_map seen; // by key in that epoch: its layouts, or NOT_ASKED
};

enum { NOT_ASKED = 1 };

static const struct task *task_of(const struct part *part)
{
    return &part->pass->folder->recording->tasks.items[part->task];
}

static struct error *damage(const struct part *part, const char *fault)
{
    return error_new("%s: the record at byte %" PRIu64 " is damaged: %s", part->file.path, part->found.reached.offset,
                     fault);
}

// ---- Skimming a slice ----

static void forget(struct part *part)
{
    address_map_fini(&part->seen);
    address_map_init(&part->seen);
}

static void follow_epochs(struct part *part, uint64_t time)
{
    const struct uftrace_folder *folder = part->pass->folder;
    const struct uftrace_process *process = &folder->processes.items[folder->tasks.items[part->task].process];
    size_t next = vector_count_up_to(&process->periods, since, time);
    if (part->epoch != process->periods.items[next - 1].epoch)
        forget(part);
    part->epoch = process->periods.items[next - 1].epoch;
    part->epoch_end = next < process->periods.count ? process->periods.items[next].since : UINT64_MAX;
}

static void see(struct part *part, uint64_t key)
{
    if (address_map_get(&part->seen, key))
        return;
    address_map_set(&part->seen, key, NOT_ASKED);
    vector_push(&part->sightings, (struct sighting){part->epoch, key});
}

static struct error *ask_layouts(struct part *part, uint64_t address)
{
    const struct uftrace_layouts *layouts = NULL;
    pthread_mutex_lock(&part->pass->lock);
    struct error *error = uftrace_find_layouts(part->pass->folder, part->epoch, address, &layouts);
    pthread_mutex_unlock(&part->pass->lock);
    if (!error)
        address_map_set(&part->seen, address, (uintptr_t)layouts);
    return error;
}

static struct error *skim_call(struct part *part, struct uftrace_record record, struct cursor *in)
{
    uint64_t address = record.word >> UFTRACE_ADDRESS_SHIFT, time = MAX(record.time, part->found.reached.time);
    if (time >= part->epoch_end)
        follow_epochs(part, time);
    see(part, address);
    if (!(record.word & UFTRACE_HAS_VALUES))
        return NULL;
    if (address_map_get(&part->seen, address) == NOT_ASKED)
        TRY(ask_layouts(part, address));
    struct uftrace_list list =
        uftrace_layouts_of((const void *)address_map_get(&part->seen, address), record.word & UFTRACE_EXIT);
    if (list.at == list.end)
        return damage(part, "values follow it, but the folder's info and .dbg files do not say which");
    for (uint64_t pointee; list.at < list.end; list.at++)
        if ((pointee = uftrace_pointee(part->pass->folder, list.at, uftrace_take_value(in, list.at))))
            see(part, pointee);
    return NULL;
}

static struct error *skim_slowly(struct part *part, struct cursor rest)
{
    struct findings *found = &part->found;
    struct cursor in = cursor_take(&rest, MIN(cursor_left(&rest), UFTRACE_RECORD_LIMIT));
    const uint8_t *start = in.at;
    struct uftrace_record record = {0, UFTRACE_MARK | UFTRACE_EVENT};
    cursor_read(&in, &record, sizeof(record));
    if ((record.word & UFTRACE_MARK_MASK) != UFTRACE_MARK)
        return damage(part, "it lacks the mark of a record");
    if (uftrace_is_call(record.word))
        TRY(skim_call(part, record, &in));
    uftrace_skip_data(&in, record.word);
    uftrace_skip_padding(&in, start);
    found->is_cut_off = in.failed && task_of(part)->data_size - found->reached.offset < UFTRACE_RECORD_LIMIT;
    if (in.failed)
        return found->is_cut_off ? NULL : damage(part, "its values are too long");
    if ((record.word & UFTRACE_KIND_MASK) == UFTRACE_LOST)
        found->lost_count += record.word >> UFTRACE_ADDRESS_SHIFT;
    if (uftrace_is_call(record.word) && !found->has_calls) {
        found->has_calls = true;
        found->first = record;
        found->first_offset = found->reached.offset;
    }
    if (uftrace_is_call(record.word))
        found->reached.time = MAX(found->reached.time, record.time);
    found->reached.offset += (size_t)(in.at - start);
    return NULL;
}

// Returns the end of a call's values, or NULL if they hold something new. There is room for any that are not too long.
static __attribute__((noinline)) const uint8_t *skim_values(const struct part *part, struct uftrace_list list,
                                                            const uint8_t *start)
{
    struct cursor in = cursor_over(start, UFTRACE_RECORD_LIMIT - sizeof(struct uftrace_record));
    for (uint64_t pointee; list.at < list.end; list.at++)
        if ((pointee = uftrace_pointee(part->pass->folder, list.at, uftrace_take_value(&in, list.at))) &&
            !address_map_get(&part->seen, pointee))
            return NULL;
    uftrace_skip_padding(&in, start);
    return !in.failed && in.at > start ? in.at : NULL;
}

// The same, where it is enough to see that no word of them points to code.
static inline const uint8_t *skim_words(const struct part *part, const struct uftrace_layouts *layouts, bool is_exit,
                                        const uint8_t *start)
{
    const uint8_t *at = start;
    size_t left = layouts->words[is_exit];
    for (uint64_t word; left; left--, at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        if (UNLIKELY(uftrace_may_be_code(part->pass->folder, word)))
            break;
    }
    return LIKELY(!left && at > start) ? at : skim_values(part, uftrace_layouts_of(layouts, is_exit), start);
}

// Steps over the calls that hold nothing new, as far as `size` bytes into `in`.
static __attribute__((noinline)) size_t skim_quickly(struct part *part, struct cursor in, size_t size)
{
    const uint8_t *at = in.at, *stop = at + size;
    const struct address_map seen = part->seen;
    uint64_t time = part->found.reached.time, epoch_end = part->epoch_end;
    for (struct uftrace_record record; at < stop; time = record.time) {
        memcpy(&record, at, sizeof(record));
        uint64_t layouts = address_map_get(&seen, record.word >> UFTRACE_ADDRESS_SHIFT);
        if (UNLIKELY(!uftrace_is_call(record.word) || !layouts || record.time < time || record.time >= epoch_end))
            break;
        const uint8_t *next = at + sizeof(record);
        if ((record.word & UFTRACE_HAS_VALUES) &&
            (layouts == NOT_ASKED ||
             !(next = skim_words(part, (const void *)layouts, record.word & UFTRACE_EXIT, next))))
            break;
        at = next;
    }
    part->found.reached = (struct uftrace_cut){part->found.reached.offset + (size_t)(at - in.at), time};
    return (size_t)(at - in.at);
}

static struct error *skim(struct part *part, struct uftrace_cut from)
{
    struct findings *found = &part->found;
    *found = (struct findings){.start = from.offset, .reached = from};
    part->sightings.count = 0;
    part->epoch_end = 0;
    while (found->reached.offset < part->end && !found->is_cut_off) {
        struct cursor in;
        TRY(uftrace_file_at(&part->file, found->reached.offset, &in));
        size_t roomy = cursor_left(&in) < UFTRACE_RECORD_LIMIT ? 0 : cursor_left(&in) - UFTRACE_RECORD_LIMIT + 1;
        if (!found->has_calls || !skim_quickly(part, in, MIN(roomy, part->end - found->reached.offset)))
            TRY(skim_slowly(part, in));
    }
    return NULL;
}

// Takes the first place that looks like a call of the task for one.
static struct error *guess_start(struct part *part, uint64_t *out)
{
    enum { LONGEST_TIME_BITS = 48 };
    struct cursor in;
    TRY(uftrace_file_at(&part->file, part->start, &in));
    *out = part->start;
    for (uint64_t time = cursor_u64(&in), word; !in.failed; time = word, *out += sizeof(word)) {
        word = cursor_u64(&in);
        if (uftrace_is_call(word) && !((time - part->listed_time) >> LONGEST_TIME_BITS) &&
            uftrace_may_be_code(part->pass->folder, word >> UFTRACE_ADDRESS_SHIFT))
            return NULL;
    }
    *out = part->start;
    return NULL;
}

// ---- The stages ----

static bool take_slice(void *context)
{
    struct part *part = context;
    struct pass *pass = part->pass;
    if (pass->next == pass->order.count)
        return false;
    part->task = pass->order.items[pass->next].task;
    uint64_t size = task_of(part)->data_size;
    if (!pass->next_offset)
        pass->listed_time = task_of(part)->start;
    part->listed_time = pass->listed_time;
    part->start = pass->next_offset;
    part->end = MIN(part->start + SLICE_SIZE, size);
    pass->next += part->end == size;
    pass->next_offset = part->end == size ? 0 : part->end;
    uftrace_file_choose(&part->file, pass->folder, part->task, MIN(part->end + UFTRACE_RECORD_LIMIT, size));
    return true;
}

static bool skim_slice(void *context)
{
    struct part *part = context;
    struct uftrace_cut from = {0};
    if (!part->start || !(part->error = guess_start(part, &from.offset)))
        part->error = skim(part, from);
    return true;
}

static void end_task(struct pass *pass, const struct part *part)
{
    struct recording *recording = pass->folder->recording;
    const char *name = basename(part->file.path);
    pass->folder->tasks.items[part->task].end = pass->reached.offset;
    if (pass->reached.offset < task_of(part)->data_size)
        recording_warn(recording, "%s is cut off after byte %" PRIu64 "; this is all that it holds", name,
                       pass->reached.offset);
    if (pass->lost_count)
        recording_warn(recording, "uftrace lost %" PRIu64 " records of %s", pass->lost_count, name);
    pass->reached = (struct uftrace_cut){0};
    pass->lost_count = 0;
}

static struct error *add_findings(struct pass *pass, const struct part *part)
{
    const struct findings *found = &part->found;
    struct uftrace_task *own = &pass->folder->tasks.items[part->task];
    struct task *task = &pass->folder->recording->tasks.items[part->task];
    vector_each (sighting, &part->sightings)
        TRY(uftrace_learn(pass->folder, sighting->epoch, sighting->key));
    if (!own->cuts.count || found->reached.offset > found->start)
        vector_push(&own->cuts, pass->reached);
    if (found->has_calls && !own->first.word) {
        own->first = found->first;
        own->first_offset = found->first_offset;
        task->start = found->first.time;
    }
    pass->reached = (struct uftrace_cut){found->reached.offset, MAX(pass->reached.time, found->reached.time)};
    pass->lost_count += found->lost_count;
    task->end = found->has_calls ? pass->reached.time : task->end;
    if (part->end == task->data_size)
        end_task(pass, part);
    return NULL;
}

static bool add_slice(void *context)
{
    struct part *part = context;
    struct pass *pass = part->pass;
    const struct findings *found = &part->found;
    if (part->error || found->start != pass->reached.offset ||
        (found->has_calls && found->first.time < pass->reached.time)) {
        error_destroy(MOVE(part->error));
        forget(part);
        if ((pass->error = skim(part, pass->reached)))
            return false;
    }
    pthread_mutex_lock(&pass->lock);
    pass->error = add_findings(pass, part);
    pthread_mutex_unlock(&pass->lock);
    return !pass->error;
}

// ---- All the tasks ----

static int compare_generations(const void *left, const void *right)
{
    const struct generation *a = left, *b = right;
    return a->depth != b->depth ? COMPARE(a->depth, b->depth)
           : a->pid != b->pid   ? COMPARE(a->pid, b->pid)
                                : COMPARE(a->task, b->task);
}

// All of a process's threads come before its children, and those in the order in which they were forked.
static void order_tasks(struct pass *pass)
{
    const struct uftrace_folder *folder = pass->folder;
    SCOPED(memory) size_t *depths = NEW_ARRAY(size_t, folder->processes.count);
    for (size_t i = 0; i < folder->processes.count; i++) {
        const struct uftrace_process *parent = uftrace_find_process(folder, folder->processes.items[i].parent_pid);
        depths[i] = parent ? depths[parent - folder->processes.items] + 1 : 0;
    }
    for (uint32_t task = 0; task < folder->tasks.count; task++)
        vector_push(&pass->order, (struct generation){depths[folder->tasks.items[task].process],
                                                      folder->recording->tasks.items[task].pid, task});
    vector_sort(&pass->order, compare_generations);
}

// A task that made no call has no file.
struct error *uftrace_measure_files(struct uftrace_folder *folder)
{
    SCOPED(uftrace_file) struct uftrace_file file = {0};
    for (uint32_t task = 0; task < folder->tasks.count; task++) {
        uftrace_file_choose(&file, folder, task, 0);
        struct stat status = {0};
        if (stat(file.path, &status) == 0 && !S_ISREG(status.st_mode))
            return error_new("%s: not a regular file", file.path);
        folder->recording->tasks.items[task].data_size = (uint64_t)status.st_size;
    }
    return NULL;
}

static struct error *skim_all(struct pass *pass, size_t count)
{
    static const struct relay_stage stages[] = {{take_slice, true}, {skim_slice, false}, {add_slice, true}};
    SCOPED(memory) struct part *parts = NEW_ARRAY(struct part, count);
    for (size_t i = 0; i < count; i++)
        parts[i].pass = pass;
    workers_relay(parts, sizeof(*parts), count, stages, COUNT_OF(stages));
    for (struct part *part = parts; part < parts + count; part++) {
        uftrace_file_fini(&part->file);
        vector_fini(&part->sightings);
        address_map_fini(&part->seen);
        error_destroy(part->error);
    }
    return pass->error;
}

struct error *uftrace_survey(struct uftrace_folder *folder, size_t jobs)
{
    uint64_t size = 0;
    vector_each (task, &folder->recording->tasks)
        size += task->data_size;
    struct pass pass = {folder, PTHREAD_MUTEX_INITIALIZER};
    order_tasks(&pass);
    struct error *error = skim_all(&pass, MIN(workers_count(jobs), size / SLICE_SIZE + 1));
    for (size_t i = 0; !error && i < pass.order.count; i++)
        error = uftrace_follow_forks(folder, pass.order.items[i].task);
    vector_fini(&pass.order);
    return error;
}

// task.txt, which says when each thread, fork, exec and dlopen came, and the files that it refers to.
#include "base/clock.h"
#include "base/text.h"
#include "formats/uftrace/folder.h"

struct line {
    size_t number;
    uint64_t time;
    const char *text;
};

typedef VECTOR(struct line) line_vector;

// What follows a key such as " pid=", or the empty text.
static const char *field(const char *line, const char *key)
{
    const char *at = strstr(line, key);
    return at ? at + strlen(key) : "";
}

static int32_t id_field(const char *line, const char *key)
{
    return (int32_t)strtol(field(line, key), NULL, 10);
}

// A quoted name is the last thing on its line.
static const char *name_field(struct uftrace_folder *folder, const char *line, const char *key)
{
    const char *name = field(line, key), *quote = strrchr(name, '"');
    return string_pool_add_sized(&folder->recording->pool, name, quote ? (size_t)(quote - name) : strlen(name));
}

struct uftrace_process *uftrace_find_process(const struct uftrace_folder *folder, int32_t pid)
{
    uint64_t number = map_get(&folder->process_numbers, (uint32_t)pid);
    return number ? &folder->processes.items[number - 1] : NULL;
}

static struct uftrace_process *add_process(struct uftrace_folder *folder, int32_t pid, int32_t parent_pid)
{
    vector_push(&folder->processes, (struct uftrace_process){pid, parent_pid});
    *map_put(&folder->process_numbers, (uint32_t)pid) = folder->processes.count;
    return vector_last(&folder->processes);
}

static struct uftrace_epoch *begin_epoch(struct uftrace_folder *folder, struct uftrace_process *process, uint64_t time)
{
    struct uftrace_epoch *epoch = *vector_push(&folder->epochs, NEW(struct uftrace_epoch));
    epoch->program = "";
    address_map_init(&epoch->functions);
    vector_push(&process->periods, (struct uftrace_period){process->periods.count ? time : 0, epoch});
    return epoch;
}

// One that the file does not introduce has nothing mapped.
static struct uftrace_process *process_of(struct uftrace_folder *folder, int32_t pid)
{
    struct uftrace_process *process = uftrace_find_process(folder, pid);
    if (!process)
        begin_epoch(folder, process = add_process(folder, pid, 0), 0);
    return process;
}

static void add_task(struct uftrace_folder *folder, const struct uftrace_process *process, int32_t tid, uint64_t time)
{
    uint64_t *number = map_put(&folder->task_numbers, (uint32_t)tid);
    if (!*number) {
        vector_push(
            &folder->recording->tasks,
            (struct task){
                .pid = process->pid, .tid = tid, .parent_pid = process->parent_pid, .start = time, .end = time});
        vector_push(&folder->tasks, (struct uftrace_task){(uint32_t)(process - folder->processes.items)});
        *number = folder->tasks.count;
    }
    folder->recording->tasks.items[*number - 1].name = basename(vector_last(&process->periods)->epoch->program);
}

static void add_mapping(struct uftrace_folder *folder, struct uftrace_epoch *epoch, struct uftrace_mapping mapping)
{
    enum { CODE_LIMIT = 1 << 30 }; // of one file
    vector_push(&epoch->mappings, mapping);
    uint64_t first = mapping.start >> UFTRACE_CODE_SHIFT;
    for (uint64_t i = 0; i <= (MIN(mapping.end - mapping.start, CODE_LIMIT) >> UFTRACE_CODE_SHIFT) + 1; i++)
        folder->code[(uint16_t)(first + i)] = true;
}

// The lines are those of /proc/PID/maps, one for each file, with its build id after it.
static struct error *read_mappings(struct uftrace_folder *folder, const char *session, struct uftrace_epoch *epoch)
{
    enum { FIELDS_BEFORE_PATH = 5 };
    SCOPED(memory) char *name = memory_format("sid-%s.map", session), *text = NULL;
    TRY(uftrace_read_file(folder, name, false, &text, NULL));
    for (char *rest = text, *line; (line = uftrace_next_line(&rest));) {
        char *path = line, *end = NULL, *build_id = strstr(line, " build-id:");
        struct uftrace_mapping mapping = {strtoull(line, &end, 16)};
        if (*end != '-')
            continue;
        mapping.end = strtoull(end + 1, NULL, 16);
        if (build_id)
            *build_id = '\0';
        for (size_t i = 0; i < FIELDS_BEFORE_PATH; i++) {
            path += strcspn(path, " ");
            path += strspn(path, " ");
        }
        mapping.module = uftrace_add_module(folder, path, build_id ? build_id + strlen(" build-id:") : "");
        folder->modules.items[mapping.module].is_executable |= strcmp(path, epoch->program) == 0;
        add_mapping(folder, epoch, mapping);
    }
    return NULL;
}

static struct error *begin_session(struct uftrace_folder *folder, const struct line *line)
{
    int32_t pid = id_field(line->text, " pid=");
    struct uftrace_process *process = uftrace_find_process(folder, pid);
    const char *id = field(line->text, " sid=");
    SCOPED(memory) char *session = memory_format("%.*s", (int)strspn(id, "0123456789abcdef"), id);
    if (!folder->epochs.count)
        recording_add_fact(folder->recording, FACT_PROCESS, "session", session);
    struct uftrace_epoch *epoch = begin_epoch(folder, process ? process : add_process(folder, pid, 0), line->time);
    epoch->program = name_field(folder, line->text, " exename=\"");
    return read_mappings(folder, session, epoch);
}

static void add_child(struct uftrace_folder *folder, const struct line *line)
{
    int32_t pid = id_field(line->text, " pid="), parent_pid = id_field(line->text, " ppid=");
    struct uftrace_process *parent = process_of(folder, parent_pid);
    struct uftrace_epoch *epoch = vector_last(&parent->periods)->epoch;
    parent->last_fork_time = MAX(line->time, 1);
    // A pid that is used again goes on in the same file.
    struct uftrace_process *child = uftrace_find_process(folder, pid);
    child = child ? child : add_process(folder, pid, parent_pid);
    vector_push(&child->periods, (struct uftrace_period){child->periods.count ? line->time : 0, epoch});
    add_task(folder, child, pid, line->time);
}

static void add_library(struct uftrace_folder *folder, const struct line *line)
{
    int32_t tid = id_field(line->text, " tid=");
    uint64_t task = map_get(&folder->task_numbers, (uint32_t)tid);
    struct uftrace_process *process =
        task ? &folder->processes.items[folder->tasks.items[task - 1].process] : process_of(folder, tid);
    const struct uftrace_epoch *before = vector_last(&process->periods)->epoch;
    struct uftrace_epoch *epoch = begin_epoch(folder, process, line->time);
    epoch->before = before;
    epoch->program = before->program;
    uint32_t module = uftrace_add_module(folder, name_field(folder, line->text, " libname=\""), "");
    add_mapping(folder, epoch,
                (struct uftrace_mapping){strtoull(field(line->text, " base="), NULL, 16), UINT64_MAX, module});
}

static struct error *apply_line(struct uftrace_folder *folder, const struct line *line)
{
    if (text_starts_with(line->text, "SESS "))
        return begin_session(folder, line);
    if (text_starts_with(line->text, "TASK "))
        add_task(folder, process_of(folder, id_field(line->text, " pid=")), id_field(line->text, " tid="), line->time);
    if (text_starts_with(line->text, "FORK "))
        add_child(folder, line);
    if (text_starts_with(line->text, "DLOP "))
        add_library(folder, line);
    return NULL;
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->number, b->number);
}

static struct error *list_lines(const struct uftrace_folder *folder, char *text, line_vector *lines)
{
    size_t number = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        number++;
        line[strcspn(line, "\r")] = '\0';
        char *end = NULL;
        uint64_t seconds = strtoull(field(line, " timestamp="), &end, 10);
        if (*end == '.')
            vector_push(lines, (struct line){number, seconds * SECOND + strtoull(end + 1, NULL, 10), line});
        else if (line[strspn(line, " \t")])
            return error_new("%s/task.txt: line %zu has no timestamp", folder->recording->path, number);
    }
    vector_sort(lines, compare_lines);
    return NULL;
}

static void add_unlisted_task(struct uftrace_folder *folder, const char *file_name)
{
    char *end = NULL;
    int32_t tid = (int32_t)strtol(file_name, &end, 10);
    if (tid <= 0 || strcmp(end, ".dat") != 0 || map_get(&folder->task_numbers, (uint32_t)tid))
        return;
    recording_warn(folder->recording, "task.txt does not list %d; it is taken for a thread of the first process", tid);
    add_task(folder, folder->processes.count ? folder->processes.items : process_of(folder, tid), tid, 0);
}

struct error *uftrace_read_tasks(struct uftrace_folder *folder)
{
    SCOPED(memory) char *text = NULL;
    TRY(uftrace_read_file(folder, "task.txt", false, &text, NULL));
    SCOPED(vector) line_vector lines = {0};
    TRY(list_lines(folder, text, &lines));
    vector_each (line, &lines)
        TRY(apply_line(folder, line));
    vector_each (name, &folder->file_names)
        add_unlisted_task(folder, *name);
    return NULL;
}

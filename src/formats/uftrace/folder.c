#include "formats/uftrace/folder.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/wait.h>

#define INFO_MAGIC "Ftrace!"

struct info_header {
    char magic[sizeof(INFO_MAGIC)];
    uint32_t version;
    uint16_t size;
    uint8_t byte_order, class; // as in ELF
    uint64_t features;
};

enum { FEATURE_KERNEL = 1 << 2, FEATURE_RELATIVE_SYMBOLS = 1 << 5 };
enum { FORMAT_VERSION = 4, TEXT_LIMIT = 1 << 30 };

struct error *uftrace_read_file(const struct uftrace_folder *folder, const char *name, bool may_lack, char **text,
                                size_t *size)
{
    SCOPED(memory) char *path = memory_format("%s/%s", folder->recording->path, name);
    if (!may_lack || access(path, F_OK) == 0)
        return file_read_whole(path, TEXT_LIMIT, text, size);
    *text = NEW(char);
    if (size)
        *size = 0;
    return NULL;
}

char *uftrace_next_line(char **rest)
{
    return strsep(rest, "\r\n");
}

// ---- The info file ----

// Each line whose start is in this table becomes a fact, under the name that `uftrace info` gives it.
static const struct {
    const char *prefix, *key;
    enum fact_group group;
    const char *suffix;
} fact_rows[] = {
    {"uftrace_version:", "uftrace version", FACT_SYSTEM, ""},
    {"record_date:", "recorded on", FACT_SYSTEM, ""},
    {"cmdline:", "cmdline", FACT_SYSTEM, ""},
    {"cpuinfo:desc=", "cpu info", FACT_SYSTEM, ""},
    {"cpuinfo:nr_cpus=", "number of cpus", FACT_SYSTEM, ""},
    {"meminfo:", "memory info", FACT_SYSTEM, ""},
    {"loadinfo:", "system load", FACT_SYSTEM, " (1 / 5 / 15 min)"},
    {"osinfo:kernel=", "kernel version", FACT_SYSTEM, ""},
    {"osinfo:hostname=", "hostname", FACT_SYSTEM, ""},
    {"osinfo:distro=", "distro", FACT_SYSTEM, ""},
    {"exename:", "exe image", FACT_PROCESS, ""},
    {"build_id:", "build id", FACT_PROCESS, ""},
    {"pattern_type:", "pattern", FACT_PROCESS, ""},
    {"elapsed_time:", "elapsed time", FACT_PROCESS, ""},
    {"usageinfo:systime=", "system time", FACT_PROCESS, " sec"},
    {"usageinfo:usrtime=", "user time", FACT_PROCESS, " sec"},
    {"usageinfo:ctxsw=", "context switch", FACT_PROCESS, ""},
    {"usageinfo:maxrss=", "max rss", FACT_PROCESS, " KB"},
    {"usageinfo:pagefault=", "page fault", FACT_PROCESS, ""},
    {"usageinfo:iops=", "disk iops", FACT_PROCESS, ""},
};

// What follows `prefix` on the last line that starts with it, or the empty text.
static const char *value_of(const string_vector *lines, const char *prefix)
{
    for (size_t i = lines->count; i--;)
        if (text_starts_with(lines->items[i], prefix))
            return lines->items[i] + strlen(prefix);
    return "";
}

static void add_facts(struct recording *recording, const string_vector *lines)
{
    for (size_t i = 0; i < COUNT_OF(fact_rows); i++) {
        const char *value = value_of(lines, fact_rows[i].prefix);
        SCOPED(memory) char *text = memory_format("%s%s", value, fact_rows[i].suffix);
        if (*value)
            recording_add_fact(recording, fact_rows[i].group, fact_rows[i].key, text);
    }
    const char *ending = value_of(lines, "exit_status:");
    int status = (int)strtol(ending, NULL, 10);
    SCOPED(memory)
    char *text = WIFEXITED(status) ? memory_format("exited with code: %d", WEXITSTATUS(status))
                                   : memory_format("terminated by signal: %d", WTERMSIG(status));
    if (*ending && (WIFEXITED(status) || WIFSIGNALED(status)))
        recording_add_fact(recording, FACT_PROCESS, "exit status", text);
}

static void add_specs(struct uftrace_specs *specs, const string_vector *lines)
{
    enum pattern_syntax syntax = strcmp(value_of(lines, "pattern_type:"), "glob") == 0 ? SYNTAX_GLOB : SYNTAX_REGEX;
    const char *arguments = value_of(lines, "argspec:");
    uftrace_rules_add_given(&specs->arguments, text_starts_with(arguments, "lines=") ? "" : arguments, syntax);
    uftrace_rules_add_given(&specs->results, value_of(lines, "retspec:"), syntax);
    uftrace_rules_add_known(&specs->arguments, value_of(lines, "argauto:"));
    uftrace_rules_add_known(&specs->results, value_of(lines, "retauto:"));
    uftrace_enums_add(&specs->enums, value_of(lines, "enumauto:"));
    specs->is_automatic = *value_of(lines, "auto-args:") == '1';
}

static struct error *read_info(struct uftrace_folder *folder)
{
    const char *path = folder->recording->path;
    size_t size = 0;
    SCOPED(memory) char *text = NULL;
    TRY(uftrace_read_file(folder, "info", false, &text, &size));
    struct cursor in = cursor_over(text, size);
    struct info_header header;
    if (!cursor_read(&in, &header, sizeof(header)) || memcmp(header.magic, INFO_MAGIC, sizeof(header.magic)) != 0)
        return error_new("%s/info: it does not begin with uftrace's header", path);
    if (header.byte_order != ELFDATA2LSB)
        return error_new("%s/info: calltrie does not read what a big-endian machine recorded", path);
    if (header.version != FORMAT_VERSION)
        return error_new("%s/info: uftrace's format %u is not the %d that calltrie reads", path, header.version,
                         FORMAT_VERSION);
    if (header.features & FEATURE_KERNEL)
        recording_warn(folder->recording, "its kernel functions are left out");
    folder->has_relative_symbols = header.features & FEATURE_RELATIVE_SYMBOLS;
    folder->specs.word_size = header.class == ELFCLASS32 ? 4 : 8;
    SCOPED(words) struct words lines = words_split(text + MIN(header.size, size), "\r\n");
    add_facts(folder->recording, &lines.list);
    add_specs(&folder->specs, &lines.list);
    return NULL;
}

// ---- The format ----

static void destroy(struct reader *reader)
{
    struct uftrace_folder *folder = (struct uftrace_folder *)reader;
    uftrace_specs_fini(&folder->specs);
    interner_fini(&folder->module_paths);
    vector_each (module, &folder->modules)
        uftrace_module_fini(module);
    vector_each (epoch, &folder->epochs) {
        vector_fini(&(*epoch)->mappings);
        address_map_fini(&(*epoch)->functions);
        free(*epoch);
    }
    vector_each (process, &folder->processes) {
        vector_each (fork, &process->forks)
            vector_fini(&fork->stack);
        vector_fini(&process->forks);
        vector_fini(&process->periods);
    }
    vector_each (task, &folder->tasks) {
        vector_fini(&task->inherited.stack);
        vector_fini(&task->cuts);
    }
    vector_fini(&folder->modules);
    vector_fini(&folder->epochs);
    vector_fini(&folder->processes);
    vector_fini(&folder->tasks);
    vector_fini(&folder->layouts);
    map_fini(&folder->process_numbers);
    map_fini(&folder->task_numbers);
    vector_fini(&folder->file_names);
    map_fini(&folder->nameless);
    pairing_faults_fini(&folder->faults);
    free(folder);
}

// Not by its info file, which a recorder that was killed has not written.
static bool recognises(const struct input *input)
{
    return S_ISDIR(input->status.st_mode) && faccessat(input->descriptor, "task.txt", F_OK, 0) == 0;
}

static struct error *list_files(struct uftrace_folder *folder)
{
    SCOPED(memory) struct dirent **entries = NULL;
    int count = scandir(folder->recording->path, &entries, NULL, versionsort);
    if (count < 0)
        return error_system("%s", folder->recording->path);
    for (int i = 0; i < count; i++) {
        vector_push(&folder->file_names, string_pool_add(&folder->recording->pool, entries[i]->d_name));
        free(entries[i]);
    }
    return NULL;
}

static struct error *open_folder(const struct input *input, struct recording *recording)
{
    struct uftrace_folder *folder = NEW(struct uftrace_folder);
    *folder = (struct uftrace_folder){.reader = {.open_calls = uftrace_open_calls, .destroy = destroy},
                                      .recording = recording,
                                      .has_relative_symbols = true,
                                      .specs.word_size = sizeof(uint64_t),
                                      .faults = {recording, input->options->keeps_going}};
    recording->reader = &folder->reader;
    if (faccessat(input->descriptor, "info", F_OK, 0) == 0)
        TRY(read_info(folder));
    else
        recording_warn(recording, "it has no info file, so uftrace was cut off while it recorded; this is all that it "
                                  "holds");
    TRY(list_files(folder));
    TRY(uftrace_read_tasks(folder));
    TRY(uftrace_measure_files(folder));
    recording->is_unread = input->options->extent != INPUT_WHOLE;
    if (!recording->is_unread)
        TRY(uftrace_survey(folder, input->options->jobs));
    return uftrace_read_kernel_records(folder);
}

const struct format uftrace_format = {.name = "uftrace", .recognises = recognises, .open = open_folder};

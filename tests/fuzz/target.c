// The libFuzzer target: lays an input out as files in the working folder, and runs calltrie's commands on them.
// CALLTRIE_FUZZ_COMMANDS holds the commands, one to a line; __main__.py sets it for each parser.
#include "base/file.h"
#include "base/output.h"
#include "cli/analysis.h"
#include "cli/record.h"
#include "formats/calltrie/layout.h"

#include <fcntl.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void say(const char *text)
{
    fprintf(stderr, "calltrie: %s\n", text);
}

const struct notices user_notices = {say};

// What `record` does with a program before any of it runs.
static struct error *plan(void *context, char **operands, int *status)
{
    (void)status;
    const struct record_settings *settings = context;
    SCOPED(recording) struct recording *recording = recording_create(RECORDING_NAME);
    SCOPED(rules) struct rules *rules = NULL;
    TRY(rules_create(&settings->filter, &recording->catalog, &rules));
    struct planner planner;
    struct traced_file *file = NULL;
    struct error *error = planner_init(&planner, &settings->recorder.planner, rules, recording, &user_notices);
    error = error ? error : planner_open(&planner, *operands, &(struct module_place){.is_executable = true}, &file);
    if (!error)
        planner_plan(&planner, &file, 1);
    planner_fini(&planner);
    return error;
}

static const struct command plan_command = {
    .name = "plan",
    .uses = {{&tracing_group, 0}, {&filter_group, offsetof(struct record_settings, filter)}},
    .settings_size = sizeof(struct record_settings),
    .run = plan,
};

// Only commands that do no more than read.
static const struct command *const commands[] = {
    &replay_command,  &report_command,  &graph_command,  &account_command, &stack_command, &info_command, &diff_command,
    &convert_command, &extract_command, &export_command, &profgen_command, &dump_command,  &html_command, &plan_command,
};

// ASan knows nothing of mapped files, so tell it where each ends.
__typeof__(file_map_init) __real_file_map_init, __wrap_file_map_init;
__typeof__(file_map_fini) __real_file_map_fini, __wrap_file_map_fini;

struct error *__wrap_file_map_init(struct file_map *map, int descriptor, const char *path)
{
    TRY(__real_file_map_init(map, descriptor, path));
    ASAN_POISON_MEMORY_REGION(map->bytes + map->size, -map->size % (size_t)getpagesize());
    return NULL;
}

void __wrap_file_map_fini(struct file_map *map)
{
    if (map->bytes)
        ASAN_UNPOISON_MEMORY_REGION(map->bytes + map->size, -map->size % (size_t)getpagesize());
    __real_file_map_fini(map);
}

// clang counts NULL + 0 as an overflow, and every empty vector does that.
void __ubsan_handle_pointer_overflow_abort(void *place, uintptr_t base, uintptr_t result);
__typeof__(__ubsan_handle_pointer_overflow_abort) __wrap___ubsan_handle_pointer_overflow;

void __wrap___ubsan_handle_pointer_overflow(void *place, uintptr_t base, uintptr_t result)
{
    if (base || result)
        __ubsan_handle_pointer_overflow_abort(place, base, result);
}

// Otherwise no change would get past the checksums of calltrie's own format.
static void mend_checksums(char *bytes, size_t size)
{
    struct chunk_header header;
    if (size < sizeof(struct file_header) || memcmp(bytes, TRACE_MAGIC, strlen(TRACE_MAGIC)) != 0)
        return;
    for (size_t at = sizeof(struct file_header); at + sizeof(header) <= size; at += sizeof(header) + header.size) {
        memcpy(&header, bytes + at, sizeof(header));
        header.checksum = chunk_checksum(bytes + at + sizeof(header), MIN(header.size, size - at - sizeof(header)));
        header.header_checksum = chunk_header_checksum(&header);
        memcpy(bytes + at, &header, sizeof(header));
    }
}

static void write_file(const char *path, const char *bytes, size_t size)
{
    SCOPED(descriptor) int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (descriptor < 0 || !write_whole(descriptor, bytes, size))
        abort();
}

// A recording that is a folder comes as its files in a row, in the order of the names, with a mark between them.
static void write_files(const char *bytes, size_t size)
{
    static const char mark[] = "\n=next file=\n";
    SCOPED(memory) char *names = memory_format("%s", getenv("CALLTRIE_FUZZ_FILES"));
    const char *end = bytes + size;
    for (char *rest = names; rest;) {
        const char *name = strsep(&rest, "\n");
        const char *cut = rest ? memmem(bytes, (size_t)(end - bytes), mark, strlen(mark)) : NULL;
        write_file(name, bytes, (size_t)((cut ? cut : end) - bytes));
        bytes = cut ? cut + strlen(mark) : end;
    }
}

// The word % stands for the input itself.
static bool run(char *line, char *input)
{
    SCOPED(vector) VECTOR(char *) words = {0};
    for (char *word; (word = strsep(&line, " "));)
        vector_push(&words, strcmp(word, "%") == 0 ? input : word);
    vector_push(&words, NULL);
    size_t row = 0;
    while (strcmp(commands[row]->name, words.items[0]) != 0)
        if (++row == COUNT_OF(commands))
            abort();
    SCOPED(invocation) struct invocation invocation = {0};
    if (invocation_init(&invocation, commands[row], words.items))
        abort();
    SCOPED(error) struct error *error = commands[row]->run(invocation.settings, invocation.operands, &(int){0});
    if (error)
        say(error_text(error));
    return !error;
}

static void give_up(int number)
{
    (void)number;
    abort();
}

// libFuzzer's own limit is of wall time, which on a busy machine says little.
static void limit_processor_time(time_t seconds)
{
    signal(SIGPROF, give_up);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    limit_processor_time(5);
    SCOPED(memory) char *copy = memcpy(NEW_ARRAY(char, size + 1), bytes, size);
    mend_checksums(copy, size);
    write_files(copy, size);
    SCOPED(memory) char *lines = memory_format("%s", getenv("CALLTRIE_FUZZ_COMMANDS"));
    char *rest = lines;
    // What the first command refuses is not worth the time of the others.
    if (run(strsep(&rest, "\n"), copy))
        while (rest)
            run(strsep(&rest, "\n"), copy);
    limit_processor_time(0);
    return 0;
}

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/analysis.h"
#include "pgo/profgen.h"
#include "sample/burst/branch_sampler.h"

#include <inttypes.h>

// The branches of one burst are alike, so a profile needs many bursts however high its counts are.
enum { LEAST_SAMPLE_COUNT = 500 };

struct settings {
    const char *output, *binary, *format, *duration, *recording;
    uint32_t pid, frequency;
};

#define AT(member) offsetof(struct settings, member)

static const struct option_group pgo_group = {
    "Profile",
    (const struct option_row[]){
        {"output", 'o', OPTION_TEXT, AT(output), "FILE", "the profile (default: NAME.prof, or NAME.afdo for gcc)"},
        {"binary", 0, OPTION_TEXT, AT(binary), "FILE", "what to optimise, if that is a library or a child of PROGRAM"},
        {"format", 0, OPTION_TEXT, AT(format), "NAME", "extbinary, text or gcc (default: what the compiler reads)"},
        {"pid", 'p', OPTION_NUMBER, AT(pid), "PID", "sample this running process, until Ctrl-C"},
        {"duration", 0, OPTION_TEXT, AT(duration), "SECONDS", "stop then, and send PROGRAM a SIGTERM"},
        {"freq", 'F', OPTION_NUMBER, AT(frequency), "RATE", "bursts a second (default: 250)"},
        {"keep", 0, OPTION_TEXT, AT(recording), "FILE", "keep the recording, so that profgen can merge several"},
        {0},
    },
};

static struct error *find_binary(const struct settings *settings, char **program, char **path)
{
    if (settings->binary) {
        *path = memory_format("%s", settings->binary);
        return NULL;
    }
    if (*program)
        return process_find(*program, path);
    SCOPED(memory) char *link = memory_format("/proc/%u/exe", settings->pid);
    *path = realpath(link, NULL);
    return *path ? NULL : error_system("-p: cannot find the program of process %u", settings->pid);
}

// gcc's start-up files leave its name in every binary, so another compiler's name decides.
static struct error *check_compiler(const char *path, bool *is_gcc)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    SCOPED(error) struct error *error = elf_file_open(path, &file);
    if (error)
        return error_new("%s; --binary names what is to be optimised", error_text(error));
    struct cursor comments = elf_file_section_bytes(file, ".comment");
    bool has_gcc = false, has_llvm = probes_are_in(file);
    while (cursor_left(&comments)) {
        const char *comment = cursor_string(&comments);
        has_gcc |= text_starts_with(comment, "GCC:");
        has_llvm |= strstr(comment, "clang version") || text_starts_with(comment, "rustc version");
    }
    *is_gcc = has_gcc && !has_llvm;
    return NULL;
}

static void say_verdict(const struct profgen *profgen, const char *output)
{
    double lack = MAX(profgen->options.least_density / profgen->density,
                      (double)LEAST_SAMPLE_COUNT / (double)profgen->sample_count);
    SCOPED(memory)
    char *verdict = lack <= 1 ? memory_format("that is enough")
                              : memory_format("that is too few: run %.1f times as long, or raise -F", lack + 0.05);
    notices_say(&user_notices, "%s: from %" PRIu64 " samples, with a density of %.0f; %s", output,
                profgen->sample_count, profgen->density, verdict);
}

static void say_command(const struct profgen *profgen, const char *output)
{
    const char *probes = profgen->subject->has_probes ? " -fpseudo-probe-for-profiling" : "";
    notices_say(&user_notices, "now build with the flags that you had, and the profile:");
    if (profgen->options.format == PROFILE_GCC)
        notices_say(&user_notices, "  gcc -O2 -g -fauto-profile=%s ...", output);
    else
        notices_say(&user_notices, "  clang -O2 -g%s -fprofile-sample-use=%s ...", probes, output);
}

// What is wrong with single samples is for profgen to tell.
static void stay_silent(const char *text)
{
    (void)text;
}

static struct error *prepare(const struct settings *settings, const char *binary, struct profgen **out)
{
    static const struct notices silence = {stay_silent};
    struct profgen_options options = PROFGEN_DEFAULTS;
    bool is_gcc = false;
    TRY(check_compiler(binary, &is_gcc));
    options.subject.path = binary;
    options.format = is_gcc ? PROFILE_GCC : PROFILE_EXTENSIBLE;
    if (settings->format)
        TRY(profile_format_parse("--format", settings->format, &options.format));
    options.unwinder.ignores_stacks = options.format == PROFILE_BINARY;
    options.copies_across_units = true;
    TRY(profgen_create(&options, &silence, out));
    if (options.format == PROFILE_BINARY && (*out)->subject->has_probes)
        return error_new("--format: binary cannot hold a profile with probes; choose extbinary or text");
    if (options.format != PROFILE_GCC && !is_gcc && !(*out)->subject->has_probes)
        notices_say(&user_notices, "%s was built without -fpseudo-probe-for-profiling, which gives a better profile",
                    binary);
    return NULL;
}

static struct error *record(const struct settings *settings, char **program, int descriptor, int *status)
{
    int32_t pid = (int32_t)settings->pid;
    struct sampler_options options = {.path = settings->recording ? settings->recording : "the recording",
                                      .descriptor = descriptor,
                                      .frequency = settings->frequency,
                                      .branch_type = PERF_SAMPLE_BRANCH_ANY,
                                      .follows_branches = true,
                                      .program = *program ? program : NULL,
                                      .pids = {&pid, pid != 0}};
    if (settings->duration)
        TRY(text_to_period("--duration", settings->duration, SECOND, &options.duration));
    return sampler_run(&options, &user_notices, status, NULL);
}

static struct error *run(void *context, char **operands, int *status)
{
    const struct settings *settings = context;
    if (!*operands == !settings->pid)
        return error_new("name a program to run, or give -p PID");
    SCOPED(memory) char *binary = NULL;
    SCOPED(profgen) struct profgen *profgen = NULL;
    TRY(find_binary(settings, operands, &binary));
    TRY(prepare(settings, binary, &profgen));
    SCOPED(memory)
    char *usual = memory_format("%s.%s", basename(binary), profgen->options.format == PROFILE_GCC ? "afdo" : "prof");
    const char *output = settings->output ? settings->output : usual;
    TRY(analysis_check_output(&(struct analysis_settings){.output = output}, binary));
    // Better to learn before a long run that the profile cannot be written. The draft must not outlive this check: the
    // program would see it.
    SCOPED(replacement) struct replacement *trial = NULL;
    TRY(replacement_create(output, DEFFILEMODE, &trial));
    replacement_destroy(MOVE(trial));

    SCOPED(descriptor) int recording = -1;
    TRY(settings->recording ? file_create_recording(settings->recording, &recording)
                            : file_create_temporary(&recording));
    TRY(record(settings, operands, recording, status));
    TRY(profgen_add_perf_data(profgen, "the recording", recording));
    SCOPED(pager) struct pager *file = NULL;
    TRY(pager_create_file(NULL, output, DEFFILEMODE, &file));
    TRY(profgen_write(profgen, &file->out));
    TRY(pager_finish(file));
    say_verdict(profgen, output);
    say_command(profgen, output);
    return NULL;
}

const struct command pgo_command = {
    .name = "pgo",
    .operands = "[PROGRAM [ARGUMENT...]]",
    .summary = "Run a program, sample its branches, and write the profile with which a compiler optimises it.",
    .uses = {{&pgo_group, 0}},
    .settings_size = sizeof(struct settings),
    .runs_program = true,
    .run = run,
};

#include "base/text.h"
#include "cli/analysis.h"
#include "views/branch_script.h"

struct settings {
    struct analysis_settings analysis;
    const char *format;
};

static const struct option_group export_group = {
    "Export",
    (const struct option_row[]){
        {"format", 0, OPTION_TEXT, offsetof(struct settings, format), "NAME",
         "perfscript: branch samples, for llvm-profgen"},
        {0},
    },
};

static struct error *print_branches(const char *path, struct output *out)
{
    SCOPED(descriptor) int descriptor = -1;
    SCOPED(perf_file) struct perf_file *file = NULL;
    struct stat status;
    TRY(file_open_regular(path, &status, &descriptor));
    TRY(perf_file_open(path, descriptor, &file));
    TRY(branch_script_print(file, out));
    if (file->is_cut)
        notices_say(&user_notices, "warning: %s: is cut off; the samples up to there are used", path);
    return NULL;
}

static struct error *export_perf_script(const struct settings *settings, char **operands)
{
    SCOPED(vector) string_vector paths = {0};
    TRY(analysis_list_inputs(&settings->analysis, operands, &paths));
    SCOPED(pager) struct pager *pager = NULL;
    TRY(analysis_open_output(&settings->analysis, S_IRUSR | S_IWUSR, &pager));
    vector_each (path, &paths) {
        TRY(analysis_check_output(&settings->analysis, *path));
        TRY(print_branches(*path, &pager->out));
    }
    return pager_finish(pager);
}

static const struct {
    const char *name;
    struct error *(*write)(const struct settings *settings, char **operands);
} formats[] = {
    {"perfscript", export_perf_script},
};

static struct error *run(void *context, char **operands, int *status)
{
    (void)status;
    const struct settings *settings = context;
    size_t row = 0;
    TRY(text_choose("--format", settings->format ? settings->format : "", formats, &row));
    return formats[row].write(settings, operands);
}

const struct command export_command = {
    .name = "export",
    .operands = "[RECORDING...]",
    .summary = "Write a recording in another tool's format.",
    .uses = {{&export_group, 0}, {&input_group, 0}, {&output_group, 0}, {&display_group, 0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};

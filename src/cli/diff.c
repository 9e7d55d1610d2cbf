#include "views/diff/diff.h"

#include "base/text.h"
#include "cli/analysis.h"
#include "views/flame_svg.h"
#include "views/page.h"

// Apart from 1, which is any error, and 2, which is a misuse.
enum { EXIT_GREW = 3 };

struct settings {
    struct analysis_settings analysis;
    struct diff_options diff;
    struct dot_options dot;
    const char *format, *maps[SIDE_COUNT];
    bool normalizes;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option_group diff_group = {
    "Diff",
    (const struct option_row[]){
        {"format", 0, OPTION_TEXT, SETTING(format), "NAME",
         "text, json, svg, html or dot (default: by the ending of -o)"},
        {"paths", 0, OPTION_FLAG, SETTING(diff.by_path), NULL, "a row for each call path, not each function"},
        {"sort", 's', OPTION_TEXT, SETTING(diff.sort), "KEY",
         "by the change of total, self or count, or by name\n"
         "                              (default: total; with --paths, self)"},
        {"top", 0, OPTION_TEXT, SETTING(diff.top), "COUNT", "only so many rows; 0 for all (default: all, or 50 paths)"},
        {"normalize", 0, OPTION_FLAG, SETTING(normalizes), NULL, "compare shares: scale A to the total of B"},
        {"fail-above", 0, OPTION_TEXT, SETTING(diff.fail_above), "PERCENT",
         "exit with 3 if the total or a function grew by more than this\n"
         "                              share of A, beyond sampling noise"},
        {"instr-map-1", 0, OPTION_TEXT, SETTING(maps[SIDE_A]), "FILE", "as -m, for A"},
        {"instr-map-2", 0, OPTION_TEXT, SETTING(maps[SIDE_B]), "FILE", "as -m, for B"},
        {"deduce-sibling-calls", 0, OPTION_IGNORED},
        {0},
    },
};

enum diff_format { DIFF_TEXT, DIFF_JSON, DIFF_SVG, DIFF_HTML, DIFF_DOT };

static struct error *choose_format(const struct settings *settings, size_t *out)
{
    static const char *const names[] = {"text", "json", "svg", "html", "dot"};
    if (settings->format)
        return text_choose("--format", settings->format, names, out);
    const char *ending = settings->analysis.output ? strrchr(settings->analysis.output, '.') : NULL;
    for (*out = DIFF_DOT; *out != DIFF_TEXT && !(ending && strcasecmp(ending + 1, names[*out]) == 0);)
        --*out;
    return NULL;
}

static struct error *open_sides(const struct settings *settings, char **operands, struct analysis *a,
                                struct analysis *b)
{
    SCOPED(vector) string_vector paths = {0};
    if (settings->analysis.inputs.count || *operands)
        TRY(analysis_list_inputs(&settings->analysis, operands, &paths));
    if (paths.count != SIDE_COUNT)
        return error_new("diff takes two recordings: A, and then B");
    TRY(analysis_open_other(a, &settings->analysis, paths.items[SIDE_A], settings->maps[SIDE_A]));
    TRY(analysis_open_other(b, &settings->analysis, paths.items[SIDE_B], settings->maps[SIDE_B]));
    TRY(analysis_open_output(&settings->analysis, DEFFILEMODE, &b->pager));
    b->out = &b->pager->out;
    return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
    struct settings *settings = context;
    SCOPED(analysis) struct analysis a = {0};
    SCOPED(analysis) struct analysis b = {0};
    SCOPED(comparison) struct comparison comparison = {0};
    size_t format = DIFF_TEXT;
    TRY(choose_format(settings, &format));
    TRY(diff_check(&settings->diff));
    if (format == DIFF_DOT && settings->normalizes)
        return error_new("--normalize does not go with dot");
    settings->analysis.wants_sources = format == DIFF_HTML;
    settings->analysis.outlives_reader = settings->diff.fail_above;
    TRY(open_sides(settings, operands, &a, &b));
    if (format != DIFF_DOT || settings->diff.fail_above)
        TRY(comparison_init(&comparison, a.query, b.query, settings->normalizes));
    if (format == DIFF_DOT)
        TRY(diff_print_dot(a.query, b.query, &settings->dot, b.out));
    else if (format == DIFF_SVG)
        flame_svg_print_comparison(&comparison, b.out);
    else if (format == DIFF_HTML)
        page_print_comparison(&comparison, b.out);
    else
        TRY(diff_print_table(&comparison, &settings->diff, format == DIFF_JSON, b.out));
    TRY(analysis_end(&b, true));
    analysis_warn(&a);
    struct error *verdict = diff_judge(&comparison, &settings->diff);
    *status = verdict ? EXIT_GREW : 0;
    return verdict;
}

const struct command diff_command = {
    .name = "diff",
    .operands = "A B",
    .summary = "Compare two recordings: what B takes, less what A takes.",
    .uses = {{&diff_group, 0}, {&dot_group, SETTING(dot)}, ANALYSIS_USES},
    .settings_size = sizeof(struct settings),
    .run = run,
};

#include "views/info.h"

#include "views/table.h"

#include <inttypes.h>

enum { EXAMPLE_LIMIT = 5 };

static void print_title(const char *title, struct output *out)
{
    output_format(out, "# %s\n# ", title);
    output_repeat(out, '=', strlen(title));
    output_text(out, "\n");
}

static void print_facts(const struct recording *recording, enum fact_group group, struct output *out)
{
    vector_each (fact, &recording->facts) {
        if (fact->group != group)
            continue;
        output_text(out, "# ");
        output_printable(out, fact->key);
        output_format(out, "%*s: ", (int)(20 - MIN(strlen(fact->key), 20)), "");
        output_printable(out, fact->value);
        output_text(out, "\n");
    }
}

static void print_task_list(const struct recording *recording, struct output *out)
{
    output_format(out, "# %-20s: %zu\n# %-20s: ", "number of tasks", recording->tasks.count, "task list");
    vector_each (task, &recording->tasks) {
        output_format(out, "%s%d(", task > recording->tasks.items ? ", " : "", task->tid);
        output_printable(out, task->name);
        output_text(out, ")");
    }
    output_text(out, "\n");
}

static bool is_failure(enum omission omission)
{
    return omission > OMITTED_NOT_INSTRUMENTED;
}

struct census {
    size_t counts[OMISSION_COUNT], library_calls;
    function_id examples[OMISSION_COUNT][EXAMPLE_LIMIT];
};

static void print_census(struct catalog *catalog, const struct module *module, const struct census *census,
                         struct output *out)
{
    size_t total = 0;
    for (size_t omission = 0; omission < OMISSION_COUNT; omission++)
        total += census->counts[omission];
    if (!total && !census->library_calls)
        return;
    output_text(out, "# ");
    output_printable(out, module->path);
    output_format(out, ": %zu of %zu functions traced, and calls to %zu in libraries\n", census->counts[OMITTED_NOT],
                  total, census->library_calls);
    for (enum omission omission = OMITTED_NOT + 1; omission < OMISSION_COUNT; omission++) {
        size_t count = census->counts[omission];
        if (!count)
            continue;
        output_format(out, "# %8zu  %s", count, omission_text(omission));
        for (size_t i = 0; is_failure(omission) && i < MIN(count, EXAMPLE_LIMIT); i++)
            output_format(out, "%s%s", i ? ", " : ": ", catalog_name(catalog, census->examples[omission][i]));
        output_text(out, is_failure(omission) && count > EXAMPLE_LIMIT ? ", ... (--unpatched lists all)\n" : "\n");
    }
}

static void print_modules(struct catalog *catalog, struct output *out)
{
    SCOPED(memory) struct census *censuses = NEW_ARRAY(struct census, catalog->modules.count);
    vector_each (function, &catalog->functions) {
        struct census *census = &censuses[function->module];
        if (function->is_library_call)
            census->library_calls += !function->omission;
        else if (census->counts[function->omission]++ < EXAMPLE_LIMIT)
            census->examples[function->omission][census->counts[function->omission] - 1] =
                (function_id)(function - catalog->functions.items);
    }
    for (size_t i = 0; i < catalog->modules.count; i++)
        print_census(catalog, &catalog->modules.items[i], &censuses[i], out);
}

static void print_tasks(const struct recording *recording, struct output *out)
{
    // The headings are uftrace's, which do not line up with the columns.
    static const struct table_column columns[] = {
        {.width = 23}, {.width = -7, .gap = "  "}, {0}, {.width = -16, .gap = "  "}, {.width = 11}};
    SCOPED(table) struct table table = {out, .gap = " "};
    table_add_all(&table, columns, COUNT_OF(columns));
    output_text(out, "#         TIMESTAMP       FLAGS     TID    TASK              DATA SIZE\n");
    vector_each (task, &recording->tasks) {
        char start[AMOUNT_ROOM];
        *put_timestamp(start, task->start) = '\0';
        table_figure(&table, start);
        table_text(&table, task->tid == task->pid ? "process" : "thread");
        table_format_figure(&table, "[%6d]", task->tid);
        table_foreign_text(&table, task->name);
        table_format_figure(&table, "%.3f MB", (double)task->data_size / (1 << 20));
    }
}

static void print_symbols(struct catalog *catalog, bool of_library_calls, struct output *out)
{
    output_text(out, of_library_calls ? "\n\nDynamic symbols\n===============\n" : "Normal symbols\n==============\n");
    size_t index = 0;
    vector_each (function, &catalog->functions)
        if (function->is_library_call == of_library_calls)
            output_format(out, "[%2zu] %#" PRIx64 ": %s (size: %u)\n", index++, function->address,
                          catalog_name(catalog, (function_id)(function - catalog->functions.items)), function->size);
}

static void print_unpatched(struct catalog *catalog, struct output *out)
{
    for (function_id id = 0; id < catalog->functions.count; id++) {
        const struct function *function = catalog_function(catalog, id);
        if (!is_failure(function->omission))
            continue;
        output_format(out, "%s@", catalog_name(catalog, id));
        output_printable(out, catalog_module_name(catalog, id));
        output_format(out, " (size: %u): %s\n", function->size, omission_text(function->omission));
    }
}

void info_print(struct recording *recording, const struct info_options *options, struct output *out)
{
    if (options->tasks)
        print_tasks(recording, out);
    if (options->symbols) {
        print_symbols(&recording->catalog, false, out);
        print_symbols(&recording->catalog, true, out);
    }
    if (options->unpatched)
        print_unpatched(&recording->catalog, out);
    if (options->tasks || options->symbols || options->unpatched)
        return;
    print_title("system information", out);
    print_facts(recording, FACT_SYSTEM, out);
    output_text(out, "#\n");
    print_title("process information", out);
    if (recording->samples && recording->is_unread)
        output_format(out, "# %-20s: see --task\n", "task list");
    else
        print_task_list(recording, out);
    print_facts(recording, FACT_PROCESS, out);
    if (recording->samples || recording->is_unread)
        return;
    output_text(out, "#\n");
    print_title("traced functions", out);
    print_modules(&recording->catalog, out);
}

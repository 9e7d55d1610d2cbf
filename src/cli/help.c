#include "cli/help.h"

enum { HELP_COLUMN = 30 };

#define PURPOSE "along which call paths a native program's time goes"
#define SYNOPSIS "[COMMAND] [OPTION...] [PROGRAM [ARGUMENT...]]"

static const char *const examples[][2] = {
    {"calltrie -C free ./prog", "which call paths reach free?"},
    {"calltrie record ./prog && calltrie report", "which functions take the time?"},
    {"calltrie sample ./prog && calltrie html", "a flame graph, at almost no cost"},
};

void help_list_options(const struct command *command, bound_vector *out)
{
    SCOPED(vector) bound_vector all = {0};
    command_bind_options(command, &all);
    vector_each (option, &all)
        if (option->row->help && option->row->type != OPTION_IGNORED && option->row->type != OPTION_UNSUPPORTED)
            vector_push(out, *option);
}

void help_print_flat(const char *text, const char *escaped, const char *quote, struct output *out)
{
    for (; *text; text++) {
        output_text(out, strchr(escaped, *text) ? "\\" : "");
        if (*text == '\'')
            output_text(out, quote);
        else
            output_bytes(out, *text == '\n' ? " " : text, 1);
        if (*text == '\n')
            text += strspn(text + 1, " ");
    }
}

static char *usage_of(const struct bound_option *option)
{
    const struct option_row *row = option->row;
    char letter[] = {'-', option->letter, ',', ' ', '\0'};
    bool is_choice = row->type == OPTION_CHOICE;
    const char *sign = is_choice ? "[=" : row->argument ? "=" : "";
    return memory_format("%s--%s%s%s%s", option->letter ? letter : "", row->name, sign,
                         row->argument ? row->argument : "", is_choice ? "]" : "");
}

static void print_overview(struct command_list commands, struct output *out)
{
    output_format(out, "Usage: calltrie " SYNOPSIS "\nShows " PURPOSE ".\n\nCommands (the default is %s):\n",
                  commands.items[0]->name);
    for (size_t i = 0; i < commands.count; i++)
        output_format(out, "  %-9s%s\n", commands.items[i]->name, commands.items[i]->summary);
    output_text(out, "\nExamples:\n");
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        output_format(out, "  %-45s%s\n", examples[i][0], examples[i][1]);
    output_text(out, "\n'calltrie COMMAND --help' lists a command's options.\n");
}

void help_print(struct command_list commands, const struct command *command, struct output *out)
{
    if (!command) {
        print_overview(commands, out);
        return;
    }
    output_format(out, "Usage: calltrie %s [OPTION...] %s\n%s\n", command->name, command->operands, command->summary);
    SCOPED(vector) bound_vector options = {0};
    help_list_options(command, &options);
    vector_each (option, &options) {
        if (option == options.items || option->group != option[-1].group)
            output_format(out, "\n%s:\n", option->group->title);
        SCOPED(memory) char *usage = usage_of(option);
        int indent = option->letter ? 2 : 6, width = indent + (int)strlen(usage);
        bool fits = width < HELP_COLUMN - 1;
        output_format(out, "%*s%s%s%*s%s\n", indent, "", usage, fits ? "" : "\n", HELP_COLUMN - (fits ? width : 0), "",
                      option->row->help);
    }
}

// `before` is markup.
static void print_roff(const char *before, const char *text, struct output *out)
{
    output_format(out, "%s\\&", before);
    help_print_flat(text, "-\\", "\\(aq", out);
    output_text(out, "\n");
}

static void print_manual_overview(struct command_list commands, struct output *out)
{
    output_text(out,
                ".SH NAME\ncalltrie \\- show " PURPOSE "\n.SH SYNOPSIS\n.B calltrie\n" SYNOPSIS "\n.SH COMMANDS\n");
    output_format(out, "The default is\n.BR %s .\n", commands.items[0]->name);
    for (size_t i = 0; i < commands.count; i++) {
        output_format(out, ".TP\n.BR calltrie\\-%s (1)\n", commands.items[i]->name);
        print_roff("", commands.items[i]->summary, out);
    }
    output_text(out, ".SH EXAMPLES\n");
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        print_roff(".TP\n\\fB", examples[i][0], out);
        print_roff("\\fR", examples[i][1], out);
    }
    output_text(out, ".SH SEE ALSO\nThe manual is installed in share/doc/calltrie.\n");
}

void help_print_manual(struct command_list commands, const struct command *command, struct output *out)
{
    output_format(out, ".TH calltrie%s%s 1 \"\" \"calltrie " CALLTRIE_VERSION "\"\n.nh\n.ad l\n", command ? "\\-" : "",
                  command ? command->name : "");
    if (!command) {
        print_manual_overview(commands, out);
        return;
    }
    output_format(out, ".SH NAME\ncalltrie\\-%s \\- ", command->name);
    print_roff("", command->summary, out);
    output_format(out, ".SH SYNOPSIS\n.B calltrie %s\n", command->name);
    print_roff("[OPTION...] ", command->operands, out);
    output_text(out, ".SH OPTIONS\n");
    SCOPED(vector) bound_vector options = {0};
    help_list_options(command, &options);
    vector_each (option, &options) {
        if (option == options.items || option->group != option[-1].group)
            print_roff(".SS ", option->group->title, out);
        SCOPED(memory) char *usage = usage_of(option);
        print_roff(".TP\n\\fB", usage, out);
        print_roff("\\fR", option->row->help, out);
    }
    output_text(out, ".SH SEE ALSO\n.BR calltrie (1)\n");
}

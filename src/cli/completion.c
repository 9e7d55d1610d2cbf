#include "base/text.h"
#include "cli/help.h"

// The words that an option takes, parted by blanks; NULL unless they are a fixed few. The caller frees it.
static char *choices_of(const struct option_row *row)
{
    if (!row->argument || !strchr(row->argument, '|') || strpbrk(row->argument, "ABCDEFGHIJKLMNOPQRSTUVWXYZ[ "))
        return NULL;
    char *choices = memory_format("%s", row->argument);
    for (char *bar = choices; (bar = strchr(bar, '|'));)
        *bar = ' ';
    return choices;
}

static void print_names(struct command_list commands, const char *separator, struct output *out)
{
    for (size_t i = 0; i < commands.count; i++)
        output_format(out, "%s%s", i ? separator : "", commands.items[i]->name);
}

static void print_bash_command(const struct command *command, const char *label, struct output *out)
{
    SCOPED(vector) bound_vector options = {0};
    help_list_options(command, &options);
    output_format(out, "    %s)\n        options='--help", label);
    vector_each (option, &options)
        output_format(out, " --%s", option->row->name);
    output_text(out, "'\n        case $previous in\n");
    vector_each (option, &options) {
        SCOPED(memory) char *choices = choices_of(option->row);
        if (choices)
            output_format(out, "        --%s) choices='%s' ;;\n", option->row->name, choices);
    }
    output_text(out, "        esac ;;\n");
}

static void print_bash(struct command_list commands, struct output *out)
{
    output_text(out, "_calltrie() {\n"
                     "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} options choices\n"
                     "    [[ $word == = ]] && word=\n"
                     "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
                     "    case ${COMP_WORDS[1]} in\n");
    for (size_t i = commands.count; i-- > 0;)
        print_bash_command(commands.items[i], i ? commands.items[i]->name : "*", out);
    output_text(out, "    esac\n    ((COMP_CWORD == 1)) && choices='");
    print_names(commands, " ", out);
    output_text(out, "'\n"
                     "    [[ $word == -* ]] && choices=$options\n"
                     "    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n"
                     "}\ncomplete -o default -F _calltrie calltrie\n");
}

static void print_zsh_option(const struct bound_option *option, bool is_letter, struct output *out)
{
    const struct option_row *row = option->row;
    SCOPED(memory) char *choices = choices_of(row);
    if (is_letter)
        output_format(out, " \\\n        '*-%c%s[", option->letter, row->argument ? "+" : "");
    else
        output_format(out, " \\\n        '*--%s%s[", row->name, row->argument ? "=" : "");
    help_print_flat(row->help, "[]\\", "'\\''", out);
    if (row->argument)
        output_format(out, "]%s:value:%s%s%s'", row->type == OPTION_CHOICE ? ":" : "", choices ? "(" : "_files",
                      choices ? choices : "", choices ? ")" : "");
    else
        output_text(out, "]'");
}

static void print_zsh(struct command_list commands, struct output *out)
{
    output_text(out, "#compdef calltrie\n(( CURRENT == 2 )) && compadd ");
    print_names(commands, " ", out);
    output_text(out, "\ncase $words[2] in\n");
    for (size_t i = commands.count; i-- > 0;) {
        SCOPED(vector) bound_vector options = {0};
        help_list_options(commands.items[i], &options);
        output_format(out, "%s)\n    _arguments -s '*:file:_files'", i ? commands.items[i]->name : "*");
        vector_each (option, &options) {
            print_zsh_option(option, false, out);
            if (option->letter)
                print_zsh_option(option, true, out);
        }
        output_text(out, " ;;\n");
    }
    output_text(out, "esac\n");
}

static void print_fish_description(const char *text, struct output *out)
{
    output_text(out, " -d '");
    help_print_flat(text, "\\'", "'", out);
    output_text(out, "'\n");
}

static void print_fish(struct command_list commands, struct output *out)
{
    for (size_t i = 0; i < commands.count; i++) {
        const struct command *command = commands.items[i];
        output_format(out, "complete -c calltrie -n __fish_use_subcommand -a %s", command->name);
        print_fish_description(command->summary, out);
        SCOPED(vector) bound_vector options = {0};
        help_list_options(command, &options);
        vector_each (option, &options) {
            SCOPED(memory) char *choices = choices_of(option->row);
            output_format(out, "complete -c calltrie -n '%s__fish_seen_subcommand_from %s' -l %s",
                          i ? "" : "__fish_use_subcommand; or ", command->name, option->row->name);
            if (option->letter)
                output_format(out, " -s %c", option->letter);
            if (choices)
                output_format(out, " -x -a '%s'", choices);
            else
                output_text(out, option->row->argument ? " -r" : "");
            print_fish_description(option->row->help, out);
        }
    }
}

struct error *help_print_completion(struct command_list commands, const char *shell, struct output *out)
{
    static const struct {
        const char *name;
        void (*print)(struct command_list commands, struct output *out);
    } shells[] = {{"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};
    size_t row = 0;
    TRY(text_choose("help --completion", shell, shells, &row));
    shells[row].print(commands, out);
    return NULL;
}

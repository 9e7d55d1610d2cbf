#include "cli/options.h"

#include "base/file.h"
#include "base/text.h"

#include <getopt.h>

enum { FIRST_ROW_CODE = 256 };

void command_bind_options(const struct command *command, bound_vector *out)
{
    for (const struct option_use *use = command->uses; use < command->uses + OPTION_USE_LIMIT && use->group; use++)
        for (const struct option_row *row = use->group->rows; row->name; row++) {
            struct bound_option option = {row, use->group, use->offset + row->offset, row->letter};
            bool is_taken = false;
            vector_each (earlier, out) {
                is_taken |= strcmp(earlier->row->name, row->name) == 0;
                if (earlier->letter == row->letter)
                    option.letter = 0;
            }
            if (!is_taken)
                vector_push(out, option);
        }
}

// A choice may stand apart from its option, but only its own words are taken that way.
static const char *read_choice(const struct option_row *row, char **arguments)
{
    if (optarg)
        return optarg;
    SCOPED(words) struct words words = words_split(row->argument, "|");
    if (arguments[optind] && text_in(arguments[optind], words.list.items, words.list.count))
        return arguments[optind++];
    return "";
}

struct error *options_parse_truth(const char *name, const char *text, bool *out)
{
    static const char *const truths[] = {"false", "true", "0", "1"};
    size_t row = 1;
    SCOPED(memory) char *what = memory_format("--%s", name);
    if (text && *text)
        TRY(text_choose(what, text, truths, &row));
    *out = row % 2;
    return NULL;
}

static struct error *parse_number(const char *name, const char *text, uint32_t *out)
{
    SCOPED(memory) char *what = memory_format("--%s", name);
    uint64_t number = UINT32_MAX;
    if (strcmp(text, "-1") != 0)
        TRY(text_to_number(what, text, 0, UINT32_MAX, &number));
    *out = (uint32_t)number;
    return NULL;
}

static struct error *apply(const struct bound_option *option, void *settings, char **arguments)
{
    const struct option_row *row = option->row;
    void *place = (char *)settings + option->offset;
    if (row->type == OPTION_UNSUPPORTED)
        return error_new("--%s is not supported%s%s", row->name, row->help ? ": " : "", row->help ? row->help : "");
    if (row->type == OPTION_NUMBER)
        return parse_number(row->name, optarg, place);
    if (row->type == OPTION_FLAG)
        TRY(options_parse_truth(row->name, optarg, place));
    if (row->type == OPTION_NAME)
        *(const char **)place = row->name;
    if (row->type == OPTION_TEXT || row->type == OPTION_CHOICE)
        *(const char **)place = row->type == OPTION_TEXT ? optarg : read_choice(row, arguments);
    if (row->type == OPTION_LETTERED)
        vector_push((string_vector *)place, &row->letter);
    if (row->type == OPTION_LIST || row->type == OPTION_LETTERED)
        vector_push((string_vector *)place, optarg);
    return NULL;
}

struct getopt_tables {
    VECTOR(char) letters;
    VECTOR(struct option) names;
};

static void getopt_tables_fini(struct getopt_tables *tables)
{
    vector_fini(&tables->letters);
    vector_fini(&tables->names);
}
SCOPE_FINISHES(getopt_tables)

static struct getopt_tables make_tables(const struct command *command, const bound_vector *options)
{
    struct getopt_tables tables = {0};
    vector_append(&tables.letters, command->runs_program ? "+:h" : ":h", 2U + command->runs_program);
    vector_push(&tables.names, (struct option){"help", no_argument, NULL, 'h'});
    vector_each (option, options) {
        int argument = !option->row->argument ? (command->has_llvm_syntax ? optional_argument : no_argument)
                       : option->row->type == OPTION_CHOICE ? optional_argument
                                                            : required_argument;
        vector_push(&tables.names, (struct option){option->row->name, argument, NULL,
                                                   FIRST_ROW_CODE + (int)(option - options->items)});
        if (option->letter && command->has_llvm_syntax) {
            // As a name, so that a misspelt option is not taken for this letter and a value.
            option->letter_name[0] = option->letter;
            vector_push(&tables.names, *vector_last(&tables.names))->name = option->letter_name;
        } else if (option->letter) {
            vector_push(&tables.letters, option->letter);
            vector_append(&tables.letters, "::", (size_t)argument);
        }
    }
    vector_push(&tables.letters, '\0');
    vector_push(&tables.names, (struct option){0});
    return tables;
}

static struct error *misuse(const struct command *command, int code, char **arguments)
{
    char letter[] = {'-', (char)optopt, '\0'};
    const char *name = optopt && optopt < FIRST_ROW_CODE ? letter : arguments[optind - 1];
    const char *fault = code == ':'                ? "needs a value"
                        : optopt >= FIRST_ROW_CODE ? "takes no value"
                                                   : "is not an option";
    return error_new("%s %s; see 'calltrie %s --help'", name, fault, command->name);
}

static struct error *expand_files(struct invocation *invocation, char **arguments)
{
    for (; *arguments; arguments++) {
        if (**arguments != '@') {
            vector_push(&invocation->arguments, *arguments);
            continue;
        }
        if (access(*arguments + 1, R_OK) != 0)
            return error_system("%s", *arguments + 1);
        char *text = *vector_push(&invocation->files, file_text(*arguments + 1));
        text += text_mark_size(text);
        for (char *rest = NULL, *word; (word = strtok_r(text, " \t\r\n", &rest)); text = NULL)
            vector_push(&invocation->arguments, word);
    }
    vector_push(&invocation->arguments, NULL);
    return NULL;
}

struct error *invocation_init(struct invocation *invocation, const struct command *command, char **arguments)
{
    *invocation = (struct invocation){.command = command, .settings = memory_zeroed(1, command->settings_size)};
    if (command->defaults)
        memcpy(invocation->settings, command->defaults, command->settings_size);
    if (command->has_llvm_syntax) {
        TRY(expand_files(invocation, arguments));
        arguments = invocation->arguments.items;
    }
    SCOPED(vector) bound_vector options = {0};
    command_bind_options(command, &options);
    SCOPED(getopt_tables) struct getopt_tables tables = make_tables(command, &options);
    int count = 0;
    // This spelling of llvm-xray's would otherwise be a row of letters.
    for (; arguments[count]; count++)
        if (!command->runs_program && strcmp(arguments[count], "-keep_going") == 0)
            arguments[count] = "--keep_going";
    optind = 0;
    __auto_type parse = command->has_llvm_syntax ? getopt_long_only : getopt_long;
    for (int code; (code = parse(count, arguments, tables.letters.items, tables.names.items, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return misuse(command, code, arguments);
        invocation->wants_help |= code == 'h';
        vector_each (option, &options)
            if (code == option->letter || code == FIRST_ROW_CODE + (option - options.items))
                TRY(apply(option, invocation->settings, arguments));
    }
    invocation->operands = arguments + optind;
    return NULL;
}

void invocation_fini(struct invocation *invocation)
{
    SCOPED(vector) bound_vector options = {0};
    if (invocation->command)
        command_bind_options(invocation->command, &options);
    vector_each (option, &options)
        if (option->row->type == OPTION_LIST || option->row->type == OPTION_LETTERED)
            vector_fini((string_vector *)((char *)invocation->settings + option->offset));
    vector_each (text, &invocation->files)
        free(*text);
    vector_fini(&invocation->files);
    vector_fini(&invocation->arguments);
    free(invocation->settings);
}

bool options_are_given(const void *settings, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (((const uint8_t *)settings)[i])
            return true;
    return false;
}

#include "base/text.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/minder.h"
#include "cli/pager.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

static const struct command *const commands[] = {
    &live_command,    &record_command,  &sample_command,  &top_command,   &replay_command,
    &report_command,  &graph_command,   &account_command, &stack_command, &info_command,
    &convert_command, &extract_command, &profgen_command, &pgo_command,   &export_command,
    &dump_command,    &html_command,    &diff_command,    &tui_command,
};

enum { EXIT_MISUSE = 2 };

static void say(const char *text)
{
    SCOPED(memory) char *safe = text_printable(text);
    minder_say(safe);
}

const struct notices user_notices = {say};

static void run_out_of_memory(void)
{
    fputs("calltrie: out of memory\n", stderr);
    _exit(EXIT_FAILURE);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    return NULL;
}

// `words` are what follows `calltrie help`: a command, --man and a command, or --completion and a shell.
static struct error *print_help(const char *const *words, bool is_version)
{
    struct command_list list = {commands, COUNT_OF(commands)};
    SCOPED(pager) struct pager *pager = NULL;
    TRY(pager_create("no", true, &pager));
    if (is_version)
        output_text(&pager->out, "calltrie " CALLTRIE_VERSION "\n");
    else if (*words && strcmp(*words, "--man") == 0)
        help_print_manual(list, find_command(words[1]), &pager->out);
    else if (*words && strcmp(*words, "--completion") == 0)
        TRY(help_print_completion(list, words[1] ? words[1] : "", &pager->out));
    else
        help_print(list, find_command(*words), &pager->out);
    return pager_finish(pager);
}

// Options may stand before the command's name, as in `calltrie -t 1ms replay`. Moves such a name to the front.
static void bring_command_forward(char **arguments)
{
    SCOPED(invocation) struct invocation trial = {0};
    SCOPED(error) struct error *error = invocation_init(&trial, &live_command, arguments);
    if (error || !find_command(*trial.operands) || strcmp(trial.operands[-1], "--") == 0)
        return;
    char *name = *trial.operands;
    memmove((void *)(arguments + 2), (void *)(arguments + 1),
            (size_t)(trial.operands - arguments - 1) * sizeof(char *));
    arguments[1] = name;
}

static struct error *run(char **arguments, int *status)
{
    const char *first = arguments[1] ? arguments[1] : "help";
    bool is_version = strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0;
    if (is_version || strcmp(first, "help") == 0)
        return print_help((const char *const *)arguments + (arguments[1] ? 2 : 1), is_version);
    if (!find_command(first))
        bring_command_forward(arguments);
    const struct command *named = find_command(arguments[1]);
    SCOPED(invocation) struct invocation invocation = {0};
    *status = EXIT_MISUSE;
    TRY(invocation_init(&invocation, named ? named : &live_command, arguments + (named != NULL)));
    *status = 0;
    if (invocation.wants_help)
        return print_help((const char *[]){named ? named->name : NULL, NULL}, false);
    // A program that is run has the terminal to itself.
    if (!invocation.command->runs_program)
        minder_start();
    struct error *error = invocation.command->run(invocation.settings, invocation.operands, status);
    minder_stop();
    return error;
}

// Ends the way the traced program did, but leaves its core dump alone.
static int end_by_signal(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return 128 + number;
}

int main(int count, char **arguments)
{
    memory_on_exhaustion(run_out_of_memory);
    int status = 0;
    SCOPED(error) struct error *error = count ? run(arguments, &status) : error_new("no arguments at all");
    if (error)
        say(error_text(error));
    return status < 0 ? end_by_signal(-status) : status ? status : error ? EXIT_FAILURE : EXIT_SUCCESS;
}

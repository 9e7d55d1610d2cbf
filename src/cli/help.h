// What the option tables say, as --help, man pages and shell completions.
#pragma once

#include "cli/options.h"

struct command_list {
    const struct command *const *items; // the first is the default
    size_t count;
};

// With no `command`, these give the overview.
void help_print(struct command_list commands, const struct command *command, struct output *out);
void help_print_manual(struct command_list commands, const struct command *command, struct output *out);
// `shell` is bash, zsh or fish.
MUST_CHECK struct error *help_print_completion(struct command_list commands, const char *shell, struct output *out);

// For both halves: the options that have a help text.
void help_list_options(const struct command *command, bound_vector *out);
// The text on one line, with a backslash before each character in `escaped`. `'` becomes `quote`.
void help_print_flat(const char *text, const char *escaped, const char *quote, struct output *out);

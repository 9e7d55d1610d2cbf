// Commands and their options, as tables. They drive both the parser and the help.
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "base/vector.h"

#include <stdbool.h>

enum option_type {
    OPTION_FLAG,        // sets a bool
    OPTION_NUMBER,      // sets a uint32_t; -1 stands for the largest
    OPTION_TEXT,        // sets a const char *
    OPTION_CHOICE,      // the same, but the value may be left out, and is then empty
    OPTION_NAME,        // sets a const char * to the option's own name
    OPTION_LIST,        // adds to a string_vector
    OPTION_LETTERED,    // adds a pointer to its letter, and then the value
    OPTION_IGNORED,     // a peer's flag that has nothing to do here
    OPTION_UNSUPPORTED, // a peer's flag that is refused; `help` is what to do instead, or NULL
};

struct option_row {
    const char *name;
    char letter; // zero for none
    enum option_type type;
    size_t offset;        // of what it sets, in the group's struct
    const char *argument; // NULL if it takes none; for a choice, words parted by |
    const char *help;     // NULL keeps it out of the help
};

struct option_group {
    const char *title;
    const struct option_row *rows; // up to one with no name
};

// A group's struct, within a command's settings. Where two groups have a letter or name, the earlier one gets it.
struct option_use {
    const struct option_group *group;
    size_t offset;
};

enum { OPTION_USE_LIMIT = 12 };

struct command {
    const char *name, *operands, *summary;
    struct option_use uses[OPTION_USE_LIMIT];
    size_t settings_size;
    const void *defaults; // of the settings; NULL for all zeroes
    bool runs_program;    // so that options end at the first operand
    // One dash does for two, letters do not combine, a flag may be given =true or =false, and @FILE stands for the
    // words in the file.
    bool has_llvm_syntax;
    // `operands` ends in NULL. `status` starts as zero: set it to an exit status, or minus a signal to end by.
    struct error *(*run)(void *settings, char **operands, int *status);
};

// An option as one command has it.
struct bound_option {
    const struct option_row *row;
    const struct option_group *group;
    size_t offset;
    char letter;
    char letter_name[2];
};

typedef VECTOR(struct bound_option) bound_vector;

void command_bind_options(const struct command *command, bound_vector *out);

// A parsed command line.
struct invocation {
    const struct command *command;
    void *settings;
    char **operands;
    bool wants_help;
    VECTOR(char *) arguments; // with each @FILE replaced
    VECTOR(char *) files;     // their texts
};

// `arguments` ends in NULL, and its first is skipped. Release the invocation even on failure.
MUST_CHECK struct error *invocation_init(struct invocation *invocation, const struct command *command,
                                         char **arguments);
void invocation_fini(struct invocation *invocation);
SCOPE_FINISHES(invocation)

// The value that LLVM's tools let a flag have. NULL and the empty text are true.
MUST_CHECK struct error *options_parse_truth(const char *name, const char *text, bool *out);

// Whether any option has set a part of these settings, which started out as all zeroes.
bool options_are_given(const void *settings, size_t size);

// Runs a program that keeps our standard streams and gets the signals that are sent to us. One at a time.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

// What a shell exits with when it cannot start a program.
enum { STATUS_NOT_EXECUTABLE = 126, STATUS_NOT_FOUND = 127 };

struct process_options {
    const char *path;
    char **arguments;
    char **environment; // NULL for our own
    bool no_randomize;
    void (*on_signal)(void); // called in a handler when the program ends or a signal arrives; may be NULL
};

struct child {
    pid_t pid;
    bool has_ended;
    int status; // once it has ended: its exit status, or minus the signal
    struct rusage usage;
    char *path;
    int channel;
};

// As a shell would: on PATH, unless the name has a slash. A name that is not on PATH may be in the current folder.
MUST_CHECK struct error *process_find(const char *name, char **path);

// The child exists, and waits for child_release() before it runs the program.
MUST_CHECK struct error *child_create(const struct process_options *options, struct child **out);
MUST_CHECK struct error *child_release(struct child *child);
// Its two halves, for a tracer, which must serve the child in between. The second blocks until the exec or the end.
void child_let_go(struct child *child);
MUST_CHECK struct error *child_check_start(struct child *child);
// For a tracer, which does the waiting itself. `status` is as wait4() gave it.
void child_note_end(struct child *child, int status, const struct rusage *usage);
// Never blocks.
bool child_has_ended(struct child *child);
// Whether we have been told to stop, by Ctrl-C for one, since this was last asked.
bool child_take_interruption(void);
// Ends a child that was never released, waits for any other, and gives signals their earlier meaning.
void child_destroy(struct child *child);
SCOPE_DESTROYS(child)

// What a child does to our signals, for work that has none.
void signals_catch(void);
void signals_release(void);
// Whether this signal has come since this was last asked. From then on it is ours, and is not passed to the child.
bool signals_take_own(int number);

// Standard output, through a pager and in colour if it is a terminal; or a file in its place.
#pragma once

#include "base/output.h"
#include "base/replacement.h"

#include <sys/types.h>

struct pager {
    struct output out;
    bool pages;               // once there is output
    pid_t process;            // zero for none
    struct replacement *file; // NULL for standard output
};

// `color` is the text of --color, or NULL.
MUST_CHECK struct error *pager_parse_color(const char *color, bool *out);
MUST_CHECK struct error *pager_create(const char *color, bool no_pager, struct pager **out);
// `mode` is for a new file. An earlier one stays as it is unless pager_finish() succeeds.
MUST_CHECK struct error *pager_create_file(const char *color, const char *path, mode_t mode, struct pager **out);
// Flushes, and waits for the user to leave the pager. A reader that has had enough is no error.
MUST_CHECK struct error *pager_finish(struct pager *pager);
void pager_destroy(struct pager *pager);
SCOPE_DESTROYS(pager)

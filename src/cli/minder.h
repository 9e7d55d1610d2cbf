// Minds a long command from a thread of its own: after a second it shows progress on a terminal's standard error, and
// it ends the process once nobody reads the output. These do nothing unless it has been started.
#pragma once

void minder_start(void);
void minder_stop(void);

// Prints a line on standard error, in the place of the progress. `text` is printable.
void minder_say(const char *text);
// For when the output begins, if it may reach the same terminal.
void minder_hide_progress(void);
// The descriptor whose reader is all that the command works for; or -1.
void minder_watch(int descriptor);
// Watches this one in its place, if any is watched.
void minder_watch_instead(int descriptor);

// Reads a recording round by round while it is being written. In each round, the recording's sources give the events
// up to some time, and go on from where those of the round before stopped. Calls stay open between rounds.
#pragma once

#include "model/recording.h"

struct follower_options {
    const char *path; // for messages
    int descriptor;   // stays the caller's; the file has at least its header
    enum demangling demangling;
    bool discards; // gives the disk space of what has been read back, which ruins the file
};

// One thread at a time, and one source for a task.
MUST_CHECK struct error *trace_follow(const struct follower_options *options, struct recording **out);
// Starts a round; no source may be open. UINT64_MAX says that the writer is done.
MUST_CHECK struct error *trace_follow_until(struct recording *recording, uint64_t time);

// LLVM's sample profile as text.
#pragma once

#include "base/output.h"
#include "model/profile.h"

void profile_write_text(const struct profile *profile, struct output *out);
// Adds the file's counts to the profile.
MUST_CHECK struct error *profile_read_text(const char *path, struct profile *profile);

// ---- Pieces of the syntax ----

enum { PLACE_TEXT_SIZE = 24 };

// OFFSET[.DISCRIMINATOR]. Returns the end.
char *profile_text_place(char *out, profile_place place);
// What is inside the brackets that `text` starts and ends with, or NULL. Cuts `text`.
char *profile_text_context_frames(char *text);
// Cuts the next frame off; NULL after the last.
char *profile_text_next_frame(char **frames);
// Cuts NAME[:PLACE] down to the name.
bool profile_text_cut_place(char *frame, profile_place *out);

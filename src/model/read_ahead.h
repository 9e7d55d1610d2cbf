// Decodes a source on a thread of its own, while its consumer works on what came before.
#pragma once

#include "model/calls.h"

// Takes over `inner`, and may return just that. Until the result is destroyed, no other source of the same recording
// may be used.
struct call_source *read_ahead_create(struct call_source *inner);

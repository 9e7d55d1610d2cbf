// Arguments and return values as text that is safe to print.
#pragma once

#include "model/catalog.h"

// Append to `out`, with no terminator. `notes` are those of the call's entry, or of its exit. Several threads may call
// at once.
void value_text_arguments(byte_vector *out, struct catalog *catalog, function_id function, struct cursor notes);
void value_text_result(byte_vector *out, struct catalog *catalog, function_id function, struct cursor notes);

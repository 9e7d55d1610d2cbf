// Strings for JSON. The text must be printable: see text_printable().
#pragma once

#include "base/output.h"

// With its quotes. `for_html` also hides each <, so that the string cannot end a script element. The caller frees it.
char *json_quote(const char *text, bool for_html);
void output_json(struct output *out, const char *text);

#include "base/json.h"

char *json_quote(const char *text, bool for_html)
{
    static const char less_than[] = "\\u003c";
    char *quoted = NEW_ARRAY(char, strlen(less_than) * strlen(text) + sizeof("\"\"")), *at = stpcpy(quoted, "\"");
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            *at++ = '\\';
        if (*text == '<' && for_html)
            at = stpcpy(at, less_than);
        else
            *at++ = *text;
    }
    *at = '"';
    return quoted;
}

void output_json(struct output *out, const char *text)
{
    SCOPED(memory) char *quoted = json_quote(text, false);
    output_text(out, quoted);
}

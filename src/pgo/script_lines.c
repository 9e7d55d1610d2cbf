#include "pgo/script_lines.h"

#include "base/line_reader.h"

#include <stddef.h>

static bool scan_prefixed(char **text, uint64_t *out)
{
    scan_word(text, "0x");
    return scan_hexadecimal(text, out);
}

// PID/TID: [START(SIZE) @ OFFSET DEVICE-OR-<BUILD ID>]: PERMISSIONS PATH
bool script_mapping_parse(char *text, struct mapping_line *out)
{
    scan_word(&text, "2");
    *out = (struct mapping_line){.pid = strtoll(text, &text, 10), .build_id = ""};
    uint64_t size = 0;
    char *at = strchr(text, '['), *end = strstr(text, "]: ");
    if (!at || !end || !scan_word(&at, "[") || !scan_prefixed(&at, &out->start) || !scan_word(&at, "(") ||
        !scan_prefixed(&at, &size) || !scan_word(&at, ") @ ") || !scan_prefixed(&at, &out->offset))
        return false;
    if (scan_word(&at, " <") && end[-1] == '>') {
        end[-1] = '\0';
        out->build_id = at;
    }
    char *permissions = end + strlen("]: "), *blank = strchr(permissions, ' ');
    if (!blank)
        return false;
    out->is_executable = memchr(permissions, 'x', (size_t)(blank - permissions));
    out->path = skip_blanks(blank);
    return true;
}

// What is known while a line's branches are read.
struct branch_scan {
    const char *end;
    uint64_t head, head_value; // the first eight characters of an earlier address, which most share, and their value
};

static inline bool scan_address(struct branch_scan *scan, char **text, uint64_t *out)
{
    enum { HEAD = sizeof(scan->head), HEAD_DIGITS = HEAD - 2, DIGIT_LIMIT = 16 };
    char *start = *text;
    if (LIKELY(scan->head && scan->end - start >= HEAD && memcmp(start, &scan->head, HEAD) == 0)) {
        size_t rest = text_hexadecimal_digits(start + HEAD, out);
        *out |= scan->head_value << 4 * (rest % DIGIT_LIMIT);
        *text += HEAD + rest;
        return rest <= DIGIT_LIMIT - HEAD_DIGITS;
    }
    if (!scan_prefixed(text, out))
        return false;
    if (start[1] == 'x' && *text - start >= HEAD) {
        memcpy(&scan->head, start, HEAD);
        scan->head_value = *out >> 4 * (*text - start - HEAD);
    }
    return true;
}

static inline char *skip_token(char *text, const char *end)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    // Eight characters at a time, while none is a blank or below that.
    for (uint64_t word = 0; end - text >= (ptrdiff_t)sizeof(word); text += sizeof(word)) {
        memcpy(&word, text, sizeof(word));
        if ((word - ones * (' ' + 1)) & ~word & ones << 7)
            break;
    }
    while ((unsigned char)*text > ' ')
        text++;
    return skip_blanks(text);
}

// 0xFROM/0xTO[/MORE] ...; returns where it stopped.
static char *read_branches(char *text, word_vector *words)
{
    struct branch_scan scan = {text + strlen(text)};
    for (uint64_t from, to; *text; text = skip_token(text, scan.end)) {
        char *start = text;
        if (!scan_address(&scan, &text, &from) || *text++ != '/' || text[0] != '0' || text[1] != 'x' ||
            !scan_address(&scan, &text, &to))
            return start;
        uint64_t *out = vector_reserve(words, 2);
        out[0] = from;
        out[1] = to;
        words->count += 2;
    }
    return text;
}

// [EVENT:] [IP] BRANCH...
static void parse_sample(char *text, struct script_line *out, word_vector *words)
{
    char *end = text + strcspn(text, " \t");
    if (end > text && end[-1] == ':') {
        out->text = text;
        end[-1] = '\0';
        text = skip_blanks(end);
    }
    char *after = text;
    if (scan_hexadecimal(&after, &out->number) && (*after == ' ' || *after == '\t'))
        text = skip_blanks(after);
    size_t first = words->count;
    bool has_rest = *read_branches(text, words);
    out->word_count = (uint32_t)(words->count - first);
    out->is_bad = has_rest && (out->word_count || strstr(text, "/0x"));
}

void script_line_parse(char *text, struct script_line *out, word_vector *words)
{
    static const char mapping_mark[] = "PERF_RECORD_MMAP";
    char *start = skip_blanks(text), *after = text;
    *out = (struct script_line){LINE_COUNT};
    if (scan_decimal(&after, &out->number) && !*after)
        return;
    after = start;
    out->kind = LINE_FRAME;
    if (scan_hexadecimal(&after, &out->number) && !*after)
        return;
    // A line that starts with a branch, as nearly all do, need not be searched.
    char *mapping = start[0] == '0' && start[1] == 'x' ? NULL : strstr(start, mapping_mark);
    *out = (struct script_line){mapping ? LINE_MAPPING : *start ? LINE_SAMPLE : LINE_BLANK};
    if (mapping)
        out->text = mapping + strlen(mapping_mark);
    else if (*start)
        parse_sample(start, out, words);
}

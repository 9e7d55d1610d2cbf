#include "symbols/symbol_lists.h"

#include "base/text.h"

static char *take_line(char **rest)
{
    char *line = *rest, *end = strchrnul(line, '\n');
    *rest = *end ? end + 1 : end;
    while (end > line && (end[-1] == '\r' || end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return line;
}

static char *take_hexadecimal(char *at, uint64_t *out)
{
    at += text_read_hexadecimal(at, out) - at;
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

bool symbol_list_read_kernel_line(char *line, struct symbol *out)
{
    *out = (struct symbol){.type = STT_FUNC};
    char *at = take_hexadecimal(line, &out->address);
    if (!out->address || !*at || !strchr("TtWw", *at) || (at[1] != ' ' && at[1] != '\t'))
        return false;
    out->name = at + 1 + strspn(at + 1, " \t");
    char *tab = strchr(out->name, '\t'); // before the name of a module
    if (tab)
        *tab = ' ';
    return true;
}

void symbol_list_read_kernel(char *text, struct symbol_table *out)
{
    struct symbol symbol;
    // The kernel lists the best of several names first.
    for (char *rest = text + text_mark_size(text); *rest;)
        if (symbol_list_read_kernel_line(take_line(&rest), &symbol)) {
            symbol.rank = (uint32_t)out->symbols.count;
            vector_push(&out->symbols, symbol);
        }
    symbol_table_sort(out);
}

static uint64_t address_of(const uint8_t *line)
{
    uint64_t address = 0;
    text_read_hexadecimal((const char *)line, &address);
    return address;
}

static const uint8_t *line_before(struct cursor text, const uint8_t *line)
{
    const uint8_t *end = memrchr(text.at, '\n', (size_t)(line - 1 - text.at));
    return end ? end + 1 : text.at;
}

// The first line whose address is above the given one, or that is a module's. The text ends with a line's end.
static const uint8_t *find_line_after(struct cursor text, uint64_t address)
{
    while (text.at < text.end) {
        const uint8_t *line = line_before(text, text.at + cursor_left(&text) / 2 + 1);
        const uint8_t *end = rawmemchr(line, '\n');
        if (address_of(line) <= address && (end == line || end[-1] != ']'))
            text.at = end + 1;
        else
            text.end = line;
    }
    return text.at;
}

struct cursor symbol_list_find_line(struct cursor text, uint64_t address)
{
    const uint8_t *after = cursor_left(&text) && text.end[-1] == '\n' ? find_line_after(text, address) : text.at;
    if (after == text.at || after == text.end || ((const char *)rawmemchr(after, '\n'))[-1] == ']')
        return cursor_over(NULL, 0);
    const uint8_t *line = line_before(text, after);
    for (uint64_t own = address_of(line); line > text.at && address_of(line_before(text, line)) == own;)
        line = line_before(text, line);
    return (struct cursor){line, rawmemchr(line, '\n')};
}

void symbol_list_read_jit(char *text, struct string_pool *names, struct symbol_table *out)
{
    for (char *rest = text + text_mark_size(text); *rest;) {
        // Where code has been replaced, the later line wins.
        struct symbol symbol = {.type = STT_FUNC, .rank = UINT32_MAX - (uint32_t)out->symbols.count};
        char *name = take_hexadecimal(take_hexadecimal(take_line(&rest), &symbol.address), &symbol.size);
        if (!symbol.size || !*name)
            continue;
        symbol.name = string_pool_add(names, name);
        vector_push(&out->symbols, symbol);
    }
    symbol_table_sort(out);
}

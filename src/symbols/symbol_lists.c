#include "symbols/symbol_lists.h"

#include "base/text.h"

static char *take_line(char **rest)
{
    char *line = *rest, *end = strchrnul(line, '\n');
    *rest = *end ? end + 1 : end;
    *(end > line && end[-1] == '\r' ? end - 1 : end) = '\0';
    return line;
}

static char *take_hexadecimal(char *at, uint64_t *out)
{
    at += text_read_hexadecimal(at, out) - at;
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

void symbol_list_read_kernel(char *text, struct symbol_table *out)
{
    for (char *rest = text + text_mark_size(text); *rest;) {
        struct symbol symbol = {.type = STT_FUNC};
        char *at = take_hexadecimal(take_line(&rest), &symbol.address);
        if (!symbol.address || !*at || !strchr("TtWw", *at) || at[1] != ' ')
            continue;
        symbol.name = at + 2;
        char *tab = strchr(at, '\t'); // before the name of a module
        if (tab)
            *tab = ' ';
        // The kernel lists the best of several names first.
        symbol.rank = (uint32_t)out->symbols.count;
        vector_push(&out->symbols, symbol);
    }
    symbol_table_sort(out);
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

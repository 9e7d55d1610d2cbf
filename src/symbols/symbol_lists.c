#include "symbols/symbol_lists.h"

#include "base/text.h"

static char *take_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = *end ? end + 1 : end;
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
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

static bool is_code_type(const char *at)
{
    return *at && strchr("TtWw", *at) && (at[1] == ' ' || at[1] == '\t');
}

bool symbol_list_is_kernel_code(char *line)
{
    uint64_t address = 0;
    return is_code_type(take_hexadecimal(line, &address));
}

bool symbol_list_read_kernel_line(char *line, struct symbol *out)
{
    *out = (struct symbol){.type = STT_FUNC};
    char *at = take_hexadecimal(line, &out->address);
    if (!out->address || !is_code_type(at))
        return false;
    char *name = at + 1 + strspn(at + 1, " \t");
    out->name = name;
    char *tab = strchr(name, '\t'); // before the name of a module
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

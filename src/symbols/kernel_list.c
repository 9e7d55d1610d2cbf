#include "symbols/kernel_list.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/symbol_lists.h"

enum { READ_SIZE = 64 << 10, MARK_STEP = 1 << 10, SIZE_LIMIT = 256 << 20 };

// A line among the kernel's own symbols.
struct mark {
    uint64_t address, offset;
};

struct known_range {
    uint64_t start, end;
    struct symbol *symbol; // NULL if it is no code
};

struct kernel_list {
    int descriptor;
    bool is_printed; // anew for each reading, so that `text` keeps all of it
    bool has_ended, is_past_own;
    VECTOR(char) text; // what was read last; a zero follows it
    size_t size;       // of all that was read
    VECTOR(struct mark) marks;
    VECTOR(struct known_range) known; // by start
    struct string_pool names;
    char *rest_text;
    struct symbol_table rest;
};

struct kernel_list *kernel_list_open(const char *path)
{
    struct stat status;
    int descriptor = -1;
    error_destroy(file_open_regular(path, &status, &descriptor));
    if (descriptor < 0)
        return NULL;
    struct kernel_list *list = NEW(struct kernel_list);
    *list = (struct kernel_list){descriptor, .is_printed = !status.st_size};
    return list;
}

void kernel_list_destroy(struct kernel_list *list)
{
    if (!list)
        return;
    close(list->descriptor);
    vector_each (range, &list->known)
        free(range->symbol);
    vector_fini(&list->text);
    vector_fini(&list->marks);
    vector_fini(&list->known);
    string_pool_fini(&list->names);
    free(list->rest_text);
    symbol_table_fini(&list->rest);
    free(list);
}

static void add_marks(struct kernel_list *list, const char *text, size_t size)
{
    for (const char *line = list->size ? strchr(text, '\n') : text, *end; line && !list->is_past_own;) {
        line += *line == '\n';
        if (!(end = strchr(line, '\n')))
            return;
        struct mark mark = {.offset = list->size + (size_t)(line - text)};
        text_read_hexadecimal(line, &mark.address);
        list->is_past_own = memchr(line, '[', (size_t)(end - line)) ||
                            (list->marks.count && mark.address < vector_last(&list->marks)->address);
        if (!list->is_past_own)
            vector_push(&list->marks, mark);
        line = (size_t)(end - text) + MARK_STEP < size ? strchr(end + MARK_STEP, '\n') : NULL;
    }
}

static void read_on(struct kernel_list *list)
{
    list->text.count = list->is_printed ? list->text.count : 0;
    char *text = vector_reserve(&list->text, READ_SIZE + 1);
    ssize_t got = TEMP_FAILURE_RETRY(read(list->descriptor, text, READ_SIZE));
    size_t size = (size_t)MAX(got, 0);
    text[size] = '\0';
    add_marks(list, text, size);
    list->text.count += size;
    list->size += size;
    list->has_ended = !size || list->size > SIZE_LIMIT;
}

// A part that has been read. The caller frees it.
static char *copy_part(const struct kernel_list *list, size_t start, size_t end)
{
    char *text = NEW_ARRAY(char, end - start + 1);
    if (list->is_printed)
        memcpy(text, list->text.items + start, end - start);
    else
        error_destroy(file_read_at(list->descriptor, "", start, text, end - start));
    return text;
}

uint64_t kernel_list_address(struct kernel_list *list, const char *name)
{
    enum { LONGEST_LINE = 1024 };
    SCOPED(memory) char *ending = memory_format(" %s\n", name);
    for (size_t seen = 0; seen < list->size || !list->has_ended; seen = list->size) {
        if (seen == list->size)
            read_on(list);
        SCOPED(memory) char *text = copy_part(list, seen - MIN(seen, LONGEST_LINE), list->size);
        const char *found = strstr(text, ending), *before = found ? memrchr(text, '\n', (size_t)(found - text)) : NULL;
        if (found) {
            uint64_t address = 0;
            text_read_hexadecimal(before ? before + 1 : text, &address);
            return address;
        }
    }
    return 0;
}

// `after` is the first mark above the address.
static struct known_range read_range(struct kernel_list *list, size_t after, uint64_t address)
{
    // The best of an address's names is its first, which may come before the mark.
    const struct mark *marks = list->marks.items;
    size_t first = after - 1;
    while (first && marks[first].address == marks[after - 1].address)
        first--;
    SCOPED(memory) char *text = copy_part(list, marks[first].offset, marks[after].offset);
    struct known_range range = {.end = marks[after].address};
    char *best = text;
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        uint64_t own = 0;
        *end = '\0';
        text_read_hexadecimal(line, &own);
        if (own > address) {
            range.end = own;
            break;
        }
        bool is_better = own > range.start || (own == range.start && !symbol_list_is_kernel_code(best));
        best = is_better ? line : best;
        range.start = MAX(range.start, own);
    }
    struct symbol symbol;
    if (symbol_list_read_kernel_line(best, &symbol)) {
        symbol.name = string_pool_add(&list->names, symbol.name);
        *(range.symbol = NEW(struct symbol)) = symbol;
    }
    return range;
}

const struct symbol *kernel_list_find(struct kernel_list *list, uint64_t address)
{
    size_t place = vector_count_up_to(&list->known, start, address);
    if (place && address < list->known.items[place - 1].end)
        return list->known.items[place - 1].symbol;
    while (!list->has_ended && !list->is_past_own &&
           (!list->marks.count || vector_last(&list->marks)->address <= address))
        read_on(list);
    size_t after = vector_count_up_to(&list->marks, address, address);
    if (!after || after == list->marks.count)
        return NULL;
    struct known_range range = read_range(list, after, address);
    struct known_range *slot = vector_reserve(&list->known, 1) - (list->known.count - place);
    memmove(slot + 1, slot, (list->known.count++ - place) * sizeof(range));
    *slot = range;
    return range.symbol;
}

const struct symbol_table *kernel_list_rest(struct kernel_list *list)
{
    if (list->rest_text)
        return &list->rest;
    while (!list->has_ended)
        read_on(list);
    // From the mark before the last, for the same reason as in read_range().
    list->rest_text = copy_part(list, list->marks.count > 1 ? vector_last(&list->marks)[-1].offset : 0, list->size);
    symbol_list_read_kernel(list->rest_text, &list->rest);
    return &list->rest;
}

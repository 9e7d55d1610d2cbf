#include "symbols/kernel_symbols.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/dso_search.h"
#include "symbols/symbol_lists.h"
#include "symbols/this_machine.h"

// In the order in which they are asked. The running kernel is last, since it takes long to print its list.
enum source_kind { SOURCE_FILE, SOURCE_GIVEN, SOURCE_CACHED, SOURCE_RUNNING, SOURCE_COUNT };

struct kernel_source {
    const struct symbol_table *table; // NULL until it is read
    struct symbol_table listed;
    char *text;
    uint64_t shift; // the kernel lies elsewhere at each boot
};

struct kernel_symbols {
    struct kernel_source sources[SOURCE_COUNT];
    bool is_running, has_sought_cache;
    struct file_map cache;
    uint64_t cache_shift;
    struct map cache_lines; // to symbols, each with its text behind it
};

// Where the source has the recording's anchor; zero if that is not known.
static uint64_t find_anchor(const struct dsos *dsos, const struct symbol_table *table, const struct binary *vmlinux)
{
    GElf_Shdr text;
    if (!dsos->anchor)
        return vmlinux && elf_file_section(vmlinux->file, ".text", &text) ? text.sh_addr : 0;
    vector_each (symbol, &table->symbols)
        if (strcmp(symbol->name, dsos->anchor) == 0)
            return symbol->address;
    return 0;
}

static char *read_text(struct dsos *dsos, enum source_kind kind)
{
    if (kind == SOURCE_GIVEN)
        return dsos->options.kallsyms ? file_text(dsos->options.kallsyms) : MOVE(dsos->kernel_text);
    // What was hit has been stored or given, if it has a name at all.
    if (dsos->kernel->is_stored || dsos->options.kallsyms)
        return NULL;
    // Modules may have been loaded again since the list was cached, so the running kernel knows them better.
    const struct file_map *cache = &dsos->kernel_symbols->cache;
    if (kind == SOURCE_CACHED && cache->bytes && !dsos->kernel_symbols->is_running)
        return memory_require(strndup((const char *)cache->bytes, cache->size));
    return kind == SOURCE_RUNNING && dsos->kernel_symbols->is_running ? file_text("/proc/kallsyms") : NULL;
}

static const struct kernel_source *source_of(struct dsos *dsos, enum source_kind kind)
{
    if (!dsos->kernel_symbols) {
        dsos->kernel_symbols = NEW(struct kernel_symbols);
        dsos->kernel_symbols->is_running = dso_search_is_running_kernel(dsos) && this_kernel_shows_addresses();
    }
    struct kernel_source *source = &dsos->kernel_symbols->sources[kind];
    if (source->table)
        return source;
    struct binary *vmlinux = kind == SOURCE_FILE ? dsos_binary(dsos, dsos->kernel) : NULL;
    source->table = vmlinux ? binary_symbols(vmlinux) : &source->listed;
    source->text = read_text(dsos, kind);
    if (source->text)
        symbol_list_read_kernel(source->text, &source->listed);
    uint64_t anchor = dsos->anchor_address ? find_anchor(dsos, source->table, vmlinux) : 0;
    source->shift = anchor ? dsos->anchor_address - anchor : 0;
    return source;
}

uint64_t kernel_symbols_shift(struct dsos *dsos)
{
    return source_of(dsos, SOURCE_FILE)->shift;
}

static void open_cache(struct dsos *dsos, struct kernel_symbols *symbols)
{
    SCOPED(memory) char *path = dso_search_cached_kernel_path(dsos);
    SCOPED(memory) char *ending = memory_format(" %s\n", dsos->anchor ? dsos->anchor : "");
    SCOPED(descriptor) int descriptor = -1;
    struct stat status;
    symbols->has_sought_cache = true;
    error_destroy(file_open_regular(path, &status, &descriptor));
    if (descriptor >= 0)
        error_destroy(file_map_init(&symbols->cache, descriptor, path));
    const char *text = (const char *)symbols->cache.bytes;
    const char *found = text ? memmem(text, symbols->cache.size, ending, strlen(ending)) : NULL;
    const char *before = found ? memrchr(text, '\n', (size_t)(found - text)) : NULL;
    uint64_t anchor = 0;
    if (found && dsos->anchor_address)
        text_read_hexadecimal(before ? before + 1 : text, &anchor);
    symbols->cache_shift = anchor ? dsos->anchor_address - anchor : 0;
}

// Parsing all of a list would take longer than the rest of a short report.
static const struct symbol *find_in_cache(struct dsos *dsos, uint64_t address, uint64_t *into)
{
    struct kernel_symbols *symbols = dsos->kernel_symbols;
    if (dsos->kernel->is_stored || dsos->options.kallsyms)
        return NULL;
    if (!symbols->has_sought_cache)
        open_cache(dsos, symbols);
    address -= symbols->cache_shift;
    struct cursor line = symbol_list_find_line(cursor_over(symbols->cache.bytes, symbols->cache.size), address);
    uint64_t *known = map_put(&symbols->cache_lines, (uintptr_t)line.at);
    if (!*known) {
        struct symbol *symbol = memory_zeroed(1, sizeof(*symbol) + cursor_left(&line) + 1);
        symbol_list_read_kernel_line(memcpy(symbol + 1, line.at, cursor_left(&line)), symbol);
        *known = (uintptr_t)symbol;
    }
    const struct symbol *symbol = (const struct symbol *)*known;
    *into = address - symbol->address;
    return symbol->name ? symbol : NULL;
}

const struct symbol *kernel_symbols_find(struct dsos *dsos, uint64_t address, uint64_t *into)
{
    enum { FUNCTION_SIZE_LIMIT = 1 << 20 }; // lists have no sizes, and the kernel ends long before its modules start
    const struct symbol *symbol =
        dsos->options.vmlinux ? NULL : symbol_table_covering(&dsos->kernel->stored, address, into);
    for (enum source_kind kind = 0; !symbol && kind < SOURCE_COUNT; kind++) {
        if (kind == SOURCE_CACHED && (symbol = find_in_cache(dsos, address, into)))
            break;
        const struct kernel_source *source = source_of(dsos, kind);
        symbol = symbol_table_covering(source->table, address - source->shift, into);
        // Modules do not move with the kernel.
        if (symbol && (*into >= FUNCTION_SIZE_LIMIT || (source->shift && strstr(symbol->name, " ["))))
            symbol = NULL;
    }
    return symbol;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    map_each (entry, &symbols->cache_lines)
        free((void *)entry->value);
    map_fini(&symbols->cache_lines);
    file_map_fini(&symbols->cache);
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        symbol_table_fini(&symbols->sources[i].listed);
        free(symbols->sources[i].text);
    }
    free(symbols);
}

#include "symbols/kernel_symbols.h"

#include "base/file.h"
#include "symbols/dso_search.h"
#include "symbols/kernel_list.h"
#include "symbols/symbol_lists.h"
#include "symbols/this_machine.h"

// In the order in which they are asked. The running kernel is last, since it takes long to print its list.
enum source_kind { SOURCE_FILE, SOURCE_GIVEN, SOURCE_CACHED, SOURCE_RUNNING, SOURCE_COUNT };

// It has a table or a list, or neither.
struct kernel_source {
    bool is_open;
    const struct symbol_table *table;
    struct kernel_list *list;
    uint64_t shift; // the kernel lies elsewhere at each boot
};

struct kernel_symbols {
    struct kernel_source sources[SOURCE_COUNT];
    bool is_running;
    char *given_text; // which may be in any order
    struct symbol_table given;
};

// Where the source has the recording's anchor; zero if that is not known.
static uint64_t find_anchor(const struct dsos *dsos, const struct kernel_source *source, const struct binary *vmlinux)
{
    GElf_Shdr text;
    if (!dsos->anchor)
        return vmlinux && elf_file_section(vmlinux->file, ".text", &text) ? text.sh_addr : 0;
    if (!source->table)
        return source->list ? kernel_list_address(source->list, dsos->anchor) : 0;
    vector_each (symbol, &source->table->symbols)
        if (strcmp(symbol->name, dsos->anchor) == 0)
            return symbol->address;
    return 0;
}

static const struct symbol_table *read_given(struct dsos *dsos, struct kernel_symbols *symbols)
{
    symbols->given_text = dsos->options.kallsyms ? file_text(dsos->options.kallsyms) : MOVE(dsos->kernel_text);
    if (!symbols->given_text)
        return NULL;
    symbol_list_read_kernel(symbols->given_text, &symbols->given);
    return &symbols->given;
}

static struct kernel_list *open_list(const struct dsos *dsos, enum source_kind kind)
{
    // What was hit has been stored or given, if it has a name at all.
    if (dsos->kernel->is_stored || dsos->options.kallsyms)
        return NULL;
    if (kind == SOURCE_RUNNING)
        return dsos->kernel_symbols->is_running ? kernel_list_open("/proc/kallsyms") : NULL;
    SCOPED(memory) char *path = dso_search_cached_kernel_path(dsos);
    return kernel_list_open(path);
}

static const struct kernel_source *source_of(struct dsos *dsos, enum source_kind kind)
{
    if (!dsos->kernel_symbols) {
        dsos->kernel_symbols = NEW(struct kernel_symbols);
        dsos->kernel_symbols->is_running = dso_search_is_running_kernel(dsos) && this_kernel_shows_addresses();
    }
    struct kernel_source *source = &dsos->kernel_symbols->sources[kind];
    if (source->is_open)
        return source;
    source->is_open = true;
    struct binary *vmlinux = kind == SOURCE_FILE ? dsos_binary(dsos, dsos->kernel) : NULL;
    if (kind == SOURCE_FILE)
        source->table = vmlinux ? binary_symbols(vmlinux) : NULL;
    else if (kind == SOURCE_GIVEN)
        source->table = read_given(dsos, dsos->kernel_symbols);
    else
        source->list = open_list(dsos, kind);
    uint64_t anchor = dsos->anchor_address ? find_anchor(dsos, source, vmlinux) : 0;
    source->shift = anchor ? dsos->anchor_address - anchor : 0;
    return source;
}

uint64_t kernel_symbols_shift(struct dsos *dsos)
{
    return source_of(dsos, SOURCE_FILE)->shift;
}

static const struct symbol *find_in(struct dsos *dsos, enum source_kind kind, uint64_t address, uint64_t *into)
{
    enum { FUNCTION_SIZE_LIMIT = 1 << 20 }; // lists have no sizes, and the kernel ends long before its modules start
    const struct kernel_source *source = source_of(dsos, kind);
    const struct symbol_table *table = source->table;
    address -= source->shift;
    const struct symbol *symbol = source->list ? kernel_list_find(source->list, address) : NULL;
    if (symbol) {
        *into = address - symbol->address;
        return symbol;
    }
    // Modules may have been loaded again since the list was cached, so the running kernel knows them better.
    if (source->list && (kind == SOURCE_RUNNING || !dsos->kernel_symbols->is_running))
        table = kernel_list_rest(source->list);
    symbol = table ? symbol_table_covering(table, address, into) : NULL;
    // Modules do not move with the kernel.
    return symbol && *into < FUNCTION_SIZE_LIMIT && !(source->shift && strstr(symbol->name, " [")) ? symbol : NULL;
}

const struct symbol *kernel_symbols_find(struct dsos *dsos, uint64_t address, uint64_t *into)
{
    const struct symbol *symbol =
        dsos->options.vmlinux ? NULL : symbol_table_covering(&dsos->kernel->stored, address, into);
    for (enum source_kind kind = 0; !symbol && kind < SOURCE_COUNT; kind++)
        symbol = find_in(dsos, kind, address, into);
    return symbol;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        kernel_list_destroy(symbols->sources[i].list);
    symbol_table_fini(&symbols->given);
    free(symbols->given_text);
    free(symbols);
}

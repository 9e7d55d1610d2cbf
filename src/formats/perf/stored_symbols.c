#include "formats/perf/stored_symbols.h"

#include "base/protobuf.h"

struct entry {
    const char *path;
    uint64_t kind, address, offset;
    bool has_offset;
    struct symbol_table table;
};

static void install(struct dsos *dsos, struct entry *entry)
{
    enum dso_kind kind = (enum dso_kind)MIN(entry->kind, DSO_OTHER);
    struct dso *dso = kind == DSO_KERNEL ? dsos->kernel : dsos_get(dsos, entry->path, "", kind);
    dso->is_stored = true;
    dso->stored_address = entry->address;
    dso->stored_offset = entry->has_offset ? entry->offset : 0;
    dso->has_stored_offset = entry->has_offset;
    symbol_table_fini(&dso->stored);
    dso->stored = entry->table;
    symbol_table_sort(&dso->stored);
}

static bool has_offset(uint64_t kind)
{
    return kind == DSO_ELF || kind == DSO_MODULE;
}

static bool read_packed_entry(struct cursor in, struct dsos *dsos)
{
    struct entry entry = {.path = cursor_string(&in)};
    entry.kind = cursor_u32(&in);
    entry.address = cursor_u64(&in);
    for (uint32_t count = cursor_u32(&in); count-- && !in.failed;) {
        struct symbol symbol = {.address = cursor_u64(&in), .type = STT_FUNC};
        symbol.size = cursor_u32(&in);
        symbol.name = cursor_string(&in);
        vector_push(&entry.table.symbols, symbol);
    }
    entry.has_offset = has_offset(entry.kind) && cursor_left(&in);
    entry.offset = entry.has_offset ? cursor_u64(&in) : 0;
    entry.has_offset &= entry.offset != UINT64_MAX;
    install(dsos, &entry);
    return !in.failed;
}

static const char *text_of(struct dsos *dsos, const struct protobuf_field *field)
{
    return string_pool_add_sized(&dsos->pool, (const char *)field->bytes.at, cursor_left(&field->bytes));
}

static struct symbol read_symbol_message(struct cursor *in, struct dsos *dsos)
{
    enum { ADDRESS = 1, SIZE, NAME };
    struct symbol symbol = {.name = "", .type = STT_FUNC};
    for (struct protobuf_field field; protobuf_next(in, &field);) {
        symbol.address = field.number == ADDRESS ? field.value : symbol.address;
        symbol.size = field.number == SIZE ? field.value : symbol.size;
        symbol.name = field.number == NAME ? text_of(dsos, &field) : symbol.name;
    }
    return symbol;
}

static bool read_entry_message(struct cursor in, struct dsos *dsos)
{
    enum { PATH = 1, KIND, ADDRESS, SYMBOL, ELF_PART = 6, MODULE_PART };
    struct entry entry = {.path = ""};
    for (struct protobuf_field field, inner; protobuf_next(&in, &field);) {
        entry.path = field.number == PATH ? text_of(dsos, &field) : entry.path;
        entry.kind = field.number == KIND ? field.value : entry.kind;
        entry.address = field.number == ADDRESS ? field.value : entry.address;
        if (field.number == SYMBOL)
            vector_push(&entry.table.symbols, read_symbol_message(&field.bytes, dsos));
        if ((field.number == ELF_PART || field.number == MODULE_PART) && protobuf_next(&field.bytes, &inner))
            entry.offset = inner.value;
        in.failed |= field.bytes.failed;
    }
    entry.has_offset = has_offset(entry.kind) && entry.offset != UINT64_MAX;
    install(dsos, &entry);
    return !in.failed;
}

struct error *stored_symbols_read(const struct perf_file *file, struct dsos *dsos)
{
    bool is_packed = file->features[FEATURE_SYMBOLS].at;
    for (struct cursor in = file->features[is_packed ? FEATURE_SYMBOLS : FEATURE_SYMBOLS_PROTOBUF]; cursor_left(&in);) {
        size_t place = (size_t)(in.at - file->map.bytes);
        struct cursor entry = cursor_take(&in, cursor_u32(&in));
        if (entry.failed || !(is_packed ? read_packed_entry : read_entry_message)(entry, dsos))
            return error_new("%s: the stored symbols at byte %zu are damaged", file->path, place);
    }
    return NULL;
}

void stored_symbols_write(const struct dso *dso, uint64_t address, uint64_t offset, const struct symbol_table *table,
                          byte_vector *out)
{
    SCOPED(vector) byte_vector entry = {0};
    bytes_put_string(&entry, dso->key);
    bytes_put_u32(&entry, dso->kind);
    bytes_put_u64(&entry, address);
    bytes_put_u32(&entry, (uint32_t)table->symbols.count);
    vector_each (symbol, &table->symbols) {
        bytes_put_u64(&entry, symbol->address);
        bytes_put_u32(&entry, (uint32_t)symbol->size);
        bytes_put_string(&entry, symbol->name);
    }
    if (has_offset(dso->kind))
        bytes_put_u64(&entry, offset);
    bytes_put_u32(out, (uint32_t)entry.count);
    vector_append(out, entry.items, entry.count);
}

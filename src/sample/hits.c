#include "sample/hits.h"

#include "formats/perf/stored_symbols.h"

struct hit {
    struct mapping mapping;
    uint64_t address;
};

struct dso_hits {
    struct map offsets;
    VECTOR(struct hit) list;
};

struct hits {
    struct dsos *dsos;
    VECTOR(struct dso_hits) by_dso;
    struct address_cache seen;
};

struct hits *hits_create(struct dsos *dsos)
{
    struct hits *hits = NEW(struct hits);
    hits->dsos = dsos;
    return hits;
}

void hits_destroy(struct hits *hits)
{
    if (!hits)
        return;
    vector_each (own, &hits->by_dso) {
        map_fini(&own->offsets);
        vector_fini(&own->list);
    }
    vector_fini(&hits->by_dso);
    free(hits);
}

static uint64_t offset_of(const struct mapping *mapping, uint64_t address)
{
    return mapping->dso->kind == DSO_ELF || mapping->dso->kind == DSO_OTHER ? address - mapping->start + mapping->offset
                                                                            : address;
}

void hits_add(struct hits *hits, const struct address_space *space, uint64_t address)
{
    struct address_entry *entry = address_cache_entry(&hits->seen, space->version, address);
    if (LIKELY(address_entry_holds(entry, space->version, address)))
        return;
    *entry = (struct address_entry){address, space->version, 0};
    const struct mapping *mapping = address_space_find(space, address);
    if (!mapping)
        return;
    vector_extend(&hits->by_dso, mapping->dso->id + 1);
    struct dso_hits *own = &hits->by_dso.items[mapping->dso->id];
    if (!(*map_put(&own->offsets, offset_of(mapping, address)))++)
        vector_push(&own->list, (struct hit){*mapping, address});
    // Now, since a build may soon delete or replace the file.
    if (mapping->dso->kind == DSO_ELF)
        dsos_binary(hits->dsos, mapping->dso);
}

static GElf_Phdr first_code_segment(const struct dso *dso)
{
    if (dso->kind == DSO_ELF)
        vector_each (segment, &dso->binary->file->segments)
            if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
                return *segment;
    return (GElf_Phdr){0};
}

static void store_symbols(struct hits *hits, const struct dso *dso, const struct dso_hits *own, byte_vector *out)
{
    GElf_Phdr code = first_code_segment(dso);
    SCOPED(symbol_table) struct symbol_table table = {0};
    SCOPED(map) struct map reaches = {0};
    vector_each (hit, &own->list) {
        uint64_t into = 0;
        const struct symbol *symbol = dsos_symbol(hits->dsos, &hit->mapping, hit->address, &into);
        if (!symbol)
            continue;
        uint64_t start = offset_of(&hit->mapping, hit->address) - code.p_offset + code.p_vaddr - into;
        uint64_t *reach = map_put(&reaches, start);
        if (!*reach)
            vector_push(&table.symbols, *symbol)->address = start;
        *reach = MAX(*reach, into + 1);
    }
    // One with no size would reach to the next that was hit.
    vector_each (symbol, &table.symbols)
        symbol->size = MAX(symbol->size, map_get(&reaches, symbol->address));
    symbol_table_sort(&table);
    if (table.symbols.count || dso->kind == DSO_ELF)
        stored_symbols_write(dso, code.p_vaddr, code.p_offset, &table, out);
}

static void store_build_id(const struct dso *dso, byte_vector *out)
{
    struct perf_mapping entry = {.path = dso->path, .is_kernel = dso->kind == DSO_KERNEL};
    const char *id = *dso->build_id || !dso->binary ? dso->build_id : dso->binary->file->build_id;
    memcpy(entry.build_id.text, id, strnlen(id, sizeof(entry.build_id.text) - 1));
    // A later file of the same path has its id in its maps.
    if (*id && dso->key == dso->path)
        perf_build_id_encode(&entry, out);
}

void hits_store(struct hits *hits, struct perf_writer *writer)
{
    byte_vector *symbols = perf_writer_feature(writer, FEATURE_SYMBOLS);
    byte_vector *ids = perf_writer_feature(writer, FEATURE_BUILD_IDS);
    vector_extend(&hits->by_dso, hits->dsos->list.count);
    vector_each (dso, &hits->dsos->list) {
        const struct dso_hits *own = &hits->by_dso.items[(*dso)->id];
        if (own->list.count && ((*dso)->kind != DSO_ELF || (*dso)->binary))
            store_symbols(hits, *dso, own, symbols);
        if (own->list.count)
            store_build_id(*dso, ids);
    }
}

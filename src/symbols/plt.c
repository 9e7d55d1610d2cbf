#include "symbols/plt.h"

#include "symbols/imports.h"

enum { USUAL_STUB_SIZE = 16, NAME_LIMIT = 16 << 10 };

// These give the address of the slot that a stub jumps through, or zero.
static uint64_t slot_of_x86_64(struct cursor stub, uint64_t address)
{
    static const uint8_t jump[] = {0xff, 0x25}; // jmp *slot(%rip)
    const uint8_t *start = stub.at, *found = memmem(stub.at, cursor_left(&stub), jump, sizeof(jump));
    if (!found)
        return 0;
    stub.at = found + sizeof(jump);
    uint64_t distance = (uint64_t)sign_extend(cursor_u32(&stub), 32);
    return address + (uint64_t)(stub.at - start) + distance;
}

static uint64_t slot_of_arm64(struct cursor stub, uint64_t address)
{
    for (; cursor_left(&stub); address += 4) {
        uint32_t word = cursor_u32(&stub);
        if ((word & 0x9f00001f) != 0x90000010) // adrp x16, page; then ldr x17, [x16, offset]
            continue;
        uint64_t pages = (uint64_t)sign_extend((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), 21);
        return ((address >> 12) + pages) * 4096 + (uint64_t)(cursor_u32(&stub) >> 10 & 0xfff) * 8;
    }
    return 0;
}

void plt_read_symbols(const struct elf_file *file, struct string_pool *names, struct symbol_table *out)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    bool is_x86_64 = file->header.e_machine == EM_X86_64, is_arm64 = file->header.e_machine == EM_AARCH64;
    SCOPED(vector) import_vector imports = {0};
    SCOPED(map) struct map by_slot = {0};
    if (is_x86_64 || is_arm64)
        imports_read(file, &imports);
    vector_each (import, &imports)
        *map_put(&by_slot, import->slot) = (uintptr_t)import->name;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        GElf_Shdr header;
        if (!elf_file_section(file, sections[i], &header))
            continue;
        struct cursor in = elf_file_section_bytes(file, sections[i]);
        size_t size = is_x86_64 && header.sh_entsize == 8 ? 8 : USUAL_STUB_SIZE;
        for (uint64_t address = header.sh_addr; cursor_left(&in); address += size) {
            struct cursor stub = cursor_take(&in, MIN(size, cursor_left(&in)));
            uint64_t stub_size = cursor_left(&stub);
            const char *name = (const char *)map_get(&by_slot, is_arm64 ? slot_of_arm64(stub, address)
                                                                        : slot_of_x86_64(stub, address));
            name = name ? string_pool_take(names, memory_format("%.*s@plt", NAME_LIMIT, name)) : "@plt";
            vector_push(&out->symbols, (struct symbol){address, stub_size, name, STT_FUNC, 0});
        }
    }
    symbol_table_sort(out);
}

// The file has one symbol and one frame description for all stubs. That makes a moved instruction a frame of its own,
// which takes no stack and is called from the place that it was moved from. The rules are DWARF expressions that look
// the program counter up in the runtime's table, so they take no room for each function.
#include "trace/stub_symbols.h"

#include "base/bytes.h"

#include <dwarf.h>

enum { TEXT = 1, FRAMES, SYMBOLS, NAMES, SECTION_COUNT };

struct head {
    Elf64_Ehdr file;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[2];
    struct names {
        char none, text[6], frames[13], symbols[8], names[8], stub[14];
    } names;
};

#define PUT(patches, ...) \
    vector_append(&(patches)->area, ((const uint8_t[]){__VA_ARGS__}), sizeof((const uint8_t[]){__VA_ARGS__}))

static void put_area_address(struct patches *patches, uint64_t offset)
{
    PUT(patches, DW_OP_const8u);
    patches_add_pointer(patches, patches->plan->area_address + offset);
}

// Leaves on the stack the last row that is not past the program counter, and whether it is that very instruction's.
static void put_search(struct patches *patches)
{
    PUT(patches, DW_OP_breg0 + DWARF_PROGRAM_COUNTER, 0);
    put_area_address(patches, 0);
    PUT(patches, DW_OP_minus);
    put_area_address(patches, patches->plan->moved_offset);
    for (size_t left = patches->moved.count; left > 1; left -= left / 2) {
        PUT(patches, DW_OP_const4u);
        bytes_put_u32(&patches->area, (uint32_t)(left / 2 * sizeof(struct moved_instruction)));
        PUT(patches, DW_OP_over, DW_OP_over, DW_OP_plus, DW_OP_deref_size, sizeof(uint32_t), DW_OP_pick, 3, DW_OP_le,
            DW_OP_mul, DW_OP_plus);
    }
    PUT(patches, DW_OP_dup, DW_OP_deref_size, sizeof(uint32_t), DW_OP_pick, 2, DW_OP_eq);
}

// Of a moved instruction it is the stack pointer plus one, which tells the frame from its caller's. Elsewhere in a
// stub, the return address is most likely on top of the stack.
static void put_frame_address(struct patches *patches)
{
    put_search(patches);
    PUT(patches, DW_OP_lit7, DW_OP_mul, DW_OP_neg, DW_OP_breg0 + DWARF_STACK_POINTER, sizeof(uint64_t), DW_OP_plus);
}

// A debugger looks a caller up by the byte before this address.
static void put_return_address(struct patches *patches)
{
    put_search(patches);
    PUT(patches, DW_OP_swap, DW_OP_plus_uconst, offsetof(struct moved_instruction, in_code), DW_OP_deref_size,
        sizeof(uint32_t), DW_OP_const4s);
    vector_push(&patches->distances, (uint32_t)patches->area.count);
    bytes_put_u32(&patches->area, (uint32_t)(patches->code.address + 1 - patches->plan->area_address));
    put_area_address(patches, 0);
    PUT(patches, DW_OP_plus, DW_OP_plus, DW_OP_swap, DW_OP_bra, 3, 0, DW_OP_breg0 + DWARF_STACK_POINTER, 0,
        DW_OP_deref);
}

static void put_expression(struct patches *patches, void (*put)(struct patches *patches))
{
    PUT(patches, 0, 0);
    size_t start = patches->area.count;
    put(patches);
    size_t size = patches->area.count - start;
    memcpy(patches->area.items + start - 2, (uint8_t[]){(uint8_t)(size | 0x80), (uint8_t)(size >> 7)}, 2);
}

static void put_frames(struct patches *patches)
{
    PUT(patches, 12, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 1, 0, 1, 1, DWARF_PROGRAM_COUNTER, 0, 0, 0);
    bytes_put_u64(&patches->area, 0); // the description's size, and where the part above is
    size_t start = patches->area.count - sizeof(uint32_t);
    patches_add_pointer(patches, patches->plan->area_address);
    bytes_put_u64(&patches->area, patches->plan->moved_offset);
    PUT(patches, DW_CFA_def_cfa_expression);
    put_expression(patches, put_frame_address);
    PUT(patches, DW_CFA_val_expression, DWARF_PROGRAM_COUNTER);
    put_expression(patches, put_return_address);
    PUT(patches, DW_CFA_val_expression, DWARF_STACK_POINTER, 3, DW_OP_const1s, (uint8_t)-2, DW_OP_and);
    patches_align(patches, sizeof(uint64_t));
    memcpy(patches->area.items + start - sizeof(uint32_t), &(uint32_t){(uint32_t)(patches->area.count - start)},
           sizeof(uint32_t));
}

void stub_symbols_add(struct patches *patches)
{
    size_t start = patches->area.count, code_size = patches->plan->moved_offset;
    vector_extend(&patches->area, start + sizeof(struct head));
    put_frames(patches);
    size_t size = patches->area.count - start;
    struct head head = {
        .file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                 ET_EXEC,
                 EM_X86_64,
                 EV_CURRENT,
                 .e_shoff = offsetof(struct head, sections),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = SECTION_COUNT,
                 .e_shstrndx = NAMES},
        .sections =
            {
                [TEXT] = {offsetof(struct names, text), SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, .sh_size = code_size},
                [FRAMES] = {offsetof(struct names, frames), SHT_PROGBITS, .sh_offset = sizeof(head),
                            size - sizeof(head)},
                [SYMBOLS] = {offsetof(struct names, symbols), SHT_SYMTAB, .sh_offset = offsetof(struct head, symbols),
                             sizeof(head.symbols), NAMES, 1, .sh_entsize = sizeof(Elf64_Sym)},
                [NAMES] = {offsetof(struct names, names), SHT_STRTAB, .sh_offset = offsetof(struct head, names),
                           sizeof(head.names)},
            },
        .symbols[1] = {offsetof(struct names, stub), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, TEXT, 0, code_size},
        .names = {0, ".text", ".debug_frame", ".symtab", ".strtab", "calltrie_stub"},
    };
    memcpy(patches->area.items + start, &head, sizeof(head));
    vector_push(&patches->pointers, (uint32_t)(start + offsetof(struct head, sections[TEXT].sh_addr)));
    vector_push(&patches->pointers, (uint32_t)(start + offsetof(struct head, symbols[1].st_value)));
    patches->plan->symbols_offset = (uint32_t)start;
}

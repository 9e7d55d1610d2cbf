#include "pgo/dwarf/lines.h"

#include "pgo/dwarf/entries.h"

#include <dwarf.h>

struct machine {
    struct line_table table;
    struct cursor program;
    struct cursor operand_counts; // by standard opcode, from one on
    uint8_t address_step, line_range, first_special;
    int8_t line_base;
    struct line_row row;
    size_t first_row; // of the open sequence
};

static bool read_header(struct machine *machine, struct cursor section)
{
    uint8_t offset_size = 0;
    struct cursor in = dwarf_take_table(&section, &offset_size);
    uint64_t version = cursor_unsigned(&in, 2);
    cursor_take(&in, version >= 5 ? 2 : 0); // the sizes of an address and a segment
    struct cursor header = cursor_take(&in, cursor_unsigned(&in, offset_size));
    machine->program = in;
    machine->address_step = cursor_u8(&header);
    cursor_take(&header, version >= 4 ? 2 : 1); // operations in an instruction; whether rows start statements
    machine->line_base = (int8_t)cursor_u8(&header);
    machine->line_range = cursor_u8(&header);
    machine->first_special = cursor_u8(&header);
    machine->operand_counts = cursor_take(&header, machine->first_special - 1U);
    return !header.failed && machine->line_range;
}

static void add_row(struct machine *machine)
{
    struct line_table *table = &machine->table;
    // Of the rows for one address, the last counts.
    if (table->rows.count > machine->first_row && vector_last(&table->rows)->address == machine->row.address)
        table->rows.count--;
    vector_push(&table->rows, machine->row);
    machine->row.discriminator = 0;
}

static void end_sequence(struct machine *machine)
{
    struct line_table *table = &machine->table;
    uint64_t start = table->rows.count > machine->first_row ? table->rows.items[machine->first_row].address : 0;
    // Linkers move the code that they drop to address 0 or 1.
    if (start > 1 && start < machine->row.address)
        vector_push(&table->sequences,
                    (struct line_sequence){start, machine->row.address, machine->first_row, table->rows.count});
    else
        table->rows.count = machine->first_row;
    machine->first_row = table->rows.count;
    machine->row = (struct line_row){.line = 1};
}

static void run_extended(struct machine *machine)
{
    struct cursor operands = cursor_sized(&machine->program);
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = cursor_unsigned(&operands, MIN(cursor_left(&operands), sizeof(uint64_t)));
    else if (opcode == DW_LNE_set_discriminator)
        machine->row.discriminator = (uint32_t)cursor_varint(&operands);
}

static void advance_as_special(struct machine *machine, uint8_t opcode)
{
    machine->row.address += (uint64_t)((opcode - machine->first_special) / machine->line_range) * machine->address_step;
}

static void run(struct machine *machine, uint8_t opcode)
{
    struct cursor *in = &machine->program;
    if (opcode >= machine->first_special) {
        advance_as_special(machine, opcode);
        machine->row.line += (uint32_t)(machine->line_base + (opcode - machine->first_special) % machine->line_range);
        add_row(machine);
    } else if (!opcode) {
        run_extended(machine);
    } else if (opcode == DW_LNS_copy) {
        add_row(machine);
    } else if (opcode == DW_LNS_advance_pc) {
        machine->row.address += cursor_varint(in) * machine->address_step;
    } else if (opcode == DW_LNS_advance_line) {
        machine->row.line += (uint32_t)cursor_signed_varint(in);
    } else if (opcode == DW_LNS_const_add_pc) {
        advance_as_special(machine, UINT8_MAX);
    } else if (opcode == DW_LNS_fixed_advance_pc) {
        machine->row.address += cursor_unsigned(in, 2);
    } else {
        for (uint8_t left = machine->operand_counts.at[opcode - 1]; left; left--)
            cursor_varint(in);
    }
}

static int compare_sequences(const void *left, const void *right)
{
    const struct line_sequence *first = left, *second = right;
    return first->start != second->start ? COMPARE(first->start, second->start)
                                         : COMPARE(second->first_row, first->first_row);
}

struct line_table line_table_read(struct dwarf_unit *unit)
{
    struct machine machine = {.row.line = 1};
    struct dwarf_entry root;
    struct cursor in = unit->entries;
    if (dwarf_read_entry(unit, &in, &root) && root.values[VALUE_LINES].form &&
        read_header(&machine, dwarf_from(unit->sections.line, root.values[VALUE_LINES].number)))
        while (cursor_left(&machine.program))
            run(&machine, cursor_u8(&machine.program));
    vector_sort(&machine.table.sequences, compare_sequences);
    return machine.table;
}

void line_table_fini(struct line_table *table)
{
    vector_fini(&table->rows);
    vector_fini(&table->sequences);
}

struct line_row line_table_find(const struct line_table *table, uint64_t address)
{
    size_t after = vector_count_up_to(&table->sequences, start, address);
    if (!after || address >= table->sequences.items[after - 1].end)
        return (struct line_row){0};
    const struct line_sequence *sequence = &table->sequences.items[after - 1];
    VECTOR(const struct line_row) rows = {table->rows.items + sequence->first_row,
                                          sequence->end_row - sequence->first_row};
    after = vector_count_up_to(&rows, address, address);
    return after ? rows.items[after - 1] : (struct line_row){0};
}

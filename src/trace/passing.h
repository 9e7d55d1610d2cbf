// How a value of a DWARF type is passed, by the System V x86-64 and Itanium C++ ABIs.
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

struct passing {
    uint8_t integers, vectors; // registers
    bool is_in_memory;
    bool is_by_reference; // a class that must not be copied bit by bit
    bool is_extended;     // in memory as an argument, and on the x87 stack as a result
    uint64_t size, alignment;
};

// What an entry's DW_AT_type comes to, without typedefs and qualifiers. False for void.
bool type_of(Dwarf_Die *entry, Dwarf_Die *out);
// Zero if it is absent.
uint64_t attribute_of(Dwarf_Die *entry, unsigned name);
bool type_is_record(Dwarf_Die *type);
// The size is zero if the type is only declared.
struct passing passing_of(Dwarf_Die *type);

#define EACH_CHILD(child, parent)                                       \
    for (int child##_end = dwarf_child(parent, &(child)); !child##_end; \
         child##_end = dwarf_siblingof(&(child), &(child)))

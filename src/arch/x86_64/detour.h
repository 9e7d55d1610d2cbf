// Call-frame information for one instruction that was moved: its frame is empty, and its caller is the place that it
// was moved from. The layouts are those of .eh_frame_hdr and .eh_frame, with addresses written out whole.
#pragma once

#include <stdint.h>

struct __attribute__((packed, aligned(8))) detour_frame {
    uint8_t padding[4], index[4];
    uint64_t table;
    uint8_t common[24], head[8];
    uint64_t start, size;
    uint8_t rules[8];
    uint64_t original;
    uint32_t end;
};

// Set `table` to the address of `common`, and `start` and `original`. An unwinder is given the address of `index`,
// or of `head` if it asks for the one description.
static const struct detour_frame detour_frame_template = {
    .index = {1, 0, 0xff, 0xff}, // no search table
    // "zS" makes it a signal's frame, so that `original` is taken for no return address. As for thunks, the CFA is
    // rsp + 1, to tell it from its neighbours', and rsp has a rule of its own.
    .common = {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'S', 0, 1, 0x78, 16, 0, 0x0c, 7, 1, 0x16, 7, 2, 0x77, 0},
    .head = {36, 0, 0, 0, 28, 0, 0, 0},
    .size = 1,
    .rules = {0, 0, 0, 0, 0x16, 16, 9, 0x0e}, // val_expression rip, const8u
};

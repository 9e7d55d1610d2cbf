// Which registers a copy has borrowed.
#pragma once

// As instructions number them.
enum { NUMBER_RCX = 1, NUMBER_RBX = 3, NUMBER_RSP, NUMBER_RBP, NUMBER_RSI, NUMBER_RDI };

// Any other value is the number of the one register that is saved in SAVED_OTHER.
enum { BORROWED_NONE, BORROWED_RCX, BORROWED_ALL };

// Places in `saved` of struct burst_state.
enum { SAVED_RCX, SAVED_RAX, SAVED_RDX, SAVED_R11, SAVED_OTHER };

// How many events and samples this process has read, for a line of progress. Any thread may call.
#pragma once

#include <stdint.h>

void progress_add(uint64_t count);
uint64_t progress_count(void);

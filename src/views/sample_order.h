// The order of the rows of a report on samples. Only sample_report.c needs this.
#pragma once

#include "views/sample_columns.h"

struct ranked_row {
    uint64_t key; // for the sort's own use
    uint32_t row, event : 31, is_repeated : 1;
};

// By event, then the heaviest first, then by their keys.
void sample_rows_sort(const struct sample_columns *columns, struct ranked_row *rows, size_t count);

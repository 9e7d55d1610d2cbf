// What the tables of `account` share.
#pragma once

#include "views/account.h"
#include "views/table.h"

struct account {
    struct query *query;
    const struct account_options *options;
    struct output *out;
    enum table_format format;
    uint64_t frequency; // of the query's times; zero if they are shown as they are
    bool *is_chosen;    // by function; NULL for all
};

enum { TIME_WIDTH = 9 };

// A table in llvm-xray's manner. The caller finishes it.
struct table account_table(const struct account *account, const struct table_column *columns, size_t count);
// A cell, in seconds if it can be.
void account_print_time(const struct account *account, double time, struct table *table);

MUST_CHECK struct error *account_print_records(const struct account *account, struct output *out);
MUST_CHECK struct error *account_print_spans(const struct account *account, bool by_cpu);
MUST_CHECK struct error *account_print_histograms(const struct account *account);
MUST_CHECK struct error *account_print_slowest(const struct account *account, size_t count);

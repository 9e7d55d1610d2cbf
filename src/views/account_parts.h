// What the tables of `account` share.
#pragma once

#include "views/account.h"

struct account {
    struct query *query;
    const struct account_options *options;
    struct output *out;
    bool is_csv;
    uint64_t frequency; // of the query's times; zero if they are shown as they are
    bool *is_chosen;    // by function; NULL for all
};

// In seconds if it can be: in CSV as %e, and in text in nine columns or more.
void account_print_time(const struct account *account, double time);
// Always in quotes.
void account_print_csv_text(const struct account *account, const char *text);

MUST_CHECK struct error *account_print_records(const struct account *account, struct output *out);
MUST_CHECK struct error *account_print_spans(const struct account *account, bool by_cpu);
MUST_CHECK struct error *account_print_histograms(const struct account *account);
MUST_CHECK struct error *account_print_slowest(const struct account *account, size_t count);

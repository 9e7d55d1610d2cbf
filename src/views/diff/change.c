#include "views/diff/change.h"

#include <stdio.h>

static const char *sign_of(uint64_t before, uint64_t after)
{
    return after > before ? "+" : after < before ? "-" : "";
}

struct short_text change_amount(uint64_t before, uint64_t after, enum unit unit)
{
    struct short_text change;
    snprintf(change.text, sizeof(change.text), "%s%.30s", sign_of(before, after),
             amount_text(change_size(before, after), unit).text);
    return change;
}

struct short_text change_percent(uint64_t before, uint64_t after)
{
    struct short_text change = {"new"};
    if (before || !after)
        snprintf(change.text, sizeof(change.text), "%s%.30s", sign_of(before, after),
                 percent_text(change_size(before, after), before).text);
    return change;
}

void table_change(struct table *table, const char *text)
{
    if (*text == '+' || *text == '-')
        table_colored_figure(table, text, *text == '+' ? COLOR_RED : COLOR_GREEN);
    else
        table_figure(table, text);
}

#include "model/quantiles.h"

#include "base/memory.h"

enum { DEFAULT_BUDGET = 1 << 20, LEAST_PRECISION = 4 };
// In the first pass, a busy series counts its small values in an array, which is much quicker than the map.
enum { TABLE_LIMIT = 1 << 16, TABLES_PER_BUDGET = 2 };

// The wanted value is the one at `rank` among those from `low` to `low + span`.
struct search {
    uint64_t low, span, rank;
    struct map counts; // of values less `low`, cut to the precision
};

// In the first pass, the first search counts for all.
struct series {
    uint32_t *table; // by value
    uint64_t table_size, count;
    struct search searches[QUANTILE_COUNT];
};

struct quantiles {
    VECTOR(struct series) series;
    size_t budget, used, tabled;
    unsigned precision; // how many leading bits of a value are kept
    bool is_first_pass;
};

struct quantiles *quantiles_create(size_t budget)
{
    struct quantiles *quantiles = NEW(struct quantiles);
    *quantiles = (struct quantiles){.budget = budget ? budget : DEFAULT_BUDGET, .precision = 64, .is_first_pass = true};
    return quantiles;
}

#define each_search(search, quantiles)          \
    vector_each (series_, &(quantiles)->series) \
        for (struct search *search = series_->searches; search < series_->searches + QUANTILE_COUNT; search++)

void quantiles_destroy(struct quantiles *quantiles)
{
    if (!quantiles)
        return;
    each_search (search, quantiles)
        map_fini(&search->counts);
    vector_each (series, &quantiles->series)
        free(series->table);
    vector_fini(&quantiles->series);
    free(quantiles);
}

// The bits of a value that the precision drops.
static uint64_t dropped_bits(uint64_t value, unsigned precision)
{
    unsigned width = 64 - (unsigned)__builtin_clzl(value | 1);
    return width > precision ? (1UL << (width - precision)) - 1 : 0;
}

static void coarsen(struct quantiles *quantiles)
{
    quantiles->precision = MIN(quantiles->precision - 3, 16);
    quantiles->used = 0;
    each_search (search, quantiles) {
        SCOPED(map) struct map fine = search->counts;
        search->counts = (struct map){0};
        map_each (entry, &fine)
            *map_put(&search->counts, entry->key & ~dropped_bits(entry->key, quantiles->precision)) += entry->value;
        quantiles->used += search->counts.count;
    }
}

static void count_value(struct quantiles *quantiles, struct search *search, uint64_t value, uint64_t times)
{
    uint64_t *count = map_put(&search->counts, value & ~dropped_bits(value, quantiles->precision));
    if ((*count += times) == times && ++quantiles->used > quantiles->budget && quantiles->precision > LEAST_PRECISION)
        coarsen(quantiles);
}

// A table grows only as the values that miss it pay for that.
static void widen_table(struct quantiles *quantiles, struct series *series, uint64_t value)
{
    if (value >= TABLE_LIMIT)
        return;
    size_t size = 2UL << (63 - __builtin_clzl(value | 1)), more = size - series->table_size;
    if (size / 16 > series->count || quantiles->tabled + more > TABLES_PER_BUDGET * quantiles->budget)
        return;
    series->table = memory_require(reallocarray(series->table, size, sizeof(*series->table)));
    memset(series->table + series->table_size, 0, more * sizeof(*series->table));
    series->table_size = size;
    quantiles->tabled += more;
}

static void empty_table(struct quantiles *quantiles, struct series *series)
{
    for (size_t value = 0; value < series->table_size; value++)
        if (series->table[value]) {
            count_value(quantiles, series->searches, value, series->table[value]);
            series->count += series->table[value];
        }
    free(MOVE(series->table));
    series->table_size = 0;
}

static __attribute__((noinline)) void add_slowly(struct quantiles *quantiles, uint32_t series, uint64_t value)
{
    vector_extend(&quantiles->series, series + 1UL);
    struct series *own = &quantiles->series.items[series];
    if (quantiles->is_first_pass) {
        own->count++;
        count_value(quantiles, own->searches, value, 1);
        if (value >= own->table_size)
            widen_table(quantiles, own, value);
        return;
    }
    for (struct search *search = own->searches; search < own->searches + QUANTILE_COUNT; search++)
        if (search->span && value - search->low <= search->span)
            count_value(quantiles, search, value - search->low, 1);
}

void quantiles_add(struct quantiles *quantiles, uint32_t series, uint64_t value)
{
    const struct series *own = series < quantiles->series.count ? &quantiles->series.items[series] : NULL;
    if (LIKELY(own && value < own->table_size && own->table[value] < UINT32_MAX))
        own->table[value]++;
    else
        add_slowly(quantiles, series, value);
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(((const struct map_entry *)left)->key, ((const struct map_entry *)right)->key);
}

// Narrows `count` searches by the counts of the first.
static void narrow(struct search *searches, size_t count, unsigned precision)
{
    SCOPED(vector) VECTOR(struct map_entry) buckets = {0};
    map_each (entry, &searches->counts)
        vector_push(&buckets, *entry);
    vector_sort(&buckets, compare_keys);
    map_fini(&searches->counts);
    searches->counts = (struct map){0};
    for (struct search *search = searches; search < searches + count; search++) {
        search->span = 0;
        vector_each (bucket, &buckets) {
            if (search->rank < bucket->value) {
                search->low += bucket->key;
                search->span = dropped_bits(bucket->key, precision);
                break;
            }
            search->rank -= bucket->value;
        }
    }
}

bool quantiles_need_pass(struct quantiles *quantiles)
{
    static const unsigned percents[QUANTILE_COUNT] = {50, 90, 99};
    bool is_open = false;
    vector_each (series, &quantiles->series)
        empty_table(quantiles, series);
    vector_each (series, &quantiles->series) {
        for (size_t i = 0; i < QUANTILE_COUNT; i++)
            if (quantiles->is_first_pass)
                series->searches[i].rank = series->count * percents[i] / 100;
            else
                narrow(&series->searches[i], 1, quantiles->precision);
        if (quantiles->is_first_pass)
            narrow(series->searches, QUANTILE_COUNT, quantiles->precision);
    }
    each_search (search, quantiles)
        is_open |= search->span != 0;
    quantiles->is_first_pass = false;
    quantiles->precision = 64;
    quantiles->used = 0;
    return is_open;
}

uint64_t quantiles_get(const struct quantiles *quantiles, uint32_t series, enum quantile quantile)
{
    return series < quantiles->series.count ? quantiles->series.items[series].searches[quantile].low : 0;
}

#include "model/quantiles.h"

#include "base/memory.h"

enum { DEFAULT_BUDGET = 1 << 20, LEAST_PRECISION = 4 };
// In the first pass, a busy series counts its small values in a table, and lists the others for as long as there is
// room. Both are much quicker than a map, and take less for each entry.
enum { TABLE_LIMIT = 1 << 16, TABLED_PER_BUDGET = 4, LISTED_PER_BUDGET = 8, SPILLED_PRECISION = 8 };

typedef VECTOR(uint64_t) value_vector;

// The wanted value is the one at `rank` among those from `low` to `low + span`.
struct search {
    uint64_t low, span, rank;
    struct map counts; // of values less `low`, cut to the precision
};

// In the first pass, the first search counts for all.
struct series {
    uint32_t *table; // by value
    uint64_t table_size;
    struct series_sums sums; // without those in the table
    value_vector list;
    struct search searches[QUANTILE_COUNT];
};

struct quantiles {
    VECTOR(struct series) series;
    size_t budget, used, tabled, listed;
    unsigned precision; // how many leading bits of a value are kept
    bool is_first_pass;
    bool has_spilled; // the lists ran out of room, and the maps have taken their place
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
    vector_each (series, &quantiles->series) {
        free(series->table);
        vector_fini(&series->list);
    }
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
    quantiles->precision = MAX(MIN(quantiles->precision - 3, 16), LEAST_PRECISION);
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

static void add_to_sums(struct series *series, uint64_t value, uint64_t times)
{
    series_sums_merge(&series->sums, (struct series_sums){(__uint128_t)value * times, times, value, value});
}

// A table grows only as the values that miss it pay for that.
static void widen_table(struct quantiles *quantiles, struct series *series, uint64_t value)
{
    if (value >= TABLE_LIMIT)
        return;
    size_t size = 2UL << (63 - __builtin_clzl(value | 1)), more = size - series->table_size;
    if (size / 16 > series->sums.count || quantiles->tabled + more > TABLED_PER_BUDGET * quantiles->budget)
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
            add_to_sums(series, value, series->table[value]);
        }
    free(MOVE(series->table));
    series->table_size = 0;
}

static void spill(struct quantiles *quantiles)
{
    quantiles->has_spilled = true;
    quantiles->precision = SPILLED_PRECISION;
    vector_each (series, &quantiles->series) {
        vector_each (value, &series->list)
            count_value(quantiles, series->searches, *value, 1);
        vector_fini(&series->list);
    }
}

static void count_again(struct quantiles *quantiles, struct series *series, uint64_t value, uint64_t times)
{
    for (struct search *search = series->searches; search < series->searches + QUANTILE_COUNT; search++)
        if (search->span && value - search->low <= search->span)
            count_value(quantiles, search, value - search->low, times);
}

static __attribute__((noinline)) void add_slowly(struct quantiles *quantiles, uint32_t series, uint64_t value)
{
    vector_extend(&quantiles->series, series + 1UL);
    struct series *own = &quantiles->series.items[series];
    if (quantiles->is_first_pass) {
        add_to_sums(own, value, 1);
        // A count that is near the limit of its table would leave no room for the listed ones.
        if (!quantiles->has_spilled &&
            (value < own->table_size || ++quantiles->listed > LISTED_PER_BUDGET * quantiles->budget))
            spill(quantiles);
        if (quantiles->has_spilled)
            count_value(quantiles, own->searches, value, 1);
        else
            vector_push(&own->list, value);
        if (value >= own->table_size)
            widen_table(quantiles, own, value);
        return;
    }
    count_again(quantiles, own, value, 1);
}

void quantiles_add_many(struct quantiles *quantiles, uint32_t series, uint64_t value, uint64_t times)
{
    vector_extend(&quantiles->series, series + 1UL);
    struct series *own = &quantiles->series.items[series];
    if (!quantiles->has_spilled)
        spill(quantiles);
    if (quantiles->is_first_pass) {
        add_to_sums(own, value, times);
        count_value(quantiles, own->searches, value, times);
    } else {
        count_again(quantiles, own, value, times);
    }
}

void quantiles_add(struct quantiles *quantiles, uint32_t series, uint64_t value)
{
    const struct series *own = series < quantiles->series.count ? &quantiles->series.items[series] : NULL;
    if (LIKELY(own && value < own->table_size && own->table[value] < INT32_MAX))
        own->table[value]++;
    else
        add_slowly(quantiles, series, value);
}

void quantiles_add_all(struct quantiles *quantiles, const struct series_value *values, size_t count)
{
    for (const struct series_value *next = values; next < values + count; next++)
        quantiles_add(quantiles, next->series, next->value);
}

// ---- Shares ----

struct quantiles *quantiles_create_share(const struct quantiles *whole, size_t count)
{
    return quantiles_create(whole->budget / count + 1);
}

// Leaves `more` with just the counts that do not fit.
static void merge_table(struct series *series, struct series *more)
{
    if (more->table_size > series->table_size) {
        struct series smaller = *series;
        series->table = more->table;
        series->table_size = more->table_size;
        more->table = smaller.table;
        more->table_size = smaller.table_size;
    }
    for (size_t value = 0; value < more->table_size; value++) {
        uint32_t moved = MIN(more->table[value], INT32_MAX - series->table[value]);
        series->table[value] += moved;
        more->table[value] -= moved;
    }
}

static void merge_series(struct quantiles *whole, uint32_t index, struct series *more)
{
    struct series *series = &whole->series.items[index];
    series_sums_merge(&series->sums, more->sums);
    map_each (entry, &more->searches->counts)
        count_value(whole, series->searches, entry->key, entry->value);
    if (whole->has_spilled)
        vector_each (value, &more->list)
            count_value(whole, series->searches, *value, 1);
    else
        vector_append(&series->list, more->list.items, more->list.count);
    vector_fini(&more->list);
    merge_table(series, more);
    for (size_t value = 0; value < more->table_size; value++)
        if (UNLIKELY(more->table[value]))
            quantiles_add_many(whole, index, value, more->table[value]);
}

void quantiles_merge(struct quantiles *whole, struct quantiles *share)
{
    if (share->has_spilled && !whole->has_spilled)
        spill(whole);
    while (whole->precision > share->precision)
        coarsen(whole);
    vector_extend(&whole->series, share->series.count);
    for (uint32_t index = 0; index < share->series.count; index++)
        merge_series(whole, index, &share->series.items[index]);
    quantiles_destroy(share);
}

// ---- Finding the values ----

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

// The value at `rank` in rising order. Each round keeps those that share eight more bits with it.
static uint64_t select_rank(const value_vector *values, uint64_t rank, value_vector *rest)
{
    for (const value_vector *from = values;; from = rest) {
        uint64_t least = UINT64_MAX, most = 0;
        vector_each (value, from) {
            least = MIN(least, *value);
            most = MAX(most, *value);
        }
        if (least >= most)
            return most;
        int shift = MAX(64 - 8 - __builtin_clzl(most - least), 0);
        uint32_t counts[1 << 8] = {0};
        vector_each (value, from)
            counts[(*value - least) >> shift]++;
        size_t bucket = 0, count = from->count;
        for (; rank >= counts[bucket]; bucket++)
            rank -= counts[bucket];
        rest->count = 0;
        vector_reserve(rest, counts[bucket] + 1UL);
        for (size_t i = 0; i < count; i++) {
            uint64_t value = rest->items[rest->count] = from->items[i];
            rest->count += (value - least) >> shift == bucket;
        }
    }
}

static void set_ranks(struct series *series)
{
    static const unsigned percents[QUANTILE_COUNT] = {50, 90, 99};
    for (size_t i = 0; i < QUANTILE_COUNT; i++)
        series->searches[i].rank = series->sums.count * percents[i] / 100;
}

// For a series whose table and list hold all its values.
static void settle(struct series *series, value_vector *scratch)
{
    for (size_t value = 0; value < series->table_size; value++)
        if (series->table[value])
            add_to_sums(series, value, series->table[value]);
    size_t kept = 0;
    vector_each (value, &series->list)
        if (*value < series->table_size)
            series->table[*value]++;
        else
            series->list.items[kept++] = *value;
    series->list.count = kept;
    set_ranks(series);
    for (struct search *search = series->searches; search < series->searches + QUANTILE_COUNT; search++) {
        for (; search->low < series->table_size && search->rank >= series->table[search->low]; search->low++)
            search->rank -= series->table[search->low];
        if (search->low == series->table_size)
            search->low = select_rank(&series->list, search->rank, scratch);
    }
}

bool quantiles_need_pass(struct quantiles *quantiles)
{
    SCOPED(vector) value_vector scratch = {0};
    if (!quantiles->has_spilled) {
        vector_each (series, &quantiles->series)
            settle(series, &scratch);
        return false;
    }
    vector_each (series, &quantiles->series)
        empty_table(quantiles, series);
    vector_each (series, &quantiles->series)
        if (quantiles->is_first_pass) {
            set_ranks(series);
            narrow(series->searches, QUANTILE_COUNT, quantiles->precision);
        } else {
            for (size_t i = 0; i < QUANTILE_COUNT; i++)
                narrow(&series->searches[i], 1, quantiles->precision);
        }
    bool is_open = false;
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

struct series_sums quantiles_sums(const struct quantiles *quantiles, uint32_t series)
{
    return series < quantiles->series.count ? quantiles->series.items[series].sums : (struct series_sums){0};
}

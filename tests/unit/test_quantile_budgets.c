// Percentiles are the same as by sorting, whether the values fit the budget or need more passes.
#include "model/quantiles.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { SERIES_COUNT = 6, VALUE_LIMIT = 5000, SHARE_LIMIT = 5 };

static int compare_values(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// Small, of any size, close together, and a mix of small and large.
static uint64_t draw(unsigned short seed[3], size_t shape)
{
    uint64_t any = (uint64_t)jrand48(seed) << 32 ^ (uint64_t)jrand48(seed);
    uint64_t shapes[] = {any % 300, any >> nrand48(seed) % 64, UINT64_MAX - any % 1000, any % 16 ? any % 70 : any};
    return shapes[shape % COUNT_OF(shapes)];
}

static void check_sums(const struct quantiles *quantiles, uint32_t series, const uint64_t *sorted, size_t count)
{
    struct series_sums sums = quantiles_sums(quantiles, series);
    for (size_t i = 0; i < count; i++)
        sums.sum -= sorted[i];
    assert_true(!sums.sum && sums.count == count && sums.least == sorted[0] && sums.most == sorted[count - 1]);
}

// Returns the number of passes. In the first, the values go to `share_count` shares unless that is zero.
static size_t check_budget(size_t budget, size_t share_count, unsigned short seed[3])
{
    static uint64_t values[SERIES_COUNT][VALUE_LIMIT];
    size_t counts[SERIES_COUNT], passes = 0;
    for (size_t series = 0; series < SERIES_COUNT; series++) {
        counts[series] = series ? (size_t)nrand48(seed) % VALUE_LIMIT + 1 : 0;
        for (size_t i = 0; i < counts[series]; i++)
            values[series][i] = draw(seed, series);
    }
    SCOPED(quantiles) struct quantiles *quantiles = quantiles_create(budget);
    struct quantiles *shares[SHARE_LIMIT];
    for (size_t i = 0; i < share_count; i++)
        shares[i] = quantiles_create_share(quantiles, share_count);
    do {
        passes++;
        for (uint32_t series = 0; series < SERIES_COUNT; series++)
            for (size_t i = 0; i < counts[series]; i++) // unevenly, so that only some shares run out of room
                quantiles_add(share_count ? shares[(size_t)__builtin_ctzl(i + 1) % share_count] : quantiles, series,
                              values[series][i]);
        while (share_count)
            quantiles_merge(quantiles, shares[--share_count]);
    } while (quantiles_need_pass(quantiles));
    assert_int_equal(quantiles_get(quantiles, 0, QUANTILE_50), 0);
    for (uint32_t series = 1; series < SERIES_COUNT; series++) {
        qsort(values[series], counts[series], sizeof(uint64_t), compare_values);
        check_sums(quantiles, series, values[series], counts[series]);
        assert_int_equal(quantiles_get(quantiles, series, QUANTILE_50), values[series][counts[series] / 2]);
        assert_int_equal(quantiles_get(quantiles, series, QUANTILE_90), values[series][counts[series] * 9 / 10]);
        assert_int_equal(quantiles_get(quantiles, series, QUANTILE_99), values[series][counts[series] * 99 / 100]);
    }
    return passes;
}

static void test_any_budget_gives_exact_values(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (size_t round = 0; round < 20; round++) {
        assert_int_equal(check_budget(0, round % SHARE_LIMIT, seed), 1);
        assert_true(check_budget(8, round % SHARE_LIMIT, seed) > 1);
        check_budget(500, round % SHARE_LIMIT, seed);
        check_budget(2000, round % SHARE_LIMIT, seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_any_budget_gives_exact_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

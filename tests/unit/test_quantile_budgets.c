// Percentiles are the same as by sorting, whether the values fit the budget or need more passes.
#include "model/quantiles.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { SERIES_COUNT = 6, VALUE_LIMIT = 5000 };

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

// Returns the number of passes.
static size_t check_budget(size_t budget, unsigned short seed[3])
{
    static uint64_t values[SERIES_COUNT][VALUE_LIMIT];
    size_t counts[SERIES_COUNT], passes = 0;
    for (size_t series = 0; series < SERIES_COUNT; series++) {
        counts[series] = series ? (size_t)nrand48(seed) % VALUE_LIMIT + 1 : 0;
        for (size_t i = 0; i < counts[series]; i++)
            values[series][i] = draw(seed, series);
    }
    SCOPED(quantiles) struct quantiles *quantiles = quantiles_create(budget);
    do {
        passes++;
        for (uint32_t series = 0; series < SERIES_COUNT; series++)
            for (size_t i = 0; i < counts[series]; i++)
                quantiles_add(quantiles, series, values[series][i]);
    } while (quantiles_need_pass(quantiles));
    assert_int_equal(quantiles_get(quantiles, 0, QUANTILE_50), 0);
    for (uint32_t series = 1; series < SERIES_COUNT; series++) {
        qsort(values[series], counts[series], sizeof(uint64_t), compare_values);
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
        assert_int_equal(check_budget(0, seed), 1);
        assert_true(check_budget(8, seed) > 1);
        check_budget(500, seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_any_budget_gives_exact_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

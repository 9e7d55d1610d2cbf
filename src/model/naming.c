#include "model/naming.h"

void naming_fini(struct naming *naming)
{
    interner_fini(&naming->names);
    vector_fini(&naming->firsts);
    vector_fini(&naming->numbers);
}

uint32_t naming_meet(struct naming *naming, struct catalog *catalog, function_id function)
{
    uint32_t number = interner_add(&naming->names, catalog_name(catalog, function));
    if (number == naming->firsts.count)
        vector_push(&naming->firsts, function);
    vector_extend(&naming->numbers, function + 1UL);
    naming->numbers.items[function] = number + 1;
    return number;
}

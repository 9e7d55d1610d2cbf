// The planner keeps a bit for each address between the first slot and the last, so no slot may lie outside the file.
#include "base/file.h"
#include "symbols/imports.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static size_t count_imports(const struct elf_file *file)
{
    SCOPED(vector) import_vector imports = {0};
    imports_read(file, &imports);
    return imports.count;
}

static void test_slot_outside_the_file_is_no_import(void **state)
{
    (void)state;
    char *bytes = NULL;
    size_t size = 0;
    SCOPED(elf_file) struct elf_file *file = NULL;
    assert_null(file_read_whole("/proc/self/exe", SIZE_MAX, &bytes, &size));
    assert_null(elf_file_from_memory("self", bytes, size, &file));
    size_t count = count_imports(file);
    Elf64_Rela *first = (Elf64_Rela *)elf_file_at(file, elf_file_dynamic(file, DT_JMPREL)).at;
    first->r_offset = 1UL << 60;
    assert_int_equal(count_imports(file), count - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_slot_outside_the_file_is_no_import)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

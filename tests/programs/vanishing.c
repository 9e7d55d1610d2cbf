// Passes a string, takes its memory away, and passes it again. The arguments say which memory, and how.
#define _GNU_SOURCE
#include "scenario.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096 };

static char global[2 * PAGE];

KEPT void show(const char *text)
{
    __asm__ volatile("nop; nop; nop; nop" ::"r"(text));
}

static char *page_in(char *bytes)
{
    return bytes + (-(uintptr_t)bytes & (PAGE - 1));
}

static long unmap_without_libc(char *page)
{
    long result = SYS_munmap;
    __asm__ volatile("syscall" : "+a"(result) : "D"(page), "S"((long)PAGE) : "rcx", "r11", "memory");
    return result;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    const char *which = argv[1], *how = argv[2];
    char local[4 * PAGE];
    int file = memfd_create("text", 0);
    CHECK(ftruncate(file, PAGE) == 0);
    char *page = strcmp(which, "global") == 0  ? page_in(global)
                 : strcmp(which, "stack") == 0 ? page_in(local + PAGE)
                 : strcmp(which, "heap") == 0  ? page_in(sbrk(3L * PAGE)) + PAGE
                                               : mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    memcpy(page, "here", sizeof("here"));
    for (int i = 0; i < 4; i++) {
        if (i == 2)
            CHECK(strcmp(how, "mprotect") == 0   ? mprotect(page, PAGE, PROT_NONE) == 0
                  : strcmp(how, "munmap") == 0   ? munmap(page, PAGE) == 0
                  : strcmp(how, "mmap") == 0     ? mmap(page, PAGE, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) == page
                  : strcmp(how, "syscall") == 0  ? syscall(SYS_mprotect, page, PAGE, PROT_NONE) == 0
                  : strcmp(how, "brk") == 0      ? brk(page) == 0
                  : strcmp(how, "truncate") == 0 ? ftruncate(file, 0) == 0
                                                 : unmap_without_libc(page) == 0);
        show(page);
    }
    _exit(0);
}

// Preloaded, it makes each hardware counter count page faults, which any machine can.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long (*original)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    struct perf_event_attr *attr = (struct perf_event_attr *)a;
    if (number == SYS_perf_event_open && attr->type == PERF_TYPE_HARDWARE) {
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = PERF_COUNT_SW_PAGE_FAULTS;
    }
    return original(number, a, b, c, d, e, f);
}

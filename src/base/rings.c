#include "base/rings.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static size_t mapped_size(const struct rings *rings)
{
    return rings->size + (size_t)getpagesize();
}

// The first event on a processor brings the ring, and the others write to it.
static bool attach(struct rings *rings, int cpu, int descriptor)
{
    if (rings->list.count && vector_last(&rings->list)->cpu == cpu)
        return ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, vector_last(&rings->list)->descriptor) == 0;
    void *page = mmap(NULL, mapped_size(rings), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    rings->failed_to_map = page == MAP_FAILED;
    if (!rings->failed_to_map)
        vector_push(&rings->list, (struct ring){cpu, descriptor, page});
    return !rings->failed_to_map;
}

static bool open_event(struct rings *rings, struct perf_event_attr attr, uint32_t event, int32_t tid, int cpu)
{
    int descriptor = (int)syscall(SYS_perf_event_open, &attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    uint64_t id = 0;
    if (descriptor >= 0 && ioctl(descriptor, PERF_EVENT_IOC_ID, &id) == 0 && attach(rings, cpu, descriptor)) {
        vector_push(&rings->sources, (struct ring_source){descriptor, event, id});
        return true;
    }
    rings->failure = errno;
    rings->failed_event = event;
    descriptor_leave_scope(&descriptor);
    // The thread has just ended, or the processor is offline.
    return rings->failure == ESRCH || rings->failure == ENODEV;
}

static bool has_source(const struct rings *rings, uint32_t event)
{
    vector_each (source, &rings->sources)
        if (source->event == event)
            return true;
    return false;
}

bool rings_open(struct rings *rings, const struct perf_event_attr *attrs, size_t count, const pid_vector *tids,
                size_t size)
{
    *rings = (struct rings){.size = size, .failure = ESRCH};
    for (int cpu = 0, cpu_count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < cpu_count; cpu++)
        vector_each (tid, tids)
            for (uint32_t event = 0; event < count; event++)
                if (!open_event(rings, attrs[event], event, *tid, cpu))
                    return false;
    for (uint32_t event = 0; event < count; event++)
        if (!has_source(rings, event))
            return false;
    return true;
}

void rings_fini(struct rings *rings)
{
    vector_each (ring, &rings->list)
        munmap(ring->page, mapped_size(rings));
    vector_each (source, &rings->sources)
        close(source->descriptor);
    vector_fini(&rings->list);
    vector_fini(&rings->sources);
}

void rings_enable(const struct rings *rings, bool enabled)
{
    vector_each (source, &rings->sources)
        ioctl(source->descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void rings_give(struct rings *rings, void (*take)(void *context, const uint8_t *record), void *context)
{
    uint8_t whole[UINT16_MAX];
    vector_each (ring, &rings->list) {
        const uint8_t *data = (const uint8_t *)ring->page + getpagesize();
        uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t tail = ring->page->data_tail; tail < head;) {
            // Sizes are multiples of eight, so a header never wraps.
            size_t at = tail & (rings->size - 1), room = rings->size - at;
            size_t size = ((const struct perf_event_header *)(data + at))->size;
            if (size > room)
                memcpy(mempcpy(whole, data + at, room), data, size - room);
            take(context, size > room ? whole : data + at);
            tail += size;
            __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
        }
    }
}

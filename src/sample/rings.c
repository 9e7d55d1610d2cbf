#include "sample/rings.h"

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

static bool open_event(struct rings *rings, uint32_t event, int32_t tid, int cpu)
{
    struct perf_event_attr *attr = &rings->events.list.items[event].attr;
    int descriptor = (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    uint64_t id = 0;
    if (descriptor >= 0)
        vector_push(&rings->descriptors, descriptor);
    if (descriptor >= 0 && ioctl(descriptor, PERF_EVENT_IOC_ID, &id) == 0 && attach(rings, cpu, descriptor)) {
        perf_events_add_id(&rings->events, event, id);
        return true;
    }
    rings->failure = errno;
    rings->failed_event = event;
    // The thread has just ended, or the processor is offline.
    return errno == ESRCH || errno == ENODEV;
}

bool rings_open(struct rings *rings, const struct perf_events *events, const pid_vector *tids, size_t size)
{
    *rings = (struct rings){.size = size, .failure = ESRCH};
    vector_each (event, &events->list)
        perf_events_add(&rings->events, &event->attr, event->name);
    for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
        vector_each (tid, tids)
            for (uint32_t event = 0; event < events->list.count; event++)
                if (!open_event(rings, event, *tid, cpu))
                    return false;
    vector_each (event, &rings->events.list)
        if (!event->ids.count)
            return false;
    return true;
}

void rings_fini(struct rings *rings)
{
    vector_each (ring, &rings->list)
        munmap(ring->page, mapped_size(rings));
    vector_each (descriptor, &rings->descriptors)
        close(*descriptor);
    vector_fini(&rings->list);
    vector_fini(&rings->descriptors);
    perf_events_fini(&rings->events);
}

void rings_enable(const struct rings *rings, bool enabled)
{
    vector_each (descriptor, &rings->descriptors)
        ioctl(*descriptor, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void rings_give(struct rings *rings, void (*take)(void *context, const uint8_t *record), void *context)
{
    uint8_t whole[UINT16_MAX];
    vector_each (ring, &rings->list) {
        const uint8_t *data = (const uint8_t *)ring->page + getpagesize();
        uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t tail = ring->page->data_tail; tail < head;) {
            // Sizes are multiples of eight, so a header never wraps.
            size_t at = tail & (rings->size - 1), size = perf_record_at(data + at).size, room = rings->size - at;
            if (size > room)
                memcpy(mempcpy(whole, data + at, room), data, size - room);
            take(context, size > room ? whole : data + at);
            tail += size;
            __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
        }
    }
}

static void add_to_sink(void *sink, const uint8_t *record)
{
    sample_sink_add(sink, record);
}

void rings_drain(struct rings *rings, struct sample_sink *sink)
{
    rings_give(rings, add_to_sink, sink);
}

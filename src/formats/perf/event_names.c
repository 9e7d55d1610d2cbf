#include "formats/perf/event_names.h"

#include "base/text.h"

#include <inttypes.h>

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE_CONFIG(cache, operation, result)                                                  \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16
#define CACHE(name, cache)                                                                                      \
    {name "-loads", CACHE_CONFIG(cache, READ, ACCESS)}, {name "-load-misses", CACHE_CONFIG(cache, READ, MISS)}, \
        {name "-stores", CACHE_CONFIG(cache, WRITE, ACCESS)},                                                   \
        {name "-store-misses", CACHE_CONFIG(cache, WRITE, MISS)},                                               \
        {name "-prefetches", CACHE_CONFIG(cache, PREFETCH, ACCESS)},                                            \
    {                                                                                                           \
        name "-prefetch-misses", CACHE_CONFIG(cache, PREFETCH, MISS)                                            \
    }

// Of several names for an event, the first is shown.
static const struct known_event {
    const char *name;
    uint32_t type;
    uint64_t config;
} known_events[] = {
    {"cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", SOFTWARE(CPU_CLOCK)},
    {"task-clock", SOFTWARE(TASK_CLOCK)},
    {"page-faults", SOFTWARE(PAGE_FAULTS)},
    {"faults", SOFTWARE(PAGE_FAULTS)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES)},
    {"cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
    {"dummy", SOFTWARE(DUMMY)},
    CACHE("L1-dcache", L1D),
    CACHE("L1-icache", L1I),
    CACHE("LLC", LL),
    CACHE("dTLB", DTLB),
    CACHE("iTLB", ITLB),
    CACHE("branch", BPU),
    CACHE("node", NODE),
};

bool perf_event_from_name(const char *name, struct perf_event_attr *attr)
{
    for (const struct known_event *known = known_events; known < known_events + COUNT_OF(known_events); known++) {
        if (strcasecmp(name, known->name) == 0) {
            attr->type = known->type;
            attr->config = known->config;
            return true;
        }
    }
    uint64_t config = 0;
    if (name[0] != 'r' || !name[1] || *text_read_hexadecimal(name + 1, &config))
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = config;
    return true;
}

// simpleperf lists lines of NAME,TYPE,CONFIG.
static char *listed_name(const struct perf_file *file, const struct perf_event_attr *attr)
{
    SCOPED(memory) char *numbers = memory_format(",%u,%" PRIu64, attr->type, (uint64_t)attr->config);
    for (const char *line = perf_file_meta(file, "event_type_info"), *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        size_t length = (size_t)(end - line), tail = strlen(numbers);
        if (length > tail && memcmp(end - tail, numbers, tail) == 0)
            return memory_require(strndup(line, length - tail));
    }
    return NULL;
}

char *perf_event_name(const struct perf_file *file, const struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (event->name)
        return memory_format("%s", event->name);
    SCOPED(memory) char *listed = listed_name(file, attr);
    const char *name = listed;
    for (size_t i = 0; !name && i < COUNT_OF(known_events); i++)
        if (known_events[i].type == attr->type && known_events[i].config == attr->config)
            name = known_events[i].name;
    const char *side = attr->exclude_user == attr->exclude_kernel ? "" : attr->exclude_user ? ":k" : ":u";
    return name ? memory_format("%s%s", name, side) : memory_format("unknown");
}

bool perf_event_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

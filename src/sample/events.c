// Chooses what to ask of perf_event_open(2), and explains its refusals.
#include "base/file.h"
#include "base/text.h"
#include "formats/perf/event_names.h"
#include "sample/sampler.h"

#include <inttypes.h>
#include <time.h>

enum {
    USUAL_RING_SIZE = 4 << 20,
    LEAST_RING_SIZE = 128 << 10,
    ALL_RINGS_LIMIT = 256 << 20,
    LEAST_STACK_SIZE = 16 << 10,
    SAMPLES_IN_RING = 32,
};

// What the kernel has been found to allow.
struct allowance {
    bool no_cycles, no_kernel, no_build_ids;
    size_t ring_size;
};

static long setting(const char *name)
{
    SCOPED(memory) char *path = memory_format("/proc/sys/kernel/%s", name);
    SCOPED(memory) char *text = file_text(path);
    return strtol(text, NULL, 10);
}

static struct error *parse_event(const char *text, struct perf_event_attr *attr, bool *has_side)
{
    SCOPED(memory) char *name = memory_require(strndup(text, strcspn(text, ":")));
    const char *letters = text + strlen(name) + (text[strlen(name)] == ':');
    if (!perf_event_from_name(name, attr) || letters[strspn(letters, "ukp")])
        return error_new("-e: '%s' is not an event that calltrie knows: it takes the kernel's generic ones, such as "
                         "cycles, instructions, cache-misses, cpu-clock and page-faults, and rHEX, with :u, :k or :p",
                         text);
    *has_side = strpbrk(letters, "uk");
    attr->exclude_user = *has_side && !strchr(letters, 'u');
    attr->exclude_kernel = *has_side && !strchr(letters, 'k');
    for (; *letters; letters++)
        if (*letters == 'p' && attr->precise_ip < 3)
            attr->precise_ip++;
    return NULL;
}

// How many times the usual rate it is, in powers of two up to eight.
static size_t haste(const struct sampler_options *options)
{
    size_t factor = 1;
    while (factor < 8 && options->frequency >= 2 * factor * USUAL_FREQUENCY)
        factor *= 2;
    return factor;
}

static void ask_for_stacks(const struct sampler_options *options, size_t ring_size, struct perf_event_attr *attr)
{
    if (options->stacks != STACKS_NONE)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (options->stacks == STACKS_FRAME_POINTER)
        attr->sample_max_stack = (uint16_t)MIN(setting("perf_event_max_stack"), UNWIND_DEPTH_LIMIT);
    if (options->stacks != STACKS_DWARF)
        return;
    size_t fitting = MIN(MAX(ring_size / (SAMPLES_IN_RING * haste(options)), LEAST_STACK_SIZE), STACK_COPY_LIMIT);
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = unwind_perf_registers(UNWIND_THIS_MACHINE);
    attr->sample_stack_user = options->stack_size ? options->stack_size : (uint32_t)fitting;
    attr->exclude_callchain_user = 1;
}

static struct perf_event_attr common_attr(const struct sampler_options *options, size_t ring_size)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .sample_period = options->period      ? options->period
                         : options->frequency ? options->frequency
                                              : MIN(USUAL_FREQUENCY, (uint64_t)setting("perf_event_max_sample_rate")),
        .freq = !options->period,
        .disabled = 1,
        .enable_on_exec = !options->all && !options->pids.count,
        .inherit = !options->no_inherit && !options->all,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)(ring_size / 4),
        .branch_sample_type = options->branch_type,
    };
    // With both a fixed period and that field, the kernel samples every software event.
    attr.sample_type |= options->period ? 0 : PERF_SAMPLE_PERIOD;
    attr.sample_type |= options->events.count > 1 ? PERF_SAMPLE_IDENTIFIER : 0;
    attr.sample_type |= options->branch_type ? PERF_SAMPLE_BRANCH_STACK : 0;
    ask_for_stacks(options, ring_size, &attr);
    return attr;
}

static struct error *list_events(const struct sampler_options *options, const struct allowance *allowance,
                                 struct perf_events *out)
{
    const char *usual = allowance->no_cycles ? "cpu-clock" : "cycles";
    for (size_t i = 0; i < MAX(options->events.count, 1); i++) {
        const char *text = options->events.count ? options->events.items[i] : usual;
        struct perf_event_attr attr = common_attr(options, allowance->ring_size);
        bool has_side = false;
        TRY(parse_event(text, &attr, &has_side));
        bool is_narrowed = allowance->no_kernel && !has_side;
        attr.exclude_kernel |= is_narrowed;
        attr.exclude_hv = attr.exclude_kernel;
        // Newer kernels refuse an ordinary user who asks for their part of a chain, even with no samples in them.
        attr.exclude_callchain_kernel = attr.exclude_kernel;
        // The first event also brings the records that say where code is.
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = !i;
        attr.build_id = !i && !allowance->no_build_ids;
        SCOPED(memory) char *name = memory_format("%s%s", text, !is_narrowed ? "" : strchr(text, ':') ? "u" : ":u");
        perf_events_add(out, &attr, name);
    }
    return NULL;
}

// Gives up one thing that may have caused the failure. False if nothing is left.
static bool ask_for_less(const struct sampler_options *options, const struct rings *rings, struct allowance *allowance)
{
    bool is_forbidden = rings->failure == EACCES || rings->failure == EPERM;
    if (rings->failed_to_map) {
        allowance->ring_size /= 2;
        return !options->ring_size && allowance->ring_size >= LEAST_RING_SIZE;
    }
    bool *concession = is_forbidden                                           ? &allowance->no_kernel
                       : rings->failure == EINVAL && !allowance->no_build_ids ? &allowance->no_build_ids // before 5.12
                       : !options->events.count && !options->branch_type      ? &allowance->no_cycles
                                                                              : NULL;
    if (!concession || *concession || rings->failure == ESRCH || rings->failure == EMFILE)
        return false;
    *concession = true;
    return true;
}

static struct error *explain_prohibition(const struct sampler_options *options, const struct perf_event *event)
{
    long level = setting("perf_event_paranoid"), needed = options->all ? 0 : event->attr.exclude_kernel ? 2 : 1;
    const char *what = options->all ? "the whole machine" : needed == 1 ? "the kernel" : "a program";
    if (level > needed)
        return error_new("the kernel refuses: kernel.perf_event_paranoid is %ld, and sampling %s needs %ld or less "
                         "(sudo sysctl kernel.perf_event_paranoid=%ld), or CAP_PERFMON",
                         level, what, needed, needed);
    return error_new(
        "the kernel refuses, though kernel.perf_event_paranoid is %ld: %sa container's seccomp profile may "
        "forbid perf_event_open; CAP_PERFMON allows it",
        level, options->pids.count ? "the process may be another user's, or " : "");
}

static struct error *explain(const struct sampler_options *options, const struct perf_events *events,
                             const struct rings *rings)
{
    const struct perf_event *event = &events->list.items[rings->failed_event];
    if (rings->failed_to_map)
        return error_new("cannot map a ring of %zu KiB for each processor: %s; kernel.perf_event_mlock_kb and "
                         "'ulimit -l' limit that",
                         rings->size >> 10, strerror(rings->failure));
    if (rings->failure == EACCES || rings->failure == EPERM)
        return explain_prohibition(options, event);
    if (rings->failure == ESRCH)
        return error_new("the process has ended");
    if (rings->failure == EMFILE)
        return error_new("each thread needs a descriptor for each processor, and 'ulimit -Hn' allows too few");
    bool is_absent = rings->failure == ENOENT || rings->failure == EOPNOTSUPP || rings->failure == ENODEV;
    if (is_absent && options->branch_type)
        return error_new("this machine has no hardware that records branches for %s", event->name);
    return is_absent ? error_new("this machine cannot sample %s; a virtual one often has no counters, and cpu-clock "
                                 "needs none",
                                 event->name)
                     : error_new("cannot sample %s: perf_event_open: %s", event->name, strerror(rings->failure));
}

static bool open_rings(struct perf_events *events, const pid_vector *tids, size_t size, struct rings *rings)
{
    SCOPED(vector) VECTOR(struct perf_event_attr) attrs = {0};
    vector_each (event, &events->list)
        vector_push(&attrs, event->attr);
    bool is_open = rings_open(rings, attrs.items, attrs.count, tids, size);
    vector_each (source, &rings->sources)
        perf_events_add_id(events, source->event, source->id);
    return is_open;
}

struct error *sampler_open(const struct sampler_options *options, const pid_vector *tids, struct perf_events *events,
                           struct rings *rings)
{
    long most = setting("perf_event_max_sample_rate");
    if (!most)
        return error_new("this kernel has no perf events: there is no kernel.perf_event_max_sample_rate");
    if (options->frequency > (uint64_t)most)
        return error_new("-F: %" PRIu64 " is above kernel.perf_event_max_sample_rate, which is %ld", options->frequency,
                         most);
    struct allowance allowance = {.ring_size =
                                      options->ring_size ? options->ring_size : USUAL_RING_SIZE * haste(options)};
    while (!options->ring_size && allowance.ring_size > LEAST_RING_SIZE &&
           allowance.ring_size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > ALL_RINGS_LIMIT)
        allowance.ring_size /= 2;
    for (;;) {
        rings_fini(rings);
        perf_events_fini(events);
        TRY(list_events(options, &allowance, events));
        if (open_rings(events, tids, allowance.ring_size, rings))
            return NULL;
        if (!ask_for_less(options, rings, &allowance))
            return explain(options, events, rings);
    }
}

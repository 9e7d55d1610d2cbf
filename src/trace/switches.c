#include "trace/switches.h"

#include "base/rings.h"
#include "base/workers.h"
#include "formats/perf/records.h"

#include <sys/resource.h>
#include <time.h>

// The large ring holds 5000 switches, and is emptied 100 times a second or more. Each page takes time to map.
enum { LARGE_RING = 256 << 10, SMALL_RING = 64 << 10, FEW_PROCESSORS = 16, IDLE_LANE_LIMIT = 256 };

struct change_of_state {
    uint64_t time;
    enum off_cpu state;
};

struct lane {
    int32_t tid;
    uint32_t task;
    VECTOR(struct change_of_state) pending; // in order of time
    int64_t depth;                          // of its real calls
    uint64_t time;                          // of its last event of either kind
    bool is_off;
};

struct switches {
    struct sink *sink;
    const struct trace_clock *clock;
    int32_t pid;
    pthread_t opener;
    bool is_opening;    // the rings are the opener's until it has been joined
    struct rings rings; // empty if the kernel has refused
    VECTOR(struct lane) lanes;
    struct map by_tid;                    // plus one
    function_id functions[OFF_CPU_COUNT]; // plus one
    uint32_t module;                      // plus one
    bool has_lost;
};

static bool open_rings(struct rings *rings, int32_t pid)
{
    SCOPED(vector) pid_vector tids = {0};
    running_threads(pid, &tids);
    size_t processors = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    struct rlimit limit;
    // Tracing itself needs some descriptors.
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || tids.count * processors > limit.rlim_cur / 2)
        return false;
    struct perf_event_attr attr = {.size = sizeof(attr),
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                   .sample_id_all = 1,
                                   .context_switch = 1,
                                   .inherit = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1,
                                   .use_clockid = 1,
                                   .clockid = CLOCK_MONOTONIC};
    return rings_open(rings, &attr, 1, &tids, processors <= FEW_PROCESSORS ? LARGE_RING : SMALL_RING);
}

// The first event in a while keeps its opener for some milliseconds, while the kernel turns its hooks on.
static void *open_aside(void *context)
{
    struct switches *self = context;
    if (!open_rings(&self->rings, self->pid))
        rings_fini(&self->rings);
    return NULL;
}

void switches_await(struct switches *switches)
{
    if (!switches || !switches->is_opening)
        return;
    pthread_join(switches->opener, NULL);
    switches->is_opening = false;
}

struct switches *switches_create(int32_t pid, struct sink *sink, const struct trace_clock *clock)
{
    if (sink->rules->hides_off_cpu[OFF_CPU_WAITING] || sink->recording->unit != UNIT_NANOSECONDS)
        return NULL;
    struct switches *self = NEW(struct switches);
    *self = (struct switches){sink, clock, pid};
    self->is_opening = workers_start_aside(&self->opener, open_aside, self);
    return self;
}

void switches_destroy(struct switches *switches)
{
    if (!switches)
        return;
    switches_await(switches);
    rings_fini(&switches->rings);
    vector_each (lane, &switches->lanes)
        vector_fini(&lane->pending);
    vector_fini(&switches->lanes);
    map_fini(&switches->by_tid);
    free(switches);
}

static struct lane *lane_of(struct switches *self, int32_t tid)
{
    uint64_t *number = map_put(&self->by_tid, (uint32_t)tid);
    if (!*number)
        *number = self->lanes.count + 1;
    vector_extend(&self->lanes, *number);
    self->lanes.items[*number - 1].tid = tid;
    return &self->lanes.items[*number - 1];
}

// ---- From the kernel ----

static void take_record(void *context, const uint8_t *bytes)
{
    struct switches *self = context;
    struct {
        struct perf_event_header header;
        int32_t pid, tid;
        uint64_t time;
    } record;
    memcpy(&record, bytes, sizeof(record)); // no record of this event is shorter
    if (record.header.type == PERF_RECORD_LOST && !self->has_lost) {
        self->has_lost = true;
        recording_warn(self->sink->recording, "some context switches came too fast to keep, so the time off the "
                                              "processor is not exact; --no-sched leaves it out");
    }
    if (record.header.type != PERF_RECORD_SWITCH)
        return;
    enum off_cpu state = !(record.header.misc & PERF_RECORD_MISC_SWITCH_OUT)        ? OFF_CPU_NOT
                         : record.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? OFF_CPU_PREEMPTED
                                                                                    : OFF_CPU_WAITING;
    if (!self->sink->rules->hides_off_cpu[state])
        vector_push(&lane_of(self, record.tid)->pending,
                    (struct change_of_state){record.time + self->clock->skew, state});
}

static int compare_changes(const void *left, const void *right)
{
    return COMPARE(((const struct change_of_state *)left)->time, ((const struct change_of_state *)right)->time);
}

// A thread that has moved has records in several rings.
static void sort_pending(struct lane *lane)
{
    for (size_t i = 1; i < lane->pending.count; i++)
        if (lane->pending.items[i].time < lane->pending.items[i - 1].time) {
            vector_sort(&lane->pending, compare_changes);
            return;
        }
}

// ---- To the sink ----

static function_id function_of(struct switches *self, enum off_cpu state)
{
    static const char *const names[] = {
        [OFF_CPU_WAITING] = "linux:schedule", [OFF_CPU_PREEMPTED] = "linux:schedule (pre-empted)"};
    struct catalog *catalog = &self->sink->recording->catalog;
    if (!self->module)
        self->module = catalog_add_module(catalog, (struct module){.path = "[event]", .has_sources = true}) + 1;
    if (!self->functions[state])
        self->functions[state] = 1 + catalog_add_function(catalog, (struct function){.symbol = names[state],
                                                                                     .module = self->module - 1,
                                                                                     .off_cpu = (uint8_t)state});
    return self->functions[state] - 1;
}

static void apply(struct switches *self, struct lane *lane, struct change_of_state change)
{
    bool leaves = change.state != OFF_CPU_NOT;
    if (!lane->depth || leaves == lane->is_off)
        return;
    struct call_event event = {MAX(change.time, lane->time),
                               leaves ? call_code(CALL_ENTER, function_of(self, change.state)) : CALL_EXIT};
    self->sink->recording->tasks.items[lane->task].idle += leaves ? 0 : event.time - lane->time;
    lane->is_off = leaves;
    lane->time = event.time;
    sink_add_calls(self->sink, (struct call_batch){&event, 1, NULL, lane->task});
}

static void pass_calls(struct switches *self, struct lane *lane, struct call_event *events, size_t count,
                       const uint8_t *notes)
{
    // An event shows that the thread is back, even if that record was lost.
    apply(self, lane, (struct change_of_state){events->time, OFF_CPU_NOT});
    for (size_t i = 0; i < count && events[i].time < lane->time; i++)
        events[i].time = lane->time;
    uint32_t entries = 0;
    for (size_t i = 0; i < count; i++)
        entries += call_is_entry(events[i].code);
    lane->depth += 2 * (int64_t)entries - (int64_t)count;
    lane->time = events[count - 1].time;
    sink_add_calls(self->sink, (struct call_batch){events, count, notes, lane->task});
}

// Passes on the calls, and the switches up to `time` in their places.
static void interleave(struct switches *self, struct lane *lane, struct call_buffer *calls, uint64_t time)
{
    sort_pending(lane);
    size_t due = vector_count_up_to(&lane->pending, time, time), done = 0;
    for (size_t i = 0; i < due; i++) {
        size_t before = vector_count_up_to(&calls->events, time, lane->pending.items[i].time);
        if (before > done)
            pass_calls(self, lane, calls->events.items + done, before - done, calls->notes.items);
        done = MAX(done, before);
        apply(self, lane, lane->pending.items[i]);
    }
    if (done < calls->events.count)
        pass_calls(self, lane, calls->events.items + done, calls->events.count - done, calls->notes.items);
    lane->pending.count -= due;
    if (due)
        memmove(lane->pending.items, lane->pending.items + due, lane->pending.count * sizeof(*lane->pending.items));
}

void switches_add_calls(struct switches *switches, struct sink *sink, int32_t tid, struct call_buffer *calls,
                        uint32_t task)
{
    switches_await(switches);
    if (!switches || !switches->rings.list.count || !tid) {
        sink_add_calls(sink, call_buffer_batch(calls, task));
        return;
    }
    // A switch that came before one of these calls was in a ring before that call was logged.
    rings_give(&switches->rings, take_record, switches);
    struct lane *lane = lane_of(switches, tid);
    lane->task = task;
    interleave(switches, lane, calls, vector_last(&calls->events)->time);
}

static bool is_idle(const struct lane *lane)
{
    return !lane->depth && !lane->pending.count;
}

static void drop_idle_lanes(struct switches *self)
{
    SCOPED(vector) __typeof__(self->lanes) all = self->lanes;
    self->lanes = (__typeof__(all)){0};
    map_fini(&self->by_tid);
    vector_each (lane, &all)
        if (is_idle(lane))
            vector_fini(&lane->pending);
        else
            *lane_of(self, lane->tid) = *lane;
}

void switches_settle(struct switches *switches, uint64_t time)
{
    if (!switches || (switches->is_opening && pthread_tryjoin_np(switches->opener, NULL) != 0))
        return;
    switches->is_opening = false;
    rings_give(&switches->rings, take_record, switches);
    size_t idle = 0;
    vector_each (lane, &switches->lanes) {
        if (lane->pending.count)
            interleave(switches, lane, &(struct call_buffer){0}, time);
        idle += is_idle(lane);
    }
    if (idle > MAX(IDLE_LANE_LIMIT, switches->lanes.count / 2))
        drop_idle_lanes(switches);
}

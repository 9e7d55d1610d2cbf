#include "trace/agent.h"

#include "arch/calling.h"
#include "base/bitmap.h"
#include "base/file.h"
#include "base/running.h"
#include "base/text.h"
#include "trace/clock.h"
#include "trace/loading.h"

enum { NUDGE_LIMIT = 100, TRY_LIMIT = 1000, PAUSE_MICROSECONDS = 3000 };

typedef VECTOR(struct bitmap) bitmap_vector;

// Where no thread may go on once the jumps are in: within one, or at an island.
static struct bitmap overwritten_in(const struct placement *placement)
{
    const struct plan *plan = &placement->file->plan;
    const struct edit *edits = placement->file->segment.bytes;
    struct bitmap bitmap =
        bitmap_over(placement->bias + plan->code_start, edits ? plan->code_end - plan->code_start : 0);
    for (size_t i = 0; edits && i < plan->edit_count; i++) {
        bool is_island = edits[i].needs_next && edits[i + 1].size == SHORT_JUMP_SIZE;
        for (size_t offset = !is_island; offset < edits[i].size && edits[i].size != DISTANCE_SIZE; offset++)
            bitmap_set(&bitmap, placement->bias + edits[i].address + offset);
    }
    return bitmap;
}

// With no `overwritten`, the patches are to come out. That harms only a thread at an island, which is at a jump.
static bool is_in_the_way(const struct agent *agent, int32_t tid, uint64_t address, const bitmap_vector *overwritten)
{
    uint8_t first = 0;
    if (range_holds(agent->description.code, address) ||
        (tracee_read(tid, address, &first, 1) && first == FIRST_BYTE_OF_JUMP))
        return true;
    vector_each (bitmap, overwritten)
        if (bitmap_has(bitmap, address))
            return true;
    return false;
}

static bool is_clear(struct agent *agent, const struct frozen_thread *thread, const bitmap_vector *overwritten)
{
    long result = 0;
    agent_walk(agent, thread);
    bool restarts = registers_system_call(&thread->registers, &result) >= 0;
    if (restarts && is_in_the_way(agent, thread->tid, agent->levels.items->place - SYSTEM_CALL_SIZE, overwritten))
        return false;
    vector_each (level, &agent->levels) {
        // No island follows a system call.
        bool is_waiting = restarts && level == agent->levels.items && !overwritten->count;
        if (level->was_interrupted && !is_waiting && is_in_the_way(agent, thread->tid, level->place, overwritten))
            return false;
    }
    return true;
}

static void report_stack(struct agent *agent, int32_t tid)
{
    struct agent_report *report = agent->report;
    size_t count = report->stack_count,
           used = count ? report->stacks[count - 1].first + report->stacks[count - 1].count : 0;
    if (count == SLOT_LIMIT || used + agent->levels.count > AGENT_LEVEL_LIMIT)
        return;
    memcpy(report->levels + used, agent->levels.items, agent->levels.count * sizeof(struct level));
    report->stacks[count].tid = tid;
    report->stacks[count].first = (uint32_t)used;
    report->stacks[count].count = (uint32_t)agent->levels.count;
    report->stack_count++;
}

static bool clear_the_way(struct agent *agent, struct freeze *freeze, const bitmap_vector *overwritten, bool reports)
{
    vector_each (thread, &freeze->threads) {
        for (int nudges = 0; !is_clear(agent, thread, overwritten); nudges++)
            if (nudges == NUDGE_LIMIT || !freeze_nudge(thread))
                return false;
        if (reports)
            report_stack(agent, thread->tid);
    }
    // A thread that was nudged may have started another.
    SCOPED(vector) pid_vector tids = {0};
    running_threads(freeze->pid, &tids);
    return tids.count <= freeze->threads.count + (freeze->threads.items->tid != freeze->pid);
}

static struct error *control(struct agent *agent, const struct freeze *freeze, enum control_step step,
                             enum control_result *out)
{
    static const char *const reasons[] = {
        [CONTROL_OTHER_VERSION] = "it has the runtime of another version of calltrie",
        [CONTROL_TAKEN] = "another calltrie is tracing it, or started it",
        [CONTROL_NO_MEMORY] = "it cannot map calltrie's shared memory; is it in another IPC namespace?"};
    struct control *message = &agent->description;
    message->magic = ARENA_MAGIC;
    message->step = step;
    message->arena = agent->arena->segment.id;
    uint64_t result = 0;
    TRY(freeze_call(freeze->threads.items,
                    (struct remote_call){agent->control_function, {0}, message, sizeof(*message)}, &result));
    *out = (enum control_result)MIN((uint32_t)result, CONTROL_NO_MEMORY);
    return reasons[*out] ? error_new("cannot attach to %d: %s", freeze->pid, reasons[*out]) : NULL;
}

static void refresh_threads(const struct agent *agent, const struct freeze *freeze)
{
    struct address_range fresh = agent->description.fresh_state;
    SCOPED(memory) uint8_t *state = NEW_ARRAY(uint8_t, fresh.size);
    tracee_read(freeze->threads.items->tid, fresh.start, state, fresh.size);
    vector_each (thread, &freeze->threads)
        tracee_write(thread->tid,
                     registers_thread_pointer(&thread->registers) + (uint64_t)agent->description.state_offset, state,
                     fresh.size);
}

static struct error *try_step(struct agent *agent, int32_t pid, enum control_step step,
                              const bitmap_vector *overwritten, enum control_result *result)
{
    SCOPED(freeze) struct freeze freeze;
    TRY(freeze_init(&freeze, pid));
    if (step == CONTROL_ATTACH) {
        TRY(control(agent, &freeze, CONTROL_DESCRIBE, result));
        agent->report->stack_count = 0;
    }
    *result = CONTROL_LATER;
    if (!clear_the_way(agent, &freeze, overwritten, step == CONTROL_ATTACH))
        return NULL;
    if (step == CONTROL_ATTACH)
        refresh_threads(agent, &freeze);
    return control(agent, &freeze, step, result);
}

static struct error *take_step(struct agent *agent, int32_t pid, enum control_step step,
                               const bitmap_vector *overwritten)
{
    for (int tries = 0; tries < TRY_LIMIT; tries++) {
        enum control_result result = CONTROL_LATER;
        uint64_t start = monotonic_now();
        TRY(try_step(agent, pid, step, overwritten, &result));
        agent_note_stop(agent, start);
        if (result == CONTROL_DONE)
            return NULL;
        usleep(PAUSE_MICROSECONDS);
    }
    return error_new("cannot change the code of %d: a thread stays within the bytes that would change", pid);
}

struct error *agent_attach(struct agent *agent)
{
    SCOPED(vector) bitmap_vector overwritten = {0};
    vector_each (placement, &agent->image->placements)
        vector_push(&overwritten, overwritten_in(placement));
    stack_walker_survey(&agent->walker, agent->pid, &agent->space);
    struct error *error = agent_load_runtime(agent);
    if (!error)
        error = take_step(agent, agent->pid, CONTROL_ATTACH, &overwritten);
    vector_each (bitmap, &overwritten)
        bitmap_fini(bitmap);
    return error;
}

// The kernel gives a System V segment's id as the inode of its mapping.
static bool has_arena(const struct agent *agent, int32_t pid)
{
    SCOPED(running_maps) struct running_maps maps = running_maps_of(pid);
    for (struct running_mapping mapping; running_maps_next(&maps, &mapping);)
        if (mapping.inode == (uint64_t)agent->arena->segment.id && text_starts_with(mapping.path, "/SYSV"))
            return true;
    return false;
}

static void add_children(int32_t pid, pid_vector *out)
{
    SCOPED(vector) pid_vector tids = {0};
    running_threads(pid, &tids);
    vector_each (tid, &tids) {
        SCOPED(memory) char *path = memory_format("/proc/%d/task/%d/children", pid, *tid);
        SCOPED(memory) char *list = file_text(path);
        char *at = list;
        for (long child; (child = strtol(at, &at, 10)) > 0;)
            vector_push(out, (int32_t)child);
    }
}

struct error *agent_detach(struct agent *agent)
{
    struct arena *arena = agent->arena->shared;
    __atomic_store_n(&arena->stopped, true, __ATOMIC_SEQ_CST);
    SCOPED(vector) pid_vector pids = {0};
    vector_push(&pids, agent->pid);
    for (size_t i = 0; i < agent->arena->slot_count; i++)
        if ((arena->slots_taken[i / 64] >> i % 64 & 1) && !arena->slots[i].is_foreign &&
            arena->slots[i].pid != *vector_last(&pids)) {
            vector_push(&pids, arena->slots[i].pid);
            arena_wake_writer(&arena->slots[i]);
        }
    struct error *first_error = NULL;
    for (size_t i = 0; i < pids.count; i++) {
        int32_t pid = pids.items[i];
        if (pid == getpid() || pid == getppid() || !has_arena(agent, pid))
            continue;
        SCOPED(error) struct error *error = take_step(agent, pid, CONTROL_DETACH, &(bitmap_vector){0});
        if (error && !first_error && has_arena(agent, pid))
            first_error = MOVE(error);
        add_children(pid, &pids);
    }
    return first_error;
}

#include "trace/marks.h"

#include <signal.h>
#include <sys/syscall.h>

void marks_rename_thread(struct threads *threads, struct followed *thread, struct cursor name)
{
    memset(thread->name, 0, sizeof(thread->name));
    cursor_read(&name, thread->name, MIN(cursor_left(&name), sizeof(thread->name) - 1));
    if (thread->task_index != NO_TASK)
        sink_rename_task(threads->sink, thread->task_index, thread->name);
}

static void note_fork(struct threads *threads, const struct followed *thread, uint64_t token)
{
    struct image *image = image_create(threads->planner, thread->tracker.image);
    image->thread_count = 1;
    tracker_init(&vector_push(&threads->forks, (struct fork_state){token})->tracker, image, event_clock(threads),
                 &thread->tracker);
}

bool marks_forget_exec(struct threads *threads, int32_t pid)
{
    vector_each (exec, &threads->execs)
        if (exec->pid == pid) {
            descriptor_leave_scope(&exec->descriptor);
            *exec = threads->execs.items[--threads->execs.count];
            return true;
        }
    return false;
}

static int32_t answer_exec(struct threads *threads, const struct followed *thread, struct cursor data)
{
    struct exec_question question = {0};
    cursor_read(&data, &question, MIN(cursor_left(&data), sizeof(question) - 1));
    SCOPED(memory) char *path = launcher_path_of(&question);
    if (thread->is_foreign)
        planner_warn(threads->planner, "programs started in another pid namespace are not traced");
    if (thread->is_foreign || access(path, X_OK) != 0)
        return -1;
    int32_t preload = -1;
    SCOPED(error)
    struct error *error = launcher_examine(threads->launcher, path, *question.path ? question.path : path, &preload);
    if (error)
        planner_warn(threads->planner, "%s", error_text(error));
    marks_forget_exec(threads, question.pid);
    if (preload >= 0)
        vector_push(&threads->execs,
                    (struct exec_in_flight){question.pid, (int)syscall(SYS_pidfd_open, question.pid, 0)});
    return preload;
}

void marks_adopt_stack(struct threads *threads, struct followed *thread, const struct level *levels, size_t count,
                       uint64_t time)
{
    image_frames_of(thread->tracker.image, levels, count, &threads->frames);
    tracker_adopt(&thread->tracker, &threads->frames, threads->planner->selection.is_untimed ? 0 : time,
                  &threads->calls);
    thread->has_older_calls = false;
}

static void unwind_callers(struct threads *threads, struct followed *thread, const struct unwind_question *question)
{
    struct address_space *space = &thread->tracker.image->space;
    if (!space->groups.count)
        stack_walker_survey(&threads->walker, thread->task.tid, space);
    stack_walker_walk_callers(&threads->walker, space, thread->task.tid, question, &threads->levels);
    marks_adopt_stack(threads, thread, threads->levels.items, threads->levels.count, 0);
}

// The thread waits meanwhile. One in another pid namespace is out of reach.
static void answer_about_call(struct threads *threads, struct followed *thread, enum mark mark, struct cursor data)
{
    struct read_question read;
    struct unwind_question unwind;
    if (mark == MARK_ASK_READ && !thread->is_foreign && cursor_read(&data, &read, sizeof(read)))
        readings_take(&thread->readings, thread->task.tid, &read);
    if (mark == MARK_ASK_UNWIND && !thread->is_foreign && cursor_read(&data, &unwind, sizeof(unwind)))
        unwind_callers(threads, thread, &unwind);
    arena_answer(thread->log.slot, &(union answer){.preload = 0});
}

static void note_variable(const struct threads *threads, struct followed *thread, struct cursor data)
{
    const struct selection *selection = &threads->planner->selection;
    struct variable_change change;
    if (cursor_read(&data, &change, sizeof(change)) && change.index < selection->variables.count)
        readings_note_variable(&thread->readings, selection->variables.items[change.index].name, change.value);
}

static struct plan answer_plan(struct threads *threads, struct image *image, const struct module_place *place)
{
    struct plan plan = image_plan(image, place);
    switches_await(threads->switches);
    return plan;
}

void marks_act(struct threads *threads, struct followed *thread, enum mark mark, struct cursor data)
{
    struct image *image = thread->tracker.image;
    struct module_place place = {0};
    if (mark == MARK_MODULE || mark == MARK_ASK_PLAN)
        cursor_read(&data, &place, sizeof(place));
    if (mark == MARK_TIME)
        image->exit_time = thread->tracker.time;
    else if (mark == MARK_SIGNAL)
        sink_switch(threads->sink, thread->tracker.time, threads->signal_actions[cursor_u32(&data) % NSIG]);
    else if (mark == MARK_CPU)
        readings_note_cpu(&thread->readings, cursor_u32(&data));
    else if (mark == MARK_VARIABLE)
        note_variable(threads, thread, data);
    else if (mark == MARK_ASK_READ || mark == MARK_ASK_UNWIND)
        answer_about_call(threads, thread, mark, data);
    else if (mark == MARK_NAME)
        marks_rename_thread(threads, thread, data);
    else if (mark == MARK_FORK)
        note_fork(threads, thread, cursor_u64(&data));
    else if (mark == MARK_EXEC_FAILED)
        marks_forget_exec(threads, (int32_t)cursor_u32(&data));
    else if (mark == MARK_MODULE && thread->is_foreign)
        planner_warn(threads->planner, "libraries loaded in another pid namespace are not traced");
    else if (mark == MARK_MODULE)
        image_add_module(image, thread->task.tid, &place);
    else if (mark == MARK_ASK_PLAN)
        arena_answer(thread->log.slot, &(union answer){.plan = answer_plan(threads, image, &place)});
    else if (mark == MARK_ASK_EXEC)
        arena_answer(thread->log.slot, &(union answer){.preload = answer_exec(threads, thread, data)});
}

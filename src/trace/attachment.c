#include "trace/attachment.h"

#include "arch/machine.h"
#include "base/running.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

// The loader's order is the executable, and then as a rule the libraries from the highest address down.
static void place_files(struct attachment *self, struct planner *planner)
{
    SCOPED(running_maps) struct running_maps maps = running_maps_of(self->pid);
    struct running_mapping line, head = {.path = ""};
    while (running_maps_next(&maps, &line)) {
        head = line.offset ? head : line;
        if (!(line.protection & PROT_EXEC) || strcmp(line.path, head.path) != 0 || access(line.path, R_OK) != 0 ||
            strstr(line.path, "libcalltrie-runtime"))
            continue;
        struct module_place place = {.bias = head.start, .is_executable = strcmp(line.path, self->program) == 0};
        struct traced_file *file = NULL;
        SCOPED(error) struct error *error = planner_open(planner, line.path, &place, &file);
        head.path = "";
        if (error)
            continue;
        place.bias -= file->plan.module_start & -(uint64_t)MACHINE_PAGE_SIZE;
        planner->recording->catalog.modules.items[file->module].bias = place.bias;
        struct placement *all =
            (vector_push(&self->image->placements, (struct placement){0}), self->image->placements.items);
        size_t count = self->image->placements.count, index = count > 1 && all->file->is_executable;
        memmove(all + index + 1, all + index, (count - 1 - index) * sizeof(*all));
        all[index] = (struct placement){.bias = place.bias, .file = file};
    }
}

// The line has the real user, and then the effective one.
static uid_t user_of(int32_t pid)
{
    SCOPED(memory) char *users = running_status(pid, "Uid");
    const char *second = strchr(users, '\t');
    return second ? (uid_t)strtoul(second, NULL, 10) : geteuid();
}

struct error *attachment_create(const char *pid, struct planner *planner, struct attachment **out)
{
    uint64_t number = 0;
    TRY(text_to_number("-p", pid, 1, INT32_MAX, &number));
    SCOPED(attachment) struct attachment *self = NEW(struct attachment);
    *self = (struct attachment){.pid = running_process_of((int32_t)number), .process = -1, .leash = -1};
    if (!self->pid || (self->process = (int)syscall(SYS_pidfd_open, self->pid, 0)) < 0)
        return error_new("-p: there is no process %s", pid);
    SCOPED(memory) char *link = memory_format("/proc/%d/exe", self->pid);
    if (!(self->program = realpath(link, NULL)))
        return error_system(
            "cannot attach to %d (it needs root, or the same user and sysctl kernel.yama.ptrace_scope=0, "
            "and a program that has not been replaced): %s",
            self->pid, link);
    planner->user = user_of(self->pid);
    self->image = image_create(planner, NULL);
    place_files(self, planner);
    image_plan_all(self->image);
    *out = MOVE(self);
    return NULL;
}

static void report_failure(struct agent_report *report, struct error *error)
{
    if (error)
        snprintf(report->failure, sizeof(report->failure), "%s", error_text(error));
    error_destroy(error);
}

// No signal may end it while a thread is taken over, not even one for the recorder's whole group.
static _Noreturn void run_agent(struct agent agent, int leash)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    report_failure(agent.report, agent_attach(&agent));
    __atomic_store_n(&agent.report->has_attached, true, __ATOMIC_RELEASE);
    if (!*agent.report->failure)
        poll(&(struct pollfd){leash, POLLIN}, 1, -1);
    if (agent.control_function)
        report_failure(agent.report, agent_detach(&agent));
    _exit(0);
}

struct error *attachment_start(struct attachment *attachment, const char *runtime, const struct arena_owner *arena)
{
    int ends[2];
    void *report = mmap(NULL, sizeof(struct agent_report), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (report == MAP_FAILED || (attachment->report = report, pipe2(ends, O_CLOEXEC)) != 0)
        return error_system("cannot attach to %d", attachment->pid);
    attachment->leash = ends[1];
    SCOPED(descriptor) int far_end = ends[0];
    attachment->agent = fork();
    if (attachment->agent == 0) {
        close(attachment->leash);
        run_agent((struct agent){attachment->pid, runtime, attachment->image, arena, report}, far_end);
    }
    return attachment->agent < 0 ? error_system("cannot attach to %d", attachment->pid) : NULL;
}

bool attachment_is_settled(const struct attachment *attachment)
{
    return __atomic_load_n(&attachment->report->has_attached, __ATOMIC_ACQUIRE);
}

bool attachment_has_ended(const struct attachment *attachment)
{
    struct pollfd ends[] = {{attachment->process, POLLIN}, {attachment->leash, 0}};
    return poll(ends, COUNT_OF(ends), 0) > 0;
}

static void dismiss_agent(struct attachment *attachment)
{
    descriptor_leave_scope(&attachment->leash);
    if (attachment->agent > 0)
        TEMP_FAILURE_RETRY(waitpid(attachment->agent, NULL, 0));
    attachment->leash = attachment->agent = -1;
}

struct error *attachment_finish(struct attachment *attachment)
{
    dismiss_agent(attachment);
    return *attachment->report->failure ? error_new("%s", attachment->report->failure) : NULL;
}

void attachment_destroy(struct attachment *attachment)
{
    if (!attachment)
        return;
    dismiss_agent(attachment);
    descriptor_leave_scope(&attachment->process);
    if (attachment->report)
        munmap(attachment->report, sizeof(*attachment->report));
    if (attachment->image)
        image_destroy(attachment->image);
    free(attachment->program);
    free(attachment);
}

size_t attachment_stack(const struct attachment *attachment, int32_t tid, const struct level **out)
{
    const struct agent_report *report = attachment->report;
    for (size_t i = 0; i < report->stack_count; i++)
        if (report->stacks[i].tid == tid) {
            *out = report->levels + report->stacks[i].first;
            return report->stacks[i].count;
        }
    return 0;
}

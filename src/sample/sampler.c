#include "sample/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "sample/burst/branch_sampler.h"
#include "sample/joiner.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

// In milliseconds.
enum { USUAL_WAIT = 50, JOINING_WAIT = 4 };

struct sampler {
    const struct sampler_options *options;
    struct child *child; // NULL if there is no program
    pid_vector pids, tids;
    struct perf_events opened;
    struct rings rings;
    struct sample_sink *sink;
    struct perf_events followed;     // the event of branches that are followed in software; else empty
    struct branch_sampler *branches; // which follows them
    int poller, ending;              // the latter becomes readable when the program ends or, without one, at a signal
    size_t live_count;               // of the events whose threads have not all ended
    bool has_timed_out;
};

static void sampler_fini(struct sampler *sampler)
{
    branch_sampler_destroy(sampler->branches);
    sample_sink_destroy(sampler->sink);
    perf_events_fini(&sampler->followed);
    perf_events_fini(&sampler->opened);
    rings_fini(&sampler->rings);
    child_destroy(sampler->child);
    vector_fini(&sampler->pids);
    vector_fini(&sampler->tids);
    descriptor_leave_scope(&sampler->poller);
    descriptor_leave_scope(&sampler->ending);
}
SCOPE_FINISHES(sampler)

static struct error *create_child(struct sampler *sampler, int *status)
{
    char **program = sampler->options->program;
    SCOPED(memory) char *path = NULL;
    *status = access(*program, F_OK) == 0 ? STATUS_NOT_EXECUTABLE : STATUS_NOT_FOUND;
    TRY(process_find(*program, &path));
    *status = 0;
    TRY(child_create(&(struct process_options){.path = path, .arguments = program}, &sampler->child));
    sampler->ending = (int)syscall(SYS_pidfd_open, sampler->child->pid, 0);
    return NULL;
}

static void catch_signals(struct sampler *sampler)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGHUP);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    sampler->ending = signalfd(-1, &ending, SFD_CLOEXEC);
    signal(SIGXFSZ, SIG_IGN);
}

// A thread's id stands for its process.
static struct error *add_process(struct sampler *sampler, int32_t id)
{
    int32_t pid = running_process_of(id);
    if (!pid)
        return error_new("-p: there is no process %d", id);
    vector_each (known, &sampler->pids)
        if (*known == pid)
            return NULL;
    vector_push(&sampler->pids, pid);
    running_threads(pid, &sampler->tids);
    return NULL;
}

// Where branches are followed in software, the rings only tell where code is.
static struct error *open_rings(struct sampler *sampler)
{
    const struct sampler_options *options = sampler->options;
    if (!options->follows_branches) {
        SCOPED(error) struct error *error = sampler_open(options, &sampler->tids, &sampler->opened, &sampler->rings);
        if (!error || !options->branch_type)
            return MOVE(error);
    }
    struct sampler_options bare = {.events = {(const char *[]){"dummy:u"}, 1},
                                   .period = 1,
                                   .stacks = STACKS_NONE,
                                   .ring_size = options->ring_size,
                                   .no_inherit = options->no_inherit,
                                   .pids = options->pids};
    TRY(branch_sampler_check(options));
    TRY(sampler_open(&bare, &sampler->tids, &sampler->opened, &sampler->rings));
    branch_sampler_describe(options, &sampler->opened, &sampler->followed);
    return NULL;
}

static const struct perf_events *events_of(const struct sampler *sampler)
{
    return sampler->followed.list.count ? &sampler->followed : &sampler->opened;
}

static struct error *open_events(struct sampler *sampler)
{
    const struct sampler_options *options = sampler->options;
    vector_each (pid, &options->pids)
        TRY(add_process(sampler, *pid));
    if (!options->pids.count)
        vector_push(&sampler->tids, sampler->child && !options->all ? sampler->child->pid : -1);
    // The program has been forked, and keeps the limit that it was given.
    file_allow_many();
    TRY(open_rings(sampler));
    sampler->poller = epoll_create1(EPOLL_CLOEXEC);
    vector_each (source, &sampler->rings.sources)
        if (epoll_ctl(sampler->poller, EPOLL_CTL_ADD, source->descriptor,
                      &(struct epoll_event){EPOLLIN, {.fd = source->descriptor}}))
            return error_system("cannot wait for samples");
    sampler->live_count = sampler->rings.sources.count;
    epoll_ctl(sampler->poller, EPOLL_CTL_ADD, sampler->ending, &(struct epoll_event){EPOLLIN, {.fd = sampler->ending}});
    return NULL;
}

// False when it is time to stop.
static bool wait_for_samples(struct sampler *sampler, int milliseconds)
{
    if (sampler->branches) {
        bool goes_on = follower_serve(branch_sampler_follower(sampler->branches), milliseconds * 1000000UL);
        if (!goes_on || sampler->child)
            return goes_on;
        milliseconds = 0;
    }
    struct epoll_event ready[64];
    bool is_ending = false;
    for (int i = epoll_wait(sampler->poller, ready, COUNT_OF(ready), milliseconds); i-- > 0;) {
        if (ready[i].data.fd == sampler->ending) {
            is_ending = true;
        } else if (ready[i].events & EPOLLHUP) {
            epoll_ctl(sampler->poller, EPOLL_CTL_DEL, ready[i].data.fd, NULL);
            sampler->live_count--;
        }
    }
    return sampler->child ? !child_has_ended(sampler->child) : !is_ending && sampler->live_count;
}

static struct error *collect(struct sampler *sampler)
{
    uint64_t start = monotonic_now(), duration = sampler->options->duration ? sampler->options->duration : UINT64_MAX;
    for (bool goes_on = true;;) {
        uint64_t left = duration - MIN(duration, monotonic_now() - start);
        sampler->has_timed_out = goes_on && !left;
        if (!goes_on || !left)
            rings_enable(&sampler->rings, false);
        uint64_t wait = sample_sink_begin_round(sampler->sink) ? JOINING_WAIT : USUAL_WAIT;
        sample_sink_drain(sampler->sink, &sampler->rings);
        TRY(sample_sink_end_round(sampler->sink));
        if (!goes_on || !left)
            return NULL;
        goes_on = wait_for_samples(sampler, (int)MIN(wait, left / MILLISECOND + 1));
    }
}

static struct error *start_following(struct sampler *sampler)
{
    sampler->branches = branch_sampler_create(sampler->options, sampler->child, &sampler->rings, sampler->sink);
    struct follower *follower = branch_sampler_follower(sampler->branches);
    vector_each (pid, &sampler->pids)
        TRY(follower_attach(follower, *pid, false));
    if (!sampler->pids.count)
        TRY(follower_attach(follower, sampler->child->pid, true));
    if (sampler->child)
        child_let_go(sampler->child);
    return NULL;
}

static struct error *stop_following(struct sampler *sampler, const struct notices *notices, int *status)
{
    follower_say_omissions(branch_sampler_follower(sampler->branches), notices);
    branch_sampler_destroy(MOVE(sampler->branches));
    struct error *error = sampler->child ? child_check_start(sampler->child) : NULL;
    *status = error ? STATUS_NOT_EXECUTABLE : 0;
    return error;
}

static struct error *start(struct sampler *sampler, int *status)
{
    const struct sampler_options *options = sampler->options;
    if (options->all)
        running_processes(&sampler->pids);
    // First, so that nothing is mapped unseen in between.
    if (sampler->pids.count)
        rings_enable(&sampler->rings, true);
    vector_each (pid, &sampler->pids)
        sample_sink_add_process(sampler->sink, *pid);
    if (sampler->followed.list.count)
        return start_following(sampler);
    *status = STATUS_NOT_EXECUTABLE;
    if (sampler->child)
        TRY(child_release(sampler->child));
    *status = 0;
    return NULL;
}

static void say_share(const struct notices *notices, uint64_t part, uint64_t whole, const char *what, const char *cure)
{
    // A few odd stacks occur in every program, as it starts and ends.
    if (part * 200 > whole)
        notices_say(notices, "%" PRIu64 " %s (%.1f%%) %s", part, what, 100.0 * (double)part / (double)whole, cure);
}

static void say_summary(const struct sampler *sampler, const struct sample_summary *summary,
                        const struct notices *notices)
{
    const struct perf_event *event = events_of(sampler)->list.items;
    const uint64_t *ends = summary->stack_ends;
    SCOPED(memory) char *joined = memory_format(", %" PRIu64 " deep stacks joined", summary->joined);
    if (!sampler->options->tap)
        notices_say(notices, "%s: %" PRIu64 " samples of %s%s%s, %" PRIu64 " bytes", sampler->options->path,
                    summary->samples, event->name, sampler->opened.list.count > 1 ? " and others" : "",
                    summary->joined ? joined : "", summary->size);
    if (summary->lost)
        notices_say(notices, "%" PRIu64 " samples (%.1f%%) were lost; lower -F, or raise -m", summary->lost,
                    100.0 * (double)summary->lost / (double)(summary->lost + summary->samples));
    say_share(notices, ends[UNWIND_CUT], summary->samples, "stacks",
              event->attr.sample_stack_user < STACK_COPY_LIMIT
                  ? "lack their outer callers, which lay beyond the kernel's copy; --call-graph dwarf,65528 copies more"
                  : "lack their outer callers, since the kernel's copy ends after 64 KiB or at an untouched page; "
                    "--call-graph fp has no such end, for code built with -fno-omit-frame-pointer");
    say_share(notices, ends[UNWIND_LOST], summary->samples, "stacks",
              "end in code that does not say where its caller is: it is hand-written or generated, or needs "
              "-fasynchronous-unwind-tables");
    say_share(notices, ends[UNWIND_DEEP], summary->samples, "stacks",
              event->attr.sample_max_stack ? "lack their outer callers; kernel.perf_event_max_stack allows more frames"
                                           : "have more than 8000 frames, and keep the inner ones");
}

struct error *sampler_run(const struct sampler_options *options, const struct notices *notices, int *status,
                          struct sample_summary *summary)
{
    SCOPED(sampler) struct sampler sampler = {.options = options, .poller = -1, .ending = -1};
    if (options->program)
        TRY(create_child(&sampler, status));
    else
        catch_signals(&sampler);
    TRY(open_events(&sampler));
    TRY(sample_sink_create(&(struct sample_sink_options){options->path, events_of(&sampler), options->is_plain,
                                                         options->descriptor, options->tap},
                           &sampler.sink));
    TRY(start(&sampler, status));
    SCOPED(error) struct error *error = collect(&sampler);
    rings_enable(&sampler.rings, false);
    if (sampler.branches)
        TRY(stop_following(&sampler, notices, status));
    if (sampler.child && sampler.has_timed_out)
        kill(sampler.child->pid, SIGTERM);
    TRY(MOVE(error));
    struct sample_summary own;
    summary = summary ? summary : &own;
    TRY(sample_sink_finish(sampler.sink, notices, summary));
    say_summary(&sampler, summary, notices);
    *status = sampler.child && !sampler.has_timed_out ? sampler.child->status : 0;
    return NULL;
}

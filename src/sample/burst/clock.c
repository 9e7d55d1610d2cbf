#include "sample/burst/clock.h"

#include "base/scope.h"
#include "base/tracee.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

int tick_clock_open(pid_t tid, uint64_t nanoseconds)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof(attr),
                                   .config = PERF_COUNT_SW_TASK_CLOCK,
                                   .sample_period = nanoseconds,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    int clock = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (clock >= 0 && (fcntl(clock, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) != 0 ||
                       fcntl(clock, F_SETSIG, SIGSTOP) != 0 || fcntl(clock, F_SETFL, O_ASYNC) != 0)) {
        close(clock);
        return -1;
    }
    return clock;
}

void tick_clock_set_period(int clock, uint64_t nanoseconds)
{
    ioctl(clock, PERF_EVENT_IOC_PERIOD, &nanoseconds);
}

static bool is_tick(const siginfo_t *signal)
{
    return signal->si_signo == SIGSTOP && signal->si_code >= POLL_IN && signal->si_code <= POLL_HUP;
}

bool tick_is_cause_of_stop(pid_t tid, int signal)
{
    siginfo_t info;
    return signal == SIGSTOP && tracee_request(PTRACE_GETSIGINFO, tid, (uintptr_t)&info) && is_tick(&info);
}

bool tick_is_pending(pid_t tid)
{
    siginfo_t pending[64];
    for (struct __ptrace_peeksiginfo_args part = {.nr = COUNT_OF(pending)};; part.off += COUNT_OF(pending)) {
        long count = ptrace(PTRACE_PEEKSIGINFO, tid, &part, pending);
        for (long i = 0; i < count; i++)
            if (is_tick(&pending[i]))
                return true;
        if (count < part.nr)
            return false;
    }
}

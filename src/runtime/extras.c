// What only some options ask for: readings, the processor, the stack, and signals as triggers.
#include "runtime/runtime.h"

#include <signal.h>

static void watch_cpu(uint64_t stack)
{
    uint32_t cpu = 0;
    SYSCALL(getcpu, &cpu);
    if (cpu + 1 != thread.cpu)
        log_mark(MARK_CPU, stack, &cpu, sizeof(cpu));
    thread.cpu = cpu + 1;
}

void extras_log(const struct site *site, const struct registers *registers, bool is_exit)
{
    uint64_t stack = stack_of(registers);
    union answer answer;
    if (site->extras & EXTRA_WATCHES_CPU)
        watch_cpu(stack);
    if (site->extras & (EXTRA_READS_MEMORY | EXTRA_READS_FAULTS))
        log_ask(MARK_ASK_READ, &(struct read_question){stack, site->extras, is_exit}, sizeof(struct read_question),
                &answer);
    if ((site->extras & EXTRA_UNWINDS) && !is_exit)
        log_ask(MARK_ASK_UNWIND,
                &(struct unwind_question){stack, machine_frame_pointer(registers), (uint64_t)thunk_region},
                sizeof(struct unwind_question), &answer);
}

static void log_signal(int number)
{
    log_mark(MARK_SIGNAL, 0, &number, sizeof(number));
}

// The one call into libc, which has the code that returns from a handler. Nothing is patched yet.
void extras_catch_signals(void)
{
    static const struct sigaction action = {.sa_handler = log_signal, .sa_flags = SA_RESTART};
    for (uint64_t signals = process.arena->signals; signals; signals &= signals - 1)
        sigaction(__builtin_ctzl(signals) + 1, &action, NULL);
}

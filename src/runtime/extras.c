// What only some options ask for: readings, the processor, variables, the stack, and signals as triggers.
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

static struct {
    struct address_range place;
    int64_t value;
    bool has_value;
} variables[VARIABLE_LIMIT];

void extras_find_variables(const struct plan *plan, uint64_t bias)
{
    for (size_t i = 0; i < VARIABLE_LIMIT; i++) {
        variables[i].place = (struct address_range){bias + plan->variables[i].start, plan->variables[i].size};
        variables[i].has_value = false;
    }
}

// A change is logged by the first thread that sees it.
static void watch_variables(uint64_t stack)
{
    for (size_t i = 0; i < VARIABLE_LIMIT; i++) {
        struct address_range place = variables[i].place;
        if (!place.size || readable_size(place.start, place.size) < place.size)
            continue;
        const volatile void *at = (const void *)place.start;
        int64_t value = place.size == sizeof(int8_t)    ? *(const volatile uint8_t *)at
                        : place.size == sizeof(int16_t) ? *(const volatile int16_t *)at
                        : place.size == sizeof(int32_t) ? *(const volatile int32_t *)at
                                                        : *(const volatile int64_t *)at;
        if (LOAD(variables[i].has_value) && LOAD(variables[i].value) == value)
            continue;
        STORE(variables[i].value, value);
        STORE(variables[i].has_value, true);
        log_mark(MARK_VARIABLE, stack, &(struct variable_change){i, value}, sizeof(struct variable_change));
    }
}

void extras_log(const struct site *site, const struct registers *registers, bool is_exit)
{
    uint64_t stack = stack_of(registers);
    union answer answer;
    if (site->extras & EXTRA_WATCHES_CPU)
        watch_cpu(stack);
    if (site->extras & EXTRA_WATCHES_VARIABLES)
        watch_variables(stack);
    if (site->extras & EXTRA_READINGS)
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

static struct sigaction earlier_actions[NSIG];

// These two make the only calls into libc, which has the code that returns from a handler. Nothing is patched
// meanwhile.
void extras_catch_signals(void)
{
    static const struct sigaction action = {.sa_handler = log_signal, .sa_flags = SA_RESTART};
    for (uint64_t signals = process.arena->signals; signals; signals &= signals - 1) {
        int number = __builtin_ctzl(signals) + 1;
        struct sigaction *earlier = &earlier_actions[number];
        if (sigaction(number, NULL, earlier) == 0 && (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN))
            sigaction(number, &action, NULL);
        else
            ADD(process.arena->signals_refused, 1);
    }
}

void extras_release_signals(void)
{
    struct sigaction now;
    for (uint64_t signals = process.arena->signals; signals; signals &= signals - 1) {
        int number = __builtin_ctzl(signals) + 1;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler == log_signal)
            sigaction(number, &earlier_actions[number], NULL);
    }
}

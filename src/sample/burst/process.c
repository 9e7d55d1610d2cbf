#include "sample/burst/process.h"

#include "arch/burst.h"
#include "base/memory.h"
#include "base/running.h"

#include <sys/mman.h>
#include <sys/syscall.h>

// Below where the kernel puts mappings, so that the program's lie where they would, and where sanitizers allow one.
static const uint64_t cache_hint = 0x7e9000000000;

enum { MAPPING_CALLS = 3 };

void process_reset(struct followed_process *process)
{
    cache_fini(&process->cache);
    vector_fini(&process->burst.stack);
    vector_fini(&process->burst.records);
    *process = (struct followed_process){.thread_count = process->thread_count, .burst.pid = process->burst.pid};
}

bool process_resume_work(struct followed_process *process)
{
    // In a burst the only system call is the dispatcher's, and this way it is not even made.
    tracee_request(process->work == WORK_BURST ? PTRACE_SYSEMU : PTRACE_SYSCALL, process->burst.tid, 0);
    return true;
}

// ---- Bursts ----

static bool enter_copy(struct followed_process *process, thread_registers registers)
{
    uint64_t copy = cache_entry(&process->cache, process->burst.tid, registers_ip(&registers));
    if (!copy)
        return false;
    registers_jump(&registers, copy);
    process->work = WORK_BURST;
    tracee_set_registers(process->burst.tid, &registers);
    return process_resume_work(process);
}

static bool begin_burst(struct followed_process *process)
{
    struct burst *burst = &process->burst;
    burst->stack.count = 0;
    if (process->stack_size) {
        uint8_t *bytes = vector_reserve(&burst->stack, process->stack_size);
        burst->stack.count =
            tracee_read(burst->tid, registers_stack_pointer(&burst->registers), bytes, process->stack_size);
    }
    return cache_begin_burst(&process->cache, burst->tid, process->length) && enter_copy(process, burst->registers);
}

static void correct_fault_address(pid_t tid, uint64_t in_copy, uint64_t original)
{
    siginfo_t signal;
    if (!tracee_request(PTRACE_GETSIGINFO, tid, (uintptr_t)&signal) || signal.si_code <= 0 ||
        (uintptr_t)signal.si_addr != in_copy)
        return;
    signal.si_addr = (void *)original;
    tracee_request(PTRACE_SETSIGINFO, tid, (uintptr_t)&signal);
}

// The dispatcher stops where there is no copy yet, as well as at the end.
static bool leave_copy(struct followed_process *process, bool is_in_dispatcher)
{
    struct burst *burst = &process->burst;
    thread_registers registers;
    uint64_t left = 0;
    process->work = WORK_NONE;
    if (!tracee_get_registers(burst->tid, &registers))
        return false;
    uint64_t in_copy = registers_ip(&registers);
    if (!cache_recover(&process->cache, burst->tid, &registers, &left))
        return false;
    if (is_in_dispatcher && left && enter_copy(process, registers))
        return true;
    tracee_set_registers(burst->tid, &registers);
    if (!is_in_dispatcher)
        correct_fault_address(burst->tid, in_copy, registers_ip(&registers));
    size_t count = process->length - MIN(left, process->length);
    struct burst_record *records = vector_reserve(&burst->records, count);
    burst->records.count = cache_read_log(&process->cache, burst->tid, records, count);
    return false;
}

// ---- Mapping the cache ----

static long status_number(pid_t tid, const char *field)
{
    SCOPED(memory) char *text = running_status(tid, field);
    return strtol(text, NULL, 10);
}

static const char *find_refusal(pid_t tid)
{
    SCOPED(memory) char *features = running_status(tid, "x86_Thread_features");
    if (strstr(features, "shstk"))
        return "it runs with a shadow stack";
    if (status_number(tid, "Seccomp") == 1 ||
        status_number(tid, "Seccomp_filters") > status_number(getpid(), "Seccomp_filters"))
        return "it has a seccomp filter of its own, which might punish it for mapping code";
    return NULL;
}

static bool make_next_call(struct followed_process *process)
{
    const struct {
        long number;
        uint64_t arguments[6];
    } calls[MAPPING_CALLS] = {
        {SYS_mmap, {cache_hint, CACHE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1, 0}},
        {SYS_mprotect, {process->mapped_at, BURST_DATA_SIZE, PROT_READ | PROT_WRITE}},
        {SYS_madvise, {process->mapped_at, CACHE_SIZE, MADV_DONTFORK}},
    };
    thread_registers registers = process->burst.registers;
    registers_prepare_system_call(&registers, process->call_instruction, calls[process->calls_made].number,
                                  calls[process->calls_made].arguments);
    process->work = WORK_MAPPING;
    process->is_in_call = false;
    tracee_set_registers(process->burst.tid, &registers);
    return process_resume_work(process);
}

static bool begin_mapping(struct followed_process *process)
{
    if ((process->refusal = find_refusal(process->burst.tid)))
        return false;
    process->call_instruction = copyable_find_system_call(&process->cache.map, process->burst.tid);
    if (!process->call_instruction)
        process->refusal = "its memory cannot be read";
    return !process->refusal && make_next_call(process);
}

static bool advance_mapping(struct followed_process *process)
{
    // Each call stops on its way in and on its way out.
    if ((process->is_in_call = !process->is_in_call))
        return process_resume_work(process);
    thread_registers registers;
    long result = -1;
    if (tracee_get_registers(process->burst.tid, &registers))
        registers_system_call(&registers, &result);
    if (!process->calls_made++)
        process->mapped_at = (uint64_t)result;
    if (result >= 0 && process->calls_made < MAPPING_CALLS)
        return make_next_call(process);
    process_end_work(process);
    if (result < 0 || !cache_init(&process->cache, process->burst.tid, process->mapped_at))
        process->refusal = "no memory for code could be mapped in it";
    return !process->refusal && begin_burst(process);
}

// ---- Both ----

bool process_begin_work(struct followed_process *process, pid_t tid, uint32_t length)
{
    struct burst *burst = &process->burst;
    burst->tid = tid;
    burst->records.count = 0;
    process->length = length;
    if (!tracee_get_registers(tid, &burst->registers) || !registers_allow_burst(&burst->registers))
        return false;
    return process->cache.address ? begin_burst(process) : begin_mapping(process);
}

bool process_advance_work(struct followed_process *process)
{
    return process->work == WORK_BURST ? leave_copy(process, true) : advance_mapping(process);
}

void process_end_work(struct followed_process *process)
{
    if (process->work == WORK_BURST)
        leave_copy(process, false);
    else if (process->work == WORK_MAPPING)
        tracee_set_registers(process->burst.tid, &process->burst.registers);
    process->work = WORK_NONE;
}

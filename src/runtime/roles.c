// Functions that change the flow of control, load code, or look at their caller.
#include "runtime/runtime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

// The linker defines these at the two ends of this library.
extern const char __ehdr_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));

// A replacement gets the original function as its sixth argument.
enum { ORIGINAL = 5 };

static void log_hook(uint32_t kind, struct registers *registers)
{
    uint32_t id = 0;
    gate_open();
    if (modules_hooked_function(registers->arguments[0], &id))
        log_event(record_code(kind, id), stack_of(registers));
}

static void hook_entered(struct registers *registers)
{
    log_hook(RECORD_HOOK_ENTER, registers);
}

static void hook_left(struct registers *registers)
{
    log_hook(RECORD_HOOK_EXIT, registers);
}

static void loader_changed(struct registers *registers)
{
    (void)registers;
    modules_update();
}

// dlopen and its kin act on the return address, so a tail call must not hand it a thunk's.
static void unwrap(struct registers *registers)
{
    if (!is_thunk(registers->return_address))
        return;
    registers->return_address = thunk_return_address(registers->return_address);
    gate_open();
    log_mark(MARK_UNWRAP, stack_of(registers), NULL, 0);
}

static void long_jump(struct registers *registers)
{
    uint64_t target = machine_jump_buffer_stack((const uint64_t *)registers->arguments[0]);
    thread.is_logging = false; // the jump may leave the handler of a stack overflow that struck in the runtime
    if (!gate_is_shut(target) || !gate_is_shut(stack_of(registers)))
        gate_open();
    log_mark(MARK_JUMP, target - sizeof(uint64_t), NULL, 0);
}

// It may stop short of the last thunk that it leaves behind.
static void unwind_by_force(struct registers *registers)
{
    (void)registers;
    gate_open();
}

static void switch_context(struct registers *registers)
{
    thread.saved_count = 0;
    gate_open();
    log_mark(MARK_SWITCH, stack_of(registers), NULL, 0);
}

static void log_stack(enum mark mark, const struct registers *registers, uint64_t start, uint64_t size)
{
    log_mark(mark, stack_of(registers), &(struct address_range){start, size}, sizeof(struct address_range));
}

static void make_context(struct registers *registers)
{
    const stack_t *stack = &((const ucontext_t *)registers->arguments[0])->uc_stack;
    log_stack(MARK_STACK, registers, (uint64_t)stack->ss_sp, stack->ss_size);
}

static void make_boost_context(struct registers *registers)
{
    log_stack(MARK_STACK, registers, registers->arguments[0] - registers->arguments[1], registers->arguments[1]);
}

static void set_signal_stack(struct registers *registers)
{
    const stack_t *stack = (const stack_t *)registers->arguments[0];
    if (readable_size((uint64_t)stack, sizeof(*stack)) == sizeof(*stack))
        log_stack(MARK_SIGNAL_STACK, registers, (uint64_t)stack->ss_sp,
                  stack->ss_flags & SS_DISABLE ? 0 : stack->ss_size);
}

static void fork_process(struct registers *registers)
{
    log_before_fork(stack_of(registers), false);
}

static void vfork_process(struct registers *registers)
{
    if (!gate_is_shut(stack_of(registers)))
        gate_open();
    log_before_fork(stack_of(registers), true);
}

static void exit_process(struct registers *registers)
{
    log_mark(MARK_TIME, stack_of(registers), NULL, 0);
}

static void rename_thread(struct registers *registers)
{
    if ((int)registers->arguments[0] == PR_SET_NAME)
        log_mark(MARK_NAME, stack_of(registers), (const char *)registers->arguments[1],
                 readable_size(registers->arguments[1], THREAD_NAME_SIZE - 1));
}

static void change_memory(struct registers *registers)
{
    memory_will_change(registers->arguments[0], registers->arguments[1]);
}

// malloc gives the harmless kinds of advice about its heap.
static void advise(struct registers *registers)
{
    if ((int)registers->arguments[2] != MADV_DONTNEED && (int)registers->arguments[2] != MADV_HUGEPAGE)
        change_memory(registers);
}

static void call_system(struct registers *registers)
{
    int number = (int)registers->arguments[0];
    if (number == SYS_brk)
        memory_stop_watching();
    if (number == SYS_mmap || number == SYS_munmap || number == SYS_mremap || number == SYS_madvise ||
        number == SYS_mprotect || number == SYS_pkey_mprotect)
        memory_will_change(registers->arguments[1], registers->arguments[2]);
}

static void omit(void)
{
}

static int backtrace_without_thunks(void **frames, int size, long c, long d, long e, int (*original)(void **, int))
{
    (void)c, (void)d, (void)e;
    // Each of the program's frames may have a thunk and a second frame over it.
    int capacity = size > 0 && size < INT32_MAX / 4 ? size * 3 + 8 : 0;
    void **all = map_memory(0, (size_t)capacity * sizeof(void *), MAP_NORESERVE);
    int count = all ? original(all, capacity) : original(frames, size);
    int kept = 0;
    for (int i = 0; i < count && kept < size; i++) {
        void *frame = all ? all[i] : frames[i];
        if (((char *)frame < __ehdr_start || (char *)frame >= _end) && !modules_original_address((uint64_t)frame))
            frames[kept++] = frame;
    }
    if (all)
        SYSCALL(munmap, all, (size_t)capacity * sizeof(void *));
    return kept;
}

// A function's first instructions are the likeliest to fault, and a handler may then unwind from their copy. NULL if
// the address is not in one.
static struct detour_frame *describe_moved(void *address)
{
    struct detour_frame *frame = &thread.detour;
    copy_bytes(frame, &detour_frame_template, sizeof(*frame));
    frame->table = (uint64_t)frame->common;
    frame->start = (uint64_t)address;
    frame->original = modules_original_address((uint64_t)address);
    return frame->original ? frame : NULL;
}

static int find_object_or_stub(void *address, struct dl_find_object *out, long c, long d, long e,
                               int (*original)(void *, struct dl_find_object *))
{
    (void)c, (void)d, (void)e;
    if (original(address, out) == 0)
        return 0;
    struct detour_frame *frame = describe_moved(address);
    if (!frame)
        return -1;
    out->dlfo_flags = 0;
    out->dlfo_map_start = address;
    out->dlfo_map_end = (char *)address + 1;
    out->dlfo_link_map = NULL;
    out->dlfo_eh_frame = frame->index;
    return 0;
}

struct frame_bases {
    void *text, *data, *function;
};

// A libgcc that was built for a glibc before 2.35 does not call _dl_find_object().
static const void *find_frame_or_stub(void *address, struct frame_bases *out, long c, long d, long e,
                                      const void *(*original)(void *, struct frame_bases *))
{
    (void)c, (void)d, (void)e;
    const void *found = original(address, out);
    const struct detour_frame *frame = found ? NULL : describe_moved(address);
    if (!frame)
        return found;
    *out = (struct frame_bases){.function = address};
    return frame->head;
}

static int execve_traced(uint64_t path, uint64_t argv, uint64_t environment, long d, long e, exec_function *original)
{
    (void)d, (void)e;
    return environment_exec(original, (uint64_t[5]){path, argv, environment}, AT_FDCWD, (const char *)path, 2);
}

static int execveat_traced(uint64_t directory, uint64_t path, uint64_t argv, uint64_t environment, uint64_t flags,
                           exec_function *original)
{
    return environment_exec(original, (uint64_t[5]){directory, path, argv, environment, flags}, (int)directory,
                            (const char *)path, 3);
}

static int fexecve_traced(uint64_t file, uint64_t argv, uint64_t environment, long d, long e, exec_function *original)
{
    (void)d, (void)e;
    return environment_exec(original, (uint64_t[5]){file, argv, environment}, (int)file, "", 2);
}

static int getrlimit_traced(int resource, struct rlimit *limit, long c, long d, long e,
                            int (*original)(int, struct rlimit *))
{
    (void)c, (void)d, (void)e;
    return limits_change(0, resource, NULL, limit) ? 0 : original(resource, limit);
}

static int setrlimit_traced(int resource, struct rlimit *limit, long c, long d, long e,
                            int (*original)(int, struct rlimit *))
{
    (void)c, (void)d, (void)e;
    return limits_change(0, resource, limit, NULL) ? 0 : original(resource, limit);
}

static int prlimit_traced(int pid, int resource, struct rlimit *wanted, struct rlimit *old, long e,
                          int (*original)(int, int, struct rlimit *, struct rlimit *))
{
    (void)e;
    return limits_change(pid, resource, wanted, old) ? 0 : original(pid, resource, wanted, old);
}

static const struct {
    enum manner manner;
    void (*action)(struct registers *registers); // after the entry is logged
    void *replacement;
} roles[ROLE_COUNT] = {
    [ROLE_HOOK_ENTER] = {WRAP_NOT, hook_entered},
    [ROLE_HOOK_EXIT] = {WRAP_NOT, hook_left},
    [ROLE_OMIT] = {WRAP_NOT, .replacement = omit},
    [ROLE_LOADER] = {WRAP_NOT, loader_changed},
    [ROLE_READS_CALLER] = {WRAP_NOT, unwrap},
    [ROLE_DLSYM] = {WRAP_NOT, unwrap},
    [ROLE_BACKTRACE] = {WRAP_NOT, .replacement = backtrace_without_thunks},
    // A thread that is cancelled or exits comes back to a setjmp by a longjmp that has no name.
    [ROLE_SETJMP] = {WRAP_IN_PLACE, calls_watch_returns},
    [ROLE_FIND_OBJECT] = {WRAP_NOT, .replacement = find_object_or_stub},
    [ROLE_FIND_FRAME] = {WRAP_NOT, .replacement = find_frame_or_stub},
    [ROLE_LONGJMP] = {WRAP_NOT, long_jump},
    [ROLE_FORCED_UNWIND] = {WRAP_NOT, unwind_by_force},
    [ROLE_SWITCH] = {WRAP_SAFELY, switch_context},
    [ROLE_MAKECONTEXT] = {WRAP_SAFELY, make_context},
    [ROLE_MAKE_FCONTEXT] = {WRAP_SAFELY, make_boost_context},
    [ROLE_SIGALTSTACK] = {WRAP_SAFELY, set_signal_stack},
    [ROLE_FORK] = {WRAP_SAFELY, fork_process},
    [ROLE_VFORK] = {WRAP_IN_PLACE, vfork_process},
    [ROLE_EXECVE] = {WRAP_NOT, .replacement = execve_traced},
    [ROLE_EXECVEAT] = {WRAP_NOT, .replacement = execveat_traced},
    [ROLE_FEXECVE] = {WRAP_NOT, .replacement = fexecve_traced},
    [ROLE_EXIT] = {WRAP_SAFELY, exit_process},
    [ROLE_PRCTL] = {WRAP_SAFELY, rename_thread},
    [ROLE_GETRLIMIT] = {WRAP_NOT, .replacement = getrlimit_traced},
    [ROLE_SETRLIMIT] = {WRAP_NOT, .replacement = setrlimit_traced},
    [ROLE_PRLIMIT] = {WRAP_NOT, .replacement = prlimit_traced},
    [ROLE_CHANGES_MEMORY] = {WRAP_SAFELY, change_memory},
    [ROLE_MADVISE] = {WRAP_SAFELY, advise},
    [ROLE_SYSCALL] = {WRAP_SAFELY, call_system},
};

void roles_enter(struct registers *registers)
{
    enum role role = site_of(registers->body)->role;
    void *handle = (void *)registers->arguments[0];
    if (role == ROLE_DLSYM && handle != RTLD_NEXT && handle != RTLD_DEFAULT) {
        calls_enter(registers, WRAP_SAFELY); // with a real handle, the caller does not matter
        return;
    }
    if (!calls_enter(registers, roles[role].manner))
        return;
    if (roles[role].action)
        roles[role].action(registers);
    if (roles[role].replacement) {
        registers->arguments[ORIGINAL] = registers->body;
        registers->body = (uint64_t)roles[role].replacement;
    }
    // Better too short than charged with whatever the caller does next, such as calling what it looked up.
    if (role == ROLE_DLSYM)
        log_mark(MARK_JUMP, stack_of(registers), NULL, 0);
}

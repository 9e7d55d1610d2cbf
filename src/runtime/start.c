// The two ways in: at the program's start, and through a debugger.
#include "runtime/runtime.h"

// The linker defines these.
extern const char __ehdr_start[] __attribute__((visibility("hidden"))), _etext[] __attribute__((visibility("hidden")));

// The library is linked with -z initfirst, so this runs before any code of the program or its libraries.
__attribute__((constructor)) static void start(int argument_count, char **arguments, char **environment)
{
    (void)argument_count, (void)arguments;
    thunks_start();
    // A copy, because programs overwrite their environment to change their title.
    static char session[sizeof(SESSION_VARIABLE) + 10];
    const char *entry = environment ? environment_clean(environment) : NULL;
    if (!entry || string_length(entry) >= sizeof(session))
        return;
    copy_bytes(session, entry, string_length(entry));
    process.session = session;
    int id = 0;
    for (const char *digit = session + sizeof(SESSION_VARIABLE) - 1; *digit; digit++)
        id = id * 10 + (*digit - '0');
    if (!log_start(id))
        return;
    extras_catch_signals();
    modules_update();
}

static enum control_result describe(struct control *control)
{
    control->code = (struct address_range){(uint64_t)__ehdr_start, (uint64_t)_etext - (uint64_t)__ehdr_start};
    control->fresh_state = (struct address_range){(uint64_t)&fresh_thread, sizeof(fresh_thread)};
    control->state_offset = (char *)&thread - (char *)__builtin_thread_pointer();
    control->thunks = (uint64_t)thunk_region;
    return process.session || log_is_on() ? CONTROL_TAKEN : CONTROL_DONE;
}

__attribute__((visibility("default"))) enum control_result calltrie_runtime_control(struct control *control);
enum control_result calltrie_runtime_control(struct control *control)
{
    if (control->magic != ARENA_MAGIC)
        return CONTROL_OTHER_VERSION;
    if (control->step == CONTROL_DESCRIBE)
        return describe(control);
    if (modules_are_changing())
        return CONTROL_LATER;
    if (control->step == CONTROL_ATTACH && log_is_on())
        return CONTROL_TAKEN;
    // An earlier recorder may have been killed together with its helper.
    modules_restore();
    extras_release_signals();
    log_end();
    if (control->step == CONTROL_DETACH)
        return CONTROL_DONE;
    if (!log_start(control->arena))
        return CONTROL_NO_MEMORY;
    extras_catch_signals();
    modules_update();
    return CONTROL_DONE;
}

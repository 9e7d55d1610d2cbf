// The whole of what happens at an entry and an exit. The quick hooks in hooks.S are shortcuts through this.
#include "runtime/runtime.h"

const struct quick_hooks *calls_quick_hooks(bool logs_values)
{
    return &quick_hooks[process.arena->is_gated][!process.arena->is_untimed][logs_values];
}

static hook *exit_hook_for(const struct site *site)
{
    if (site->extras || (process.arena->is_gated && site->gate != GATE_PLAIN) || site->result_parts > RESULT_VECTOR)
        return hook_exit_full;
    return calls_quick_hooks(site->result_parts)->exit;
}

static void go_through_second_frame(struct registers *registers)
{
    registers->stub = registers->body - site_of(registers->body)->entry_before_body;
    registers->copy_size = readable_size(stack_of(registers) + sizeof(uint64_t), STACK_ARGUMENTS_LIMIT);
    registers->body = (uint64_t)hook_second_frame;
}

// After a tail call the one exit is logged by the first function's thunk, which may know nothing of a result.
static void arrange_for_result(struct registers *registers)
{
    const struct site *site = site_of(registers->body);
    uint64_t old = registers->return_address, caller = thunk_return_address(old);
    if (!(site->result_parts & ~site_of(thunk_body(old))->result_parts))
        return;
    uint64_t thunk = thunk_find(caller, registers->body);
    if (!thunk && !(thunk = thunk_create(caller, registers->body, exit_hook_for(site))))
        return;
    registers->return_address = thunk + old % THUNK_SIZE;
    gate_open();
}

bool calls_enter(struct registers *registers, enum manner manner)
{
    const struct site *site = site_of(registers->body);
    uint64_t stack = stack_of(registers), caller = registers->return_address;
    if (!site->is_logged || gate_skips(site, stack))
        return true;

    uint64_t thunk = 0;
    if (manner != WRAP_NOT && !is_thunk(caller) && !(thunk = thunk_find(caller, registers->body))) {
        // Code with no frame information was most likely made at run time, and its collector walks the stack.
        if (manner == WRAP_SAFELY && !modules_have_frame_information(caller)) {
            go_through_second_frame(registers);
            return false;
        }
        thunk = thunk_create(caller, registers->body, exit_hook_for(site));
    }
    uint32_t kind = thunk ? RECORD_ENTER : is_thunk(caller) ? RECORD_TAIL : RECORD_OPEN;
    if (site->extras)
        extras_log(site, registers, false);
    if (site->capture_count)
        captures_log_entry(site, registers, site->code - RECORD_ENTER + kind);
    else
        log_event(site->code - RECORD_ENTER + kind, stack);
    if (kind == RECORD_TAIL && site->result_parts)
        arrange_for_result(registers);
    if (thunk) {
        gate_enter(site, stack);
        registers->body = thunk + THUNK_FULL_ENTRY;
    } else {
        gate_widen(site);
    }
    return true;
}

void calls_watch_returns(struct registers *registers)
{
    if (is_thunk(registers->return_address) || is_thunk(registers->body) || gate_is_shut(stack_of(registers)))
        return;
    uint64_t thunk = thunk_find(registers->return_address, registers->body);
    if (thunk || (thunk = thunk_create(registers->return_address, registers->body, hook_exit_full)))
        registers->body = thunk + THUNK_FULL_ENTRY;
}

void runtime_enter(struct registers *registers)
{
    if (site_of(registers->body)->role)
        roles_enter(registers);
    else
        calls_enter(registers, WRAP_SAFELY);
}

void runtime_exit(struct registers *registers)
{
    const struct site *site = site_of(registers->body);
    gate_exit(site, stack_of(registers));
    if (site->extras)
        extras_log(site, registers, true);
    if (site->result_parts)
        captures_log_exit(site, registers);
    else
        log_event(RECORD_EXIT, stack_of(registers));
}

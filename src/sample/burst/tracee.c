#include "sample/burst/tracee.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { RESTART_UNLESS_HANDLED = 514 }; // the kernel's ERESTARTNOHAND

bool tracee_is_ours(pid_t tid)
{
    siginfo_t state;
    return waitid(P_PID, (id_t)tid, &state, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0;
}

size_t tracee_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    ssize_t got = process_vm_readv(tid, &(struct iovec){bytes, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

bool tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec own = {(void *)bytes, size}, other = {(void *)address, size};
    return process_vm_writev(tid, &own, 1, &other, 1, 0) == (ssize_t)size;
}

void tracee_resume_system_call(pid_t tid)
{
    thread_registers registers;
    long result = 0, number = tracee_get_registers(tid, &registers) ? registers_system_call(&registers, &result) : -1;
    // These two have done part of their work by then.
    if (number < 0 || result != -EINTR || number == SYS_close || number == SYS_connect)
        return;
    registers_set_result(&registers, -RESTART_UNLESS_HANDLED);
    tracee_set_registers(tid, &registers);
}

#include "base/tracee.h"

#include <sys/uio.h>
#include <sys/wait.h>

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

#include "trace/segment.h"

#include <sys/shm.h>
#include <sys/stat.h>

struct error *segment_init(struct segment *segment, size_t size)
{
    *segment = (struct segment){.id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | S_IRUSR | S_IWUSR)};
    void *bytes = segment->id < 0 ? (void *)-1 : shmat(segment->id, NULL, 0);
    struct error *error = NULL;
    if (bytes == (void *)-1)
        error = error_system("cannot get %zu kB of shared memory (see ulimit -v and sysctl kernel.shmmax, shmall "
                             "and shmmni)",
                             size / 1024);
    else
        segment->bytes = bytes;
    shmctl(segment->id, IPC_RMID, NULL);
    return error;
}

void segment_fini(struct segment *segment)
{
    if (segment->bytes)
        shmdt(segment->bytes);
    segment->bytes = NULL;
}

bool segment_is_shared(const struct segment *segment)
{
    struct shmid_ds status;
    return shmctl(segment->id, IPC_STAT, &status) == 0 && status.shm_nattch > 1;
}

void segment_give(const struct segment *segment, uid_t user)
{
    struct shmid_ds status;
    if (!segment->bytes || shmctl(segment->id, IPC_STAT, &status) != 0)
        return;
    status.shm_perm.uid = user;
    shmctl(segment->id, IPC_SET, &status);
}

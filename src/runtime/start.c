// The library is linked with -z initfirst, so this runs before any code of the program or its libraries.
#include "runtime/runtime.h"

#include <sys/mman.h>

struct process process;

static struct arena *attach_arena(const char *session)
{
    int id = 0;
    for (const char *digit = session + sizeof(SESSION_VARIABLE) - 1; *digit; digit++)
        id = id * 10 + (*digit - '0');
    struct arena *arena = attach_segment(id, 0);
    if (!arena)
        return NULL;
    if (arena->magic != ARENA_MAGIC) {
        SYSCALL(shmdt, arena);
        return NULL;
    }
    SYSCALL(madvise, arena, arena_pool_block(arena->slot_count, arena->block_count), MADV_DONTDUMP);
    return arena;
}

__attribute__((constructor)) static void start(int argument_count, char **arguments, char **environment)
{
    (void)argument_count, (void)arguments;
    // A copy, because programs overwrite their environment to change their title.
    static char session[sizeof(SESSION_VARIABLE) + 10];
    const char *entry = environment_clean(environment);
    if (!entry || string_length(entry) >= sizeof(session))
        return;
    copy_bytes(session, entry, string_length(entry));
    thunks_start();
    process.session = session;
    process.arena = attach_arena(session);
    if (process.arena && log_start())
        modules_update();
}

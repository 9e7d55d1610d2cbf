#include "base/replacement.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

static mode_t less_umask(mode_t mode)
{
    mode_t mask = umask(0);
    umask(mask);
    return mode & ~mask;
}

static void open_draft(struct replacement *self, mode_t mode)
{
    int folder_length = (int)(basename(self->path) - self->path);
    SCOPED(memory) char *draft = memory_format("%.*s.calltrie-XXXXXX", folder_length, self->path);
    self->descriptor = mkostemp(draft, O_CLOEXEC);
    if (self->descriptor < 0)
        return;
    self->draft = MOVE(draft);
    fchmod(self->descriptor, mode); // some file systems have no modes
}

struct error *replacement_create(const char *path, mode_t mode, struct replacement **out)
{
    SCOPED(replacement) struct replacement *self = NEW(struct replacement);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    char *real = realpath(path, NULL);
    *self = (struct replacement){.descriptor = -1, .path = real ? real : memory_require(strdup(path))};
    // These name a file that is open already, and that others may be writing too.
    bool is_descriptor = strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
                         strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0;
    if (exists && (!S_ISREG(status.st_mode) || is_descriptor))
        self->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    else if (!exists || access(path, W_OK) == 0)
        open_draft(self, exists ? status.st_mode & ACCESSPERMS : less_umask(mode));
    if (self->descriptor < 0)
        return error_system("cannot write to %s", path);
    *out = MOVE(self);
    return NULL;
}

struct error *replacement_commit(struct replacement *replacement)
{
    int descriptor = replacement->descriptor;
    replacement->descriptor = -1;
    if (close(descriptor) != 0 || (replacement->draft && rename(replacement->draft, replacement->path) != 0))
        return error_system("cannot write to %s", replacement->path);
    free(MOVE(replacement->draft));
    return NULL;
}

void replacement_destroy(struct replacement *replacement)
{
    if (!replacement)
        return;
    descriptor_leave_scope(&replacement->descriptor);
    if (replacement->draft)
        unlink(replacement->draft);
    free(replacement->draft);
    free(replacement->path);
    free(replacement);
}

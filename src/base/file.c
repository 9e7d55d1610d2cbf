#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

struct error *file_open_regular(const char *path, struct stat *status, int *descriptor)
{
    if (stat(path, status) != 0)
        return error_system("%s", path);
    if (!S_ISREG(status->st_mode))
        return error_new("%s: not a regular file", path);
    *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return *descriptor < 0 ? error_system("%s", path) : NULL;
}

struct error *file_read_at(int descriptor, const char *path, uint64_t offset, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return error_system("%s: at byte %" PRIu64, path, offset + done);
        if (got == 0)
            return error_new("%s: ends early, at byte %" PRIu64, path, offset + done);
        done += (size_t)got;
    }
    return NULL;
}

struct error *file_read_whole(const char *path, size_t limit, char **text, size_t *size)
{
    SCOPED(descriptor) int descriptor = -1;
    struct stat status;
    TRY(file_open_regular(path, &status, &descriptor));
    size_t length = (size_t)status.st_size;
    if (length > limit)
        return error_new("%s: it is larger than %zu MiB, the limit for such a file", path, limit >> 20);
    SCOPED(memory) char *bytes = NEW_ARRAY(char, length + 1);
    TRY(file_read_at(descriptor, path, 0, bytes, length));
    *text = MOVE(bytes);
    if (size)
        *size = length;
    return NULL;
}

char *file_text(const char *path)
{
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    if (!file || getdelim(&text, &capacity, '\0', file) < 0) {
        free(text);
        text = NEW(char);
    }
    if (file)
        fclose(file);
    return text;
}

struct error *file_create_temporary(int *descriptor)
{
    // Not /tmp, which is often in memory: recordings are large.
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    SCOPED(memory) char *path = memory_format("%s/calltrie-XXXXXX", folder);
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0)
        return error_system("cannot make a temporary file in %s (TMPDIR names another folder)", folder);
    unlink(path);
    return NULL;
}

struct error *file_create_recording(const char *path, int *descriptor)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        *descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return *descriptor < 0 ? error_system("cannot write to %s", path) : NULL;
    }
    SCOPED(memory) char *real = realpath(path, NULL);
    SCOPED(memory) char *old = memory_format("%s.old", real ? real : path);
    if (real && rename(real, old) != 0)
        return error_system("cannot keep the earlier %s as %s", path, old);
    *descriptor = open(real ? real : path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct error *error = *descriptor < 0 ? error_system("cannot write to %s", path) : NULL;
    if (error && real)
        rename(old, real);
    if (!error)
        file_mark_in_progress(*descriptor);
    return error;
}

// The lock is on a byte that no file has, since some file systems enforce locks.
static const struct flock progress_lock = {.l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1};

void file_mark_in_progress(int descriptor)
{
    fcntl(descriptor, F_OFD_SETLK, &progress_lock);
}

bool file_is_in_progress(int descriptor)
{
    struct flock lock = progress_lock;
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

struct error *file_map_init(struct file_map *map, int descriptor, const char *path)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return error_system("%s", path);
    if (!status.st_size)
        return error_new("%s: the file is empty", path);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return error_system("%s: cannot map it", path);
    *map = (struct file_map){bytes, (size_t)status.st_size};
    return NULL;
}

void file_map_forget(const struct file_map *map, size_t offset, size_t reach)
{
    size_t page_mask = (size_t)getpagesize() - 1;
    size_t low = (offset - MIN(offset, reach)) & ~page_mask, high = (offset + reach + page_mask) & ~page_mask;
    madvise((void *)map->bytes, low, MADV_DONTNEED);
    if (high < map->size)
        madvise((void *)(map->bytes + high), map->size - high, MADV_DONTNEED);
}

void file_map_fini(struct file_map *map)
{
    if (map->bytes)
        munmap((void *)map->bytes, map->size);
    *map = (struct file_map){0};
}

void file_allow_many(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

#include "base/running.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <sys/mman.h>

static void list_numbers(const char *path, pid_vector *out)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        long number = strtol(entry->d_name, NULL, 10);
        if (number > 0)
            vector_push(out, (int32_t)number);
    }
    if (folder)
        closedir(folder);
}

void running_processes(pid_vector *out)
{
    list_numbers("/proc", out);
}

void running_threads(int32_t pid, pid_vector *out)
{
    SCOPED(memory) char *path = memory_format("/proc/%d/task", pid);
    list_numbers(path, out);
}

char *running_status(int32_t tid, const char *field)
{
    SCOPED(memory) char *path = memory_format("/proc/%d/status", tid);
    SCOPED(memory) char *status = file_text(path);
    SCOPED(memory) char *label = memory_format("\n%s:\t", field);
    const char *line = strstr(status, label), *value = line ? line + strlen(label) : "";
    return memory_require(strndup(value, strcspn(value, "\n")));
}

int32_t running_process_of(int32_t tid)
{
    SCOPED(memory) char *pid = running_status(tid, "Tgid");
    return (int32_t)strtol(pid, NULL, 10);
}

char *running_thread_name(int32_t pid, int32_t tid)
{
    SCOPED(memory) char *path = memory_format("/proc/%d/task/%d/comm", pid, tid);
    char *name = file_text(path);
    name[strlen(name) - (*name != '\0')] = '\0';
    return name;
}

struct running_maps running_maps_of(int32_t pid)
{
    SCOPED(memory) char *path = memory_format("/proc/%d/maps", pid);
    char *text = file_text(path);
    return (struct running_maps){text, text};
}

// START-END PERMISSIONS OFFSET DEVICE INODE PATH: see proc(5).
bool running_maps_next(struct running_maps *maps, struct running_mapping *out)
{
    char *line = strsep(&maps->rest, "\n"), *fields[5] = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!fields[COUNT_OF(fields) - 1])
        return false;
    uint64_t end = 0;
    *out = (struct running_mapping){.path = line ? line + strspn(line, " ") : ""};
    text_read_hexadecimal(text_read_hexadecimal(fields[0], &out->start) + 1, &end);
    text_read_hexadecimal(fields[2], &out->offset);
    uint64_t minor = 0;
    text_read_hexadecimal(text_read_hexadecimal(fields[3], &out->device) + 1, &minor);
    out->device = out->device << 32 | minor;
    out->inode = strtoull(fields[4], NULL, 10);
    out->is_shared = strchr(fields[1], 's');
    out->size = end - out->start;
    out->protection = (strchr(fields[1], 'r') ? PROT_READ : 0) | (strchr(fields[1], 'w') ? PROT_WRITE : 0) |
                      (strchr(fields[1], 'x') ? PROT_EXEC : 0);
    out->path = *out->path ? out->path : "//anon";
    return true;
}

void running_maps_fini(struct running_maps *maps)
{
    free(maps->text);
}

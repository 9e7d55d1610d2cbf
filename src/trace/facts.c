#include "trace/facts.h"

#include "base/clock.h"
#include "base/file.h"
#include "symbols/elf_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <time.h>

#define ADD_FACT(group, key, ...)                                 \
    do {                                                          \
        SCOPED(memory) char *value_ = memory_format(__VA_ARGS__); \
        recording_add_fact(recording, group, key, value_);        \
    } while (0)

// The rest of the line that has `key`. Only the file's start is read: all of /proc/cpuinfo is slow to make.
static void add_line(struct recording *recording, const char *name, const char *path, const char *key)
{
    char text[1024] = "";
    SCOPED(descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const char *value = read(descriptor, text, sizeof(text) - 1) > 0 ? strstr(text, key) : NULL;
    if (!value)
        return;
    value += strlen(key);
    value += strspn(value, "\t :=\"");
    ADD_FACT(FACT_SYSTEM, name, "%.*s", (int)strcspn(value, "\"\n"), value);
}

static void add_command_line(struct recording *recording)
{
    char text[4096];
    SCOPED(descriptor) int descriptor = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t size = read(descriptor, text, sizeof(text));
    for (ssize_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = ' ';
    ADD_FACT(FACT_SYSTEM, "cmdline", "%.*s", (int)MAX(size - 1, 0), text);
}

void facts_add_start(struct recording *recording, const char *program, const char *pattern_syntax)
{
    char date[64];
    struct tm parts;
    strftime(date, sizeof(date), "%a %b %e %T %Y", localtime_r(&(time_t){time(NULL)}, &parts));
    ADD_FACT(FACT_SYSTEM, "program version", "calltrie " CALLTRIE_VERSION);
    ADD_FACT(FACT_SYSTEM, "recorded on", "%s", date);
    add_command_line(recording);
    add_line(recording, "cpu info", "/proc/cpuinfo", "model name");
    ADD_FACT(FACT_SYSTEM, "number of cpus", "%d / %d (online / possible)", get_nprocs(), get_nprocs_conf());

    struct sysinfo state;
    sysinfo(&state);
    double gigabytes = state.mem_unit / (double)(1 << 30), load = 1.0 / (1 << SI_LOAD_SHIFT);
    ADD_FACT(FACT_SYSTEM, "memory info", "%.1f / %.1f GB (free / total)", (double)state.freeram * gigabytes,
             (double)state.totalram * gigabytes);
    ADD_FACT(FACT_SYSTEM, "system load", "%.2f / %.2f / %.2f (1 / 5 / 15 min)", (double)state.loads[0] * load,
             (double)state.loads[1] * load, (double)state.loads[2] * load);
    struct utsname names;
    uname(&names);
    ADD_FACT(FACT_SYSTEM, "kernel version", "%s %s", names.sysname, names.release);
    ADD_FACT(FACT_SYSTEM, "hostname", "%s", names.nodename);
    add_line(recording, "distro", "/etc/os-release", "PRETTY_NAME");

    SCOPED(memory) char *real = realpath(program, NULL);
    SCOPED(elf_file) struct elf_file *file = NULL;
    SCOPED(error) struct error *is_script = elf_file_open(program, &file);
    ADD_FACT(FACT_PROCESS, "exe image", "%s", real ? real : program);
    if (!is_script && *file->build_id)
        ADD_FACT(FACT_PROCESS, "build id", "%s", file->build_id);
    ADD_FACT(FACT_PROCESS, "pattern", "%s", pattern_syntax);
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void facts_add_end(struct recording *recording, const struct child *child, uint64_t elapsed)
{
    ADD_FACT(FACT_PROCESS, "elapsed time", "%" PRIu64 ".%09" PRIu64 " sec", elapsed / SECOND, elapsed % SECOND);
    if (!child)
        return;
    const struct rusage *usage = &child->usage;
    if (child->status < 0)
        ADD_FACT(FACT_PROCESS, "exit status", "terminated by signal: %d (%s)", -child->status,
                 strsignal(-child->status));
    else
        ADD_FACT(FACT_PROCESS, "exit status", "exited with code: %d", child->status);
    ADD_FACT(FACT_PROCESS, "cpu time", "%.3f / %.3f sec (sys / user)", seconds(usage->ru_stime),
             seconds(usage->ru_utime));
    ADD_FACT(FACT_PROCESS, "context switch", "%ld / %ld (voluntary / involuntary)", usage->ru_nvcsw, usage->ru_nivcsw);
    ADD_FACT(FACT_PROCESS, "max rss", "%ld KB", usage->ru_maxrss);
    ADD_FACT(FACT_PROCESS, "page fault", "%ld / %ld (major / minor)", usage->ru_majflt, usage->ru_minflt);
    ADD_FACT(FACT_PROCESS, "disk iops", "%ld / %ld (read / write)", usage->ru_inblock, usage->ru_oublock);
}

#include "base/process.h"

#include "base/text.h"

#include <signal.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const int handled[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGCHLD, SIGXFSZ, SIGPIPE};

// A handler can reach nothing but globals.
static struct {
    volatile pid_t pid;
    volatile sig_atomic_t is_interrupted, own_signal, has_own_signal;
    void (*on_signal)(void);
    struct sigaction earlier[COUNT_OF(handled)];
} relay;

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

struct error *process_find(const char *name, char **path)
{
    const char *list = getenv("PATH");
    SCOPED(words) struct words folders = words_split(list ? list : "/bin:/usr/bin", ":");
    vector_push(&folders.list, ".");
    vector_each (folder, &folders.list) {
        SCOPED(memory)
        char *candidate = strchr(name, '/') ? memory_format("%s", name) : memory_format("%s/%s", *folder, name);
        if (is_program(candidate)) {
            *path = MOVE(candidate);
            return NULL;
        }
    }
    if (access(name, F_OK) == 0)
        return error_new("%s: not an executable file", name);
    return strchr(name, '/') ? error_system("%s", name) : error_new("%s: no such program on PATH", name);
}

static void handle(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    relay.has_own_signal |= number == relay.own_signal;
    bool is_about_our_work = number == relay.own_signal || number == SIGCHLD || number == SIGXFSZ || number == SIGPIPE;
    // The terminal sends its signals to the program as well.
    bool was_sent = info->si_code == SI_USER || info->si_code == SI_QUEUE;
    if (!is_about_our_work && was_sent && relay.pid && info->si_pid != relay.pid)
        kill(relay.pid, number);
    if (!is_about_our_work && number != SIGUSR1 && number != SIGUSR2)
        relay.is_interrupted = true;
    if (relay.on_signal)
        relay.on_signal();
    errno = saved;
}

void signals_catch(void)
{
    struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP};
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaction(handled[i], &action, &relay.earlier[i]);
}

void signals_release(void)
{
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaction(handled[i], &relay.earlier[i], NULL);
}

bool signals_take_own(int number)
{
    relay.own_signal = number;
    return __atomic_exchange_n(&relay.has_own_signal, false, __ATOMIC_RELAXED);
}

static _Noreturn void run_when_released(const struct process_options *options, int channel)
{
    char go = 0;
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
        if (options->no_randomize)
            personality((unsigned long)personality(0xffffffff) | ADDR_NO_RANDOMIZE);
        execvpe(options->path, options->arguments, options->environment ? options->environment : environ);
        send(channel, &(int){errno}, sizeof(int), MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_EXECUTABLE);
}

struct error *child_create(const struct process_options *options, struct child **out)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system("cannot start %s", options->path);
    pid_t pid = fork();
    struct error *error = pid < 0 ? error_system("cannot start %s", options->path) : NULL;
    if (pid <= 0)
        close(ends[0]);
    if (pid == 0)
        run_when_released(options, ends[1]);
    close(ends[1]);
    if (error)
        return error;
    // Only now, so that the program inherits what we were given.
    relay.pid = pid;
    relay.on_signal = options->on_signal;
    signals_catch();
    *out = NEW(struct child);
    **out = (struct child){.pid = pid, .path = memory_format("%s", options->path), .channel = ends[0]};
    return NULL;
}

void child_let_go(struct child *child)
{
    send(child->channel, "", 1, MSG_NOSIGNAL);
}

struct error *child_check_start(struct child *child)
{
    SCOPED(descriptor) int channel = child->channel;
    child->channel = -1;
    int failure = 0;
    if (TEMP_FAILURE_RETRY(read(channel, &failure, sizeof(failure))) > 0)
        return error_new("cannot run %s: %s", child->path, strerror(failure));
    return NULL;
}

struct error *child_release(struct child *child)
{
    child_let_go(child);
    return child_check_start(child);
}

void child_note_end(struct child *child, int status, const struct rusage *usage)
{
    relay.pid = 0;
    child->has_ended = true;
    child->status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
    child->usage = *usage;
}

static bool collect(struct child *child, int flags)
{
    int status = 0;
    struct rusage usage = {0};
    if (!child->has_ended && TEMP_FAILURE_RETRY(wait4(child->pid, &status, flags, &usage)) != 0)
        child_note_end(child, status, &usage);
    return child->has_ended;
}

bool child_has_ended(struct child *child)
{
    return collect(child, WNOHANG);
}

bool child_take_interruption(void)
{
    return __atomic_exchange_n(&relay.is_interrupted, false, __ATOMIC_RELAXED);
}

void child_destroy(struct child *child)
{
    if (!child)
        return;
    descriptor_leave_scope(&child->channel);
    collect(child, 0);
    signals_release();
    relay.on_signal = NULL;
    free(child->path);
    free(child);
}

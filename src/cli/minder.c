#include "cli/minder.h"

#include "base/clock.h"
#include "base/progress.h"
#include "base/scope.h"
#include "base/workers.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { TICK = SECOND / 10 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t stopping;
    pthread_t thread;
    bool is_running, shows_progress, has_line;
    int watched;
} minder = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .watched = -1};

static void clear_line(void)
{
    if (minder.has_line)
        fputs("\r\033[K", stderr);
    minder.has_line = false;
}

static void show_progress(unsigned seconds)
{
    // A job in the background must not write over the user's prompt.
    pid_t owner = tcgetpgrp(STDERR_FILENO);
    if (!minder.shows_progress || (owner > 0 && owner != getpgrp()))
        return;
    if (progress_count())
        fprintf(stderr, "\rcalltrie: %.1f million events read, %u s\033[K", (double)progress_count() / 1e6, seconds);
    else
        fprintf(stderr, "\rcalltrie: reading, %u s\033[K", seconds);
    minder.has_line = true;
}

static void end_if_unread(void)
{
    struct pollfd output = {.fd = minder.watched};
    if (poll(&output, 1, 0) > 0 && (output.revents & POLLERR)) {
        clear_line();
        _exit(EXIT_SUCCESS); // as in pager_finish(): a reader that has had enough is no error
    }
}

static void *mind(void *context)
{
    uint64_t start = monotonic_now();
    pthread_mutex_lock(&minder.lock);
    while (minder.is_running) {
        struct timespec next = timespec_of(monotonic_now() + TICK);
        pthread_cond_clockwait(&minder.stopping, &minder.lock, CLOCK_MONOTONIC, &next);
        uint64_t seconds = (monotonic_now() - start) / SECOND;
        if (minder.is_running)
            end_if_unread();
        if (minder.is_running && seconds)
            show_progress((unsigned)seconds);
    }
    clear_line();
    pthread_mutex_unlock(&minder.lock);
    return context;
}

void minder_start(void)
{
    const char *terminal = getenv("TERM");
    struct stat output;
    minder.shows_progress = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    if (!minder.shows_progress && !(fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode)))
        return;
    pthread_mutex_lock(&minder.lock);
    minder.is_running = workers_start_aside(&minder.thread, mind, NULL);
    pthread_mutex_unlock(&minder.lock);
}

void minder_stop(void)
{
    pthread_mutex_lock(&minder.lock);
    bool was_running = minder.is_running;
    minder.is_running = false;
    pthread_cond_signal(&minder.stopping);
    pthread_mutex_unlock(&minder.lock);
    if (was_running)
        pthread_join(minder.thread, NULL);
}

void minder_say(const char *text)
{
    pthread_mutex_lock(&minder.lock);
    clear_line();
    fprintf(stderr, "calltrie: %s\n", text);
    pthread_mutex_unlock(&minder.lock);
}

void minder_hide_progress(void)
{
    pthread_mutex_lock(&minder.lock);
    clear_line();
    minder.shows_progress = false;
    pthread_mutex_unlock(&minder.lock);
}

void minder_watch(int descriptor)
{
    pthread_mutex_lock(&minder.lock);
    minder.watched = descriptor;
    pthread_mutex_unlock(&minder.lock);
}

void minder_watch_instead(int descriptor)
{
    pthread_mutex_lock(&minder.lock);
    minder.watched = minder.watched < 0 ? -1 : descriptor;
    pthread_mutex_unlock(&minder.lock);
}

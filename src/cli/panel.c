#include "cli/panel.h"

#include "base/output.h"
#include "base/workers.h"

#include <signal.h>
#include <sys/ioctl.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define LINE_DOWN "\033D"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"
#define CLIP_LINES "\033[?7l"
#define WRAP_LINES "\033[?7h"
#define GIVE_BACK SAVE_CURSOR "\033[r" RESTORE_CURSOR ERASE_BELOW

// A handler can reach nothing but globals.
static volatile sig_atomic_t was_stopped;

// Zero if it is none that can hold a panel.
static unsigned terminal_lines(void)
{
    enum { LEAST = 6 };
    const char *kind = getenv("TERM");
    struct winsize size;
    if ((kind && strcmp(kind, "dumb") == 0) || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < LEAST)
        return 0;
    return size.ws_row;
}

static unsigned program_lines(unsigned lines)
{
    return MAX(lines / 4, 2);
}

size_t panel_height(void)
{
    unsigned lines = terminal_lines();
    return lines ? lines - program_lines(lines) : 0;
}

static void stop(int number)
{
    (void)number;
    int saved = errno;
    write_whole(STDOUT_FILENO, GIVE_BACK, strlen(GIVE_BACK));
    raise(SIGSTOP);
    was_stopped = true;
    errno = saved;
}

static void make_room(struct panel *panel, unsigned lines, struct output *out)
{
    unsigned height = lines - program_lines(lines);
    output_text(out, GIVE_BACK);
    for (unsigned i = 0; i < height; i++)
        output_text(out, LINE_DOWN);
    output_format(out, "\033[%uA", height);
    panel->lines = lines;
}

// It goes out in one write, so that the program's output does not land in the middle.
static void draw(struct panel *panel, unsigned lines, const char *text, struct output *out)
{
    enum { WIDTH_LIMIT = 400 };
    if (__atomic_exchange_n(&was_stopped, false, __ATOMIC_RELAXED) || lines != panel->lines)
        make_room(panel, lines, out);
    output_format(out, SAVE_CURSOR "\033[1;%ur" CLIP_LINES, program_lines(lines));
    for (unsigned line = program_lines(lines) + 1; line <= lines; line++) {
        size_t length = strcspn(text, "\n");
        bool is_heading = line <= program_lines(lines) + 2;
        output_format(out, "\033[%u;1H\033[0m" ERASE_LINE "%s%.*s", line, is_heading ? "\033[1m" : "",
                      (int)MIN(length, WIDTH_LIMIT), text);
        text += length + (text[length] != '\0');
    }
    output_text(out, WRAP_LINES RESTORE_CURSOR);
}

static bool is_in_background(void)
{
    pid_t group = tcgetpgrp(STDOUT_FILENO);
    return group > 0 && group != getpgrp();
}

static void *paint(void *context)
{
    struct panel *panel = context;
    SCOPED(memory) struct output *out = NEW(struct output);
    out->descriptor = STDOUT_FILENO;
    for (; !__atomic_load_n(&panel->is_over, __ATOMIC_RELAXED); sem_wait(&panel->news)) {
        SCOPED(memory) char *text = __atomic_exchange_n(&panel->next, NULL, __ATOMIC_ACQUIRE);
        unsigned lines = terminal_lines();
        if (text && !lines)
            output_format(out, "%s\n", text);
        else if (text && !is_in_background())
            draw(panel, lines, text, out);
        output_drain(out);
    }
    output_text(out, panel->lines && !is_in_background() ? GIVE_BACK : "");
    output_drain(out);
    return NULL;
}

void panel_show(struct panel *panel, char *text)
{
    free(__atomic_exchange_n(&panel->next, text, __ATOMIC_ACQ_REL));
    if (panel->has_started) {
        sem_post(&panel->news);
        return;
    }
    sem_init(&panel->news, 0, 0);
    panel->has_started = workers_start_aside(&panel->thread, paint, panel);
    if (terminal_lines())
        sigaction(SIGTSTP, &(struct sigaction){.sa_handler = stop, .sa_flags = SA_RESTART}, NULL);
}

void panel_fini(struct panel *panel)
{
    if (panel->has_started) {
        __atomic_store_n(&panel->is_over, true, __ATOMIC_RELAXED);
        sem_post(&panel->news);
        pthread_join(panel->thread, NULL);
        signal(SIGTSTP, SIG_DFL);
    }
    free(panel->next);
    *panel = (struct panel){0};
}

// Text that replaces itself at the bottom of the terminal, while a program's own output scrolls above it. Anywhere
// else, each text follows the last. A thread writes it, and skips what a slow reader is too late for.
#pragma once

#include "base/vector.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

// All zeroes to start with. One at a time.
struct panel {
    bool has_started, is_over;
    pthread_t thread;
    sem_t news;
    char *next;     // the text to show, or NULL
    unsigned lines; // of the terminal when room was made in it; the thread's
};

// How many lines of a text can be seen; zero if standard output is no terminal.
size_t panel_height(void);
// Takes the text, and never waits. Call it only once the program has been started.
void panel_show(struct panel *panel, char *text);
// Gives the whole terminal back.
void panel_fini(struct panel *panel);

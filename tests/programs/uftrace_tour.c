// What a uftrace.data folder can hold. The first argument chooses the part.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum color { RED, GREEN, BLUE = 5 };

struct pair {
    int number;
    char text[13];
};

static jmp_buf place;
static volatile int sink;

void leaf(void)
{
    sink++;
}

long many(long number, long other, const char *text, enum color color, double real, void (*function)(void))
{
    return number + other + (text != NULL) + color + (real > 0) + (function != NULL);
}

const char *odd(char letter, short small, struct pair pair, long double wide)
{
    return letter + small + pair.number + wide ? "yes" : "no";
}

int descend(int levels)
{
    return levels ? descend(levels - 1) + 1 : 0;
}

void branch(int turns)
{
    for (int i = 0; i < turns; i++) {
        leaf();
        descend(i % 4);
    }
}

void jump(void)
{
    longjmp(place, 1);
}

void toward_jump(void)
{
    jump();
}

void *in_thread(void *name)
{
    pthread_setname_np(pthread_self(), name);
    branch(20);
    return NULL;
}

void first_fork(void)
{
    if (!fork()) {
        leaf();
        exit(0);
    }
}

void second_fork(char *program)
{
    if (!fork())
        execl(program, program, "calls", "2", NULL);
}

void use_library(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    ((int (*)(void))dlsym(library, name))();
    dlclose(library);
}

int main(int count, char **arguments)
{
    const char *part = arguments[1];
    if (strcmp(part, "calls") == 0) {
        branch(atoi(arguments[2]));
        descend(3);
    } else if (strcmp(part, "values") == 0) {
        char long_text[300] = "";
        memset(long_text, 'x', sizeof(long_text) - 1);
        many(1, -2, long_text, BLUE, 2.5, leaf);
        many(300000, 0, "abc", GREEN, -1, NULL);
        odd('a', 7, (struct pair){0}, 1.5L);
    } else if (strcmp(part, "deep") == 0) {
        descend(2500);
    } else if (strcmp(part, "jump") == 0) {
        if (!setjmp(place))
            toward_jump();
        leaf();
    } else if (strcmp(part, "threads") == 0) {
        for (int i = 0; i < atoi(arguments[2]); i++) {
            pthread_t thread;
            pthread_create(&thread, NULL, in_thread, "helper");
            pthread_join(thread, NULL);
        }
    } else if (strcmp(part, "forks") == 0) {
        first_fork();
        second_fork(arguments[0]);
        while (wait(NULL) > 0)
            ;
    } else {
        for (int i = 2; i + 1 < count; i += 2)
            use_library(arguments[i], arguments[i + 1]);
    }
}

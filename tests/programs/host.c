// Runs the library that it is linked with, if any, and then each one that its arguments name.
#include "scenario.h"

#include <dlfcn.h>

__attribute__((weak)) void plugin_run(void);

// A tail call, which hands dlopen this function's own return address.
KEPT void *load(const char *path)
{
    return dlopen(path, RTLD_NOW);
}

int main(int argc, char **argv)
{
    if (plugin_run)
        plugin_run();
    void *last = NULL;
    for (int i = 1; i < argc; i++) {
        void *library = load(argv[i]);
        CHECK(library);
        void (*run)(void) = (void (*)(void))dlsym(library, "plugin_run");
        run();
        puts(run == last ? "same address" : "new address");
        last = (void *)run;
        dlclose(library);
    }
    return 0;
}

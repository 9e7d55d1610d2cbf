// A fixed call tree, with a slow branch.
#include "scenario.h"

#include <unistd.h>

void *volatile block;

LEAF(leaf)

KEPT void release(void)
{
    free(block);
    STAY();
}

KEPT void nap(void)
{
    usleep(30000);
    leaf();
    STAY();
}

KEPT void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        leaf();
    STAY();
}

KEPT void load(void)
{
    block = malloc(10);
    leaf();
    release();
    STAY();
}

KEPT void work(void)
{
    recurse(2);
    nap();
    STAY();
}

KEPT void unused(void)
{
    puts("unused");
}

int main(int argc, char **argv)
{
    load();
    work();
    if (argc > 2)
        unused();
    leaf();
    return argc > 1 ? argv[1][0] - '0' : 0;
}

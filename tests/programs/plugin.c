// A library. NAME makes different ones of the same size.
#include "scenario.h"

void *volatile plugin_block;

static KEPT void NAME(void)
{
    plugin_block = malloc(24);
    free(plugin_block);
    STAY();
}

__attribute__((constructor)) static KEPT void plugin_start(void)
{
    STAY();
}

KEPT void plugin_run(void)
{
    NAME();
    STAY();
}

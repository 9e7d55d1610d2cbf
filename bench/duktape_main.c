// Runs a script in Duktape. The script finds the second argument as `size`.
#include "duktape.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static char source[1 << 16];
    FILE *file = argc > 2 ? fopen(argv[1], "r") : NULL;
    if (!file || !fread(source, 1, sizeof(source) - 1, file))
        return 2;
    fclose(file);
    duk_context *context = duk_create_heap_default();
    duk_push_int(context, atoi(argv[2]));
    duk_put_global_string(context, "size");
    int failed = duk_peval_string(context, source);
    puts(duk_safe_to_string(context, -1));
    duk_destroy_heap(context);
    return failed;
}

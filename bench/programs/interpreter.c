// Runs a mixed script in Duktape, for so many rounds, or so many seconds as in 5s: deep and varied stacks from real
// code.
#include "duktape.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char script[] =
    "function tree(n) { return n ? {left: tree(n - 1), right: tree(n - 1), name: 'n' + n} : null; }"
    "function round(seed) {"
    "  var words = [];"
    "  for (var i = 0; i < 300; i++) words.push(((i + seed) * 7919 % 1009).toString(36) + 'x' + i);"
    "  words.sort(function (a, b) { return a.localeCompare(b); });"
    "  var text = words.map(function (w) { return w.replace(/[0-9]+/g, function (d) { return d * 1.5; }); }).join();"
    "  var copy = JSON.parse(JSON.stringify(tree(7)), function (key, value) { return value; });"
    "  return eval('(function (a) { return a.split(\",\").length + ' + seed + '; })')(text) + copy.name.length;"
    "}";

int main(int count, char **arguments)
{
    duk_context *context = duk_create_heap_default();
    duk_eval_string_noresult(context, script);
    double sum = 0;
    char *unit = "";
    long limit = count > 1 ? strtol(arguments[1], &unit, 10) : 1;
    for (int i = 0; *unit == 's' ? clock() < limit * CLOCKS_PER_SEC : i < limit; i++) {
        duk_get_global_string(context, "round");
        duk_push_int(context, i);
        duk_call(context, 1);
        sum += duk_get_number(context, -1);
        duk_pop(context);
    }
    printf("%.0f\n", sum);
    duk_destroy_heap(context);
    return 0;
}

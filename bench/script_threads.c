// Usage: script_threads ROUNDS THREADS [OPTIONS OF XRAY'S FLIGHT RECORDER]
#include <duktape.h>
#include <pthread.h>
#include <stdlib.h>

#ifdef WITH_XRAY
int __xray_log_select_mode(const char *mode);
int __xray_log_init_mode(const char *mode, const char *options);
int __xray_patch(void);
int __xray_log_finalize(void);
int __xray_log_flushLog(void);
#endif

static void *run_script(void *rounds)
{
    duk_context *context = duk_create_heap_default();
    duk_push_sprintf(context,
                     "function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
                     "var kept = {};"
                     "for (var i = 0; i < %s; i++) {"
                     "    fib(8);"
                     "    kept['k' + i %% 500] = JSON.parse(JSON.stringify({a: i, b: [i, 'x' + i]}));"
                     "    ('abc' + i).replace(/b./, 'z').split('').sort();"
                     "}",
                     (const char *)rounds);
    duk_eval(context);
    duk_destroy_heap(context);
    return NULL;
}

#ifdef WITH_XRAY
// llvm-xray's account would refuse the log, in which this earliest record comes last.
__attribute__((xray_never_instrument))
#endif
int main(int count, char **arguments)
{
    pthread_t threads[256];
    int thread_count = count > 2 ? atoi(arguments[2]) : 0;
#ifdef WITH_XRAY
    if (count > 3) {
        __xray_log_select_mode("xray-fdr");
        __xray_log_init_mode("xray-fdr", arguments[3]);
        __xray_patch();
    }
#endif
    for (int i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, run_script, arguments[1]);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
#ifdef WITH_XRAY
    if (count > 3) {
        __xray_log_finalize();
        __xray_log_flushLog();
    }
#endif
}

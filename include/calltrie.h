/* Lets a C or C++ program steer its own trace. There is nothing to link.
 *
 *     calltrie_start()        turns tracing on, for all threads; with --trace=off it is off until then
 *     calltrie_stop()         turns it off
 *     calltrie_snapshot()     under --ring, writes a snapshot
 *     calltrie_mark("text")   shows in the trace as a call with that text
 *
 * Untraced, each is a call of a function that does nothing. calltrie finds them by their sections, so they work in a
 * stripped program, and after attaching. */
#ifndef CALLTRIE_H
#define CALLTRIE_H

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __clang__
#define CALLTRIE_KEPT weak, used, noinline
#else
#define CALLTRIE_KEPT weak, used, noipa
#endif

/* No compiler may drop a call or its argument. The body is there to be long enough to patch. */
#define CALLTRIE_DEFINE(name, parameter, value)                                                           \
    void name(parameter)                                                                                  \
        __attribute__((CALLTRIE_KEPT, no_instrument_function, visibility("hidden"), section("." #name))); \
    void name(parameter)                                                                                  \
    {                                                                                                     \
        const char *volatile kept = value;                                                                \
        (void)kept;                                                                                       \
    }

CALLTRIE_DEFINE(calltrie_start, void, "")
CALLTRIE_DEFINE(calltrie_stop, void, "")
CALLTRIE_DEFINE(calltrie_snapshot, void, "")
CALLTRIE_DEFINE(calltrie_mark, const char *text, text)
#undef CALLTRIE_DEFINE
#undef CALLTRIE_KEPT

#ifdef __cplusplus
}
#endif

#endif

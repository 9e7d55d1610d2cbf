#include "cli/analysis.h"

#define FILTER(member) offsetof(struct filter_options, member)

const struct option_group filter_group = {
    "Filters (FUNC is a name or a pattern, with @LIBRARY or @if:CONDITION if need be)",
    (const struct option_row[]){
        {"caller-filter", 'C', OPTION_LIST, FILTER(callers), "FUNC", "only FUNC and the paths that lead to it"},
        {"through", 0, OPTION_LIST, FILTER(throughs), "FUNC", "like -C, and also what FUNC calls"},
        {"filter", 'F', OPTION_LIST, FILTER(filters), "FUNC", "only FUNC and what it calls"},
        {"notrace", 'N', OPTION_LIST, FILTER(notraces), "FUNC", "not FUNC, nor what it calls"},
        {"hide", 'H', OPTION_LIST, FILTER(hides), "FUNC", "not FUNC, but what it calls"},
        {"depth", 'D', OPTION_TEXT, FILTER(depth), "DEPTH", "no more than DEPTH levels"},
        {"time-filter", 't', OPTION_TEXT, FILTER(time), "TIME", "no call shorter than TIME, such as 10us"},
        {"size-filter", 'Z', OPTION_TEXT, FILTER(size), "BYTES", "no function smaller than BYTES"},
        {"loc-filter", 'L', OPTION_LIST, FILTER(locations), "PATH",
         "only functions from this source file or folder; PATH@hide for the others"},
        {"trigger", 'T', OPTION_LIST, FILTER(triggers), "FUNC@ACTIONS",
         "trace, depth=, time=, size=, filter, notrace, caller, through, hide,\n"
         "                              trace_on, trace_off, finish, backtrace, color=, callsite, read=, snapshot"},
        {"time-range", 'r', OPTION_TEXT, FILTER(range), "START~END",
         "only this span: elapsed times with a unit, or timestamps"},
        {"tid", 0, OPTION_LIST, FILTER(tids), "TID,...", "only these tasks"},
        {"trace", 0, OPTION_TEXT, FILTER(trace), "on|off", "with off, nothing until a trace_on trigger"},
        {"disable", 0, OPTION_FLAG, FILTER(starts_off), NULL, NULL},
        {"no-libcall", 0, OPTION_FLAG, FILTER(no_libcall), NULL, "no library calls"},
        {"no-event", 0, OPTION_FLAG, FILTER(no_event), NULL, "the same as --no-sched"},
        {"no-sched", 0, OPTION_FLAG, FILTER(no_sched), NULL, "no context switches"},
        {"no-sched-preempt", 0, OPTION_FLAG, FILTER(no_sched_preempt), NULL,
         "only those where the thread chose to wait"},
        {"match", 0, OPTION_TEXT, FILTER(match), "regex|glob", "the syntax of patterns (default: regex)"},
        {"weight", 0, OPTION_LIST, FILTER(weights), "FUNC@argN", "sum this argument in place of time"},
        {0},
    },
};

#define ANALYSIS(member) offsetof(struct analysis_settings, member)

const struct option_group input_group = {
    "Input (default: calltrie.data, perf.data or uftrace.data)",
    (const struct option_row[]){
        {"data", 'd', OPTION_LIST, ANALYSIS(inputs), "FILE", "the recording; - is standard input"},
        {"input", 'i', OPTION_LIST, ANALYSIS(inputs), "FILE", "the same; several recordings merge"},
        {"instr_map", 'm', OPTION_TEXT, ANALYSIS(instrumentation_map), "FILE",
         "the program that an XRay log is of, or its map in YAML"},
        {"instr-map", 0, OPTION_TEXT, ANALYSIS(instrumentation_map), "FILE", NULL},
        {"keep-going", 'k', OPTION_FLAG, ANALYSIS(keeps_going), NULL,
         "go on past an exit that has no entry, or a time that runs backward"},
        {"keep_going", 0, OPTION_FLAG, ANALYSIS(keeps_going), NULL, NULL},
        {"jobs", 0, OPTION_TEXT, ANALYSIS(jobs), "COUNT", "read with no more than COUNT threads"},
        {0},
    },
};

const struct option_group sample_input_group = {
    "Input that holds samples",
    (const struct option_row[]){
        {"event", 0, OPTION_TEXT, ANALYSIS(event), "NAME", "only this event"},
        {"inline", 0, OPTION_FLAG, ANALYSIS(symbols.inlines), NULL, "add a frame for each inlined call"},
        {"symfs", 0, OPTION_TEXT, ANALYSIS(symbols.symfs), "FOLDER", "look for the recorded paths below FOLDER"},
        {"symdir", 0, OPTION_LIST, ANALYSIS(symbols.symdirs), "FOLDER", "look anywhere below FOLDER, by build id"},
        {"kallsyms", 0, OPTION_TEXT, ANALYSIS(symbols.kallsyms), "FILE", "a copy of the kernel's /proc/kallsyms"},
        {"vmlinux", 0, OPTION_TEXT, ANALYSIS(symbols.vmlinux), "FILE", "the kernel, with its symbols"},
        {0},
    },
};

const struct option_group output_group = {
    "Output",
    (const struct option_row[]){
        {"output", 'o', OPTION_TEXT, ANALYSIS(output), "FILE", "write to FILE; - is standard output"},
        {0},
    },
};

const struct option_group display_group = {
    "Display",
    (const struct option_row[]){
        {"demangle", 0, OPTION_TEXT, ANALYSIS(demangle), "simple|full|no",
         "how C++ and Rust names are shown (default: simple)"},
        {"color", 0, OPTION_CHOICE, ANALYSIS(color), "yes|no|auto", "colour (default: on a terminal)"},
        {"no-pager", 0, OPTION_FLAG, ANALYSIS(no_pager), NULL, "no pager, even on a terminal"},
        {0},
    },
};

#define IGNORED(name, letter, argument) {name, letter, OPTION_IGNORED, 0, argument, NULL}
#define REFUSED(name, letter, argument, advice) {name, letter, OPTION_UNSUPPORTED, 0, argument, advice}

static const char no_kernel[] = "calltrie traces user space only";

const struct option_group uftrace_group = {
    "",
    (const struct option_row[]){
        IGNORED("force", 0, NULL),
        IGNORED("buffer", 'b', "SIZE"),
        IGNORED("max-stack", 0, "DEPTH"),
        IGNORED("num-thread", 0, "COUNT"),
        IGNORED("no-pltbind", 0, NULL),
        IGNORED("libmcount-single", 0, NULL),
        REFUSED("kernel", 'k', NULL, no_kernel),
        REFUSED("kernel-depth", 'K', "DEPTH", no_kernel),
        REFUSED("kernel-buffer", 0, "SIZE", no_kernel),
        REFUSED("kernel-full", 0, NULL, no_kernel),
        REFUSED("kernel-only", 0, NULL, no_kernel),
        REFUSED("kernel-skip-out", 0, NULL, no_kernel),
        REFUSED("estimate-return", 'e', NULL, "calltrie sees real returns, and does not harm the program by it"),
        REFUSED("host", 0, "HOST", "a recording is one file, which opens on any machine"),
        REFUSED("port", 0, "PORT", "a recording is one file, which opens on any machine"),
        REFUSED("with-syms", 0, "FOLDER", "names come from the program and its separate debug file"),
        REFUSED("Event", 'E', "EVENT", NULL),
        REFUSED("event-full", 0, NULL, NULL),
        REFUSED("list-event", 0, NULL, NULL),
        REFUSED("script", 'S', "FILE", NULL),
        REFUSED("agent", 'g', NULL, NULL),
        REFUSED("clock", 0, "CLOCK", NULL),
        REFUSED("keep-pid", 0, NULL, NULL),
        REFUSED("nop", 0, NULL, NULL),
        REFUSED("time", 0, NULL, "'calltrie info' shows the program's times"),
        REFUSED("rt-prio", 0, "PRIORITY", NULL),
        REFUSED("run-cmd", 0, "COMMAND", NULL),
        REFUSED("opt-file", 0, "FILE", NULL),
        REFUSED("logfile", 0, "FILE", NULL),
        REFUSED("libmcount-path", 0, "FOLDER", NULL),
        REFUSED("verbose", 'v', NULL, NULL),
        REFUSED("debug", 0, NULL, NULL),
        REFUSED("debug-domain", 0, "DOMAIN", NULL),
        REFUSED("diff", 0, "FILE", "'calltrie report' takes it"),
        REFUSED("diff-policy", 0, "POLICY", NULL),
        REFUSED("sort-column", 0, "INDEX", NULL),
        {0},
    },
};

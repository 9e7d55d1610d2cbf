// A pattern and what to do for the functions that it matches: NAME[@ITEM,ITEM...], as -T and its shorthands take it.
#pragma once

#include "base/vector.h"
#include "model/pattern.h"

enum action {
    ACTION_FILTER = 1 << 0,
    ACTION_NOTRACE = 1 << 1,
    ACTION_CALLER = 1 << 2,
    ACTION_THROUGH = 1 << 3,
    ACTION_HIDE = 1 << 4,
    ACTION_TRACE = 1 << 5,
    ACTION_DEPTH = 1 << 6,
    ACTION_TIME = 1 << 7,
    ACTION_SIZE = 1 << 8,
    ACTION_TRACE_ON = 1 << 9,
    ACTION_TRACE_OFF = 1 << 10,
    ACTION_FINISH = 1 << 11,
    ACTION_BACKTRACE = 1 << 12,
    ACTION_COLOR = 1 << 13,
    ACTION_CALLSITE = 1 << 14,
    ACTION_ARGUMENTS = 1 << 15,
    ACTION_RESULT = 1 << 16,
    ACTION_WEIGHT = 1 << 17,
    ACTION_SNAPSHOT = 1 << 18,
    ACTION_READ = 1 << 19,

    ACTIONS_THAT_SWITCH = ACTION_TRACE_ON | ACTION_TRACE_OFF | ACTION_FINISH,
    ACTIONS_THAT_CAPTURE = ACTION_ARGUMENTS | ACTION_RESULT | ACTION_CALLSITE | ACTION_READ,
};

// The numbers are part of the file format.
enum color {
    COLOR_RED,
    COLOR_GREEN,
    COLOR_BLUE,
    COLOR_YELLOW,
    COLOR_MAGENTA,
    COLOR_CYAN,
    COLOR_BOLD,
    COLOR_GRAY,
    COLOR_COUNT
};

enum { DEPTH_UNLIMITED = INT32_MAX };

// A rule's `readings` has a bit for each.
enum reading { READING_MEMORY, READING_FAULTS, READING_CYCLES, READING_CACHE, READING_BRANCHES, READING_KINDS };
extern const char *const reading_names[READING_KINDS];

// What applies to a function. Each value counts only with its action.
struct rule {
    uint32_t actions;
    int32_t depth;
    uint64_t time, snapshot_time;
    uint32_t size;
    uint8_t color, readings;
    uint8_t weight_argument;
};

enum relation {
    COMPARE_EQUAL,
    COMPARE_UNEQUAL,
    COMPARE_AT_MOST,
    COMPARE_AT_LEAST,
    COMPARE_LESS,
    COMPARE_MORE,
    COMPARE_BITS
};

struct condition {
    uint8_t argument; // the N of argN; zero for no condition
    enum relation comparison;
    int64_t operand;
};

bool condition_holds(const struct condition *condition, int64_t argument);

struct trigger {
    const char *option;
    struct pattern pattern;
    struct rule rule;
    struct condition condition;
    VECTOR(char *) values; // the items that say which arguments to record, such as arg1/s
};

typedef VECTOR(struct trigger) trigger_vector;

// `text` may hold several, parted by semicolons. `actions` are those that the option itself stands for.
MUST_CHECK struct error *triggers_parse(trigger_vector *triggers, const char *option, const char *text,
                                        uint32_t actions, enum pattern_syntax syntax);
void triggers_fini(trigger_vector *triggers);

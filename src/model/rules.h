// The filter options, parsed, and what they come to for each function. One thread at a time.
#pragma once

#include "model/catalog.h"
#include "model/trigger.h"

// As the user wrote them. All zeroes lets everything through.
struct filter_options {
    string_vector filters, notraces, callers, throughs, hides, triggers, locations, weights, tids;
    string_vector arguments, results; // of a recording only
    const char *depth, *time, *size, *match, *range, *trace;
    bool no_libcall, starts_off, no_event, no_sched, no_sched_preempt;
};

// One end of -r.
struct moment {
    bool is_given, is_elapsed;
    uint64_t time;
};

struct location_filter {
    struct pattern pattern;
    bool hides;
};

struct function_rule {
    struct rule rule; // of the triggers that have no condition
    bool is_known;
    bool was_called;
    uint32_t conditionals; // where in `conditionals` its triggers with a condition are listed; zero for none
    uint32_t possible_actions;
    uint64_t longest; // of its calls that were too short to keep
};

struct rules {
    struct catalog *catalog;
    trigger_vector triggers;
    VECTOR(struct location_filter) locations;
    VECTOR(int32_t) tids;
    enum pattern_syntax syntax;
    uint32_t actions; // of all the triggers together
    int32_t depth;
    uint32_t size;
    uint64_t time;
    struct moment from, until;
    uint64_t frequency; // if not zero, all its times are in ticks, of which this many make a second
    bool no_libcall, starts_off;
    bool hides_off_cpu[OFF_CPU_COUNT];
    // The functions that this hides lie in this span of ids. It is empty while recording, which makes none of them.
    function_id first_switch, switch_span;

    VECTOR(struct function_rule) functions;
    VECTOR(const struct trigger *) conditionals; // lists that end in NULL
};

// The catalog may grow later, and must outlive the rules.
MUST_CHECK struct error *rules_create(const struct filter_options *options, struct catalog *catalog,
                                      struct rules **out);
void rules_destroy(struct rules *rules);
SCOPE_DESTROYS(rules)

// For a stream whose times are ticks. Call it before the rules are used.
void rules_count_ticks(struct rules *rules, uint64_t frequency);

// Whether the rules drop or change any call, apart from the choice of tasks, times and context switches.
bool rules_prune(const struct rules *rules);
// Whether a condition or a weight needs the arguments of calls.
bool rules_read_arguments(const struct rules *rules);
bool rules_keep_task(const struct rules *rules, int32_t tid);
struct subject rules_subject(const struct rules *rules, function_id id);

// As if a trigger had these actions for the function.
void rules_give(struct rules *rules, function_id id, uint32_t actions);

struct function_rule *rules_learn(struct rules *rules, function_id id);
struct rule rules_with_conditions(struct rules *rules, function_id id, struct cursor notes);
// The integer argN of a call. False if it was not recorded.
bool rules_argument(const struct rules *rules, function_id id, struct cursor notes, unsigned number, int64_t *out);

static inline struct function_rule *rules_of_function(struct rules *rules, function_id id)
{
    if (LIKELY(id < rules->functions.count && rules->functions.items[id].is_known))
        return &rules->functions.items[id];
    return rules_learn(rules, id);
}

// What applies to the call that `entry` begins.
static inline struct rule rules_of_call(struct rules *rules, const struct call_event *entry, const uint8_t *notes)
{
    struct function_rule *known = rules_of_function(rules, call_function(entry->code));
    known->was_called = true;
    if (UNLIKELY(known->conditionals))
        return rules_with_conditions(rules, call_function(entry->code), notes_of(notes, entry->note));
    return known->rule;
}

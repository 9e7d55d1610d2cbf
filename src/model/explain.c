#include "model/explain.h"

#include "model/ticks.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

enum { NEAR_NAME_LIMIT = 5, NEAR_LENGTH_LIMIT = 64 };

struct near_name {
    const char *name;
    size_t distance;
};

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[NEAR_LENGTH_LIMIT + 1], length = strlen(b);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

// SIZE_MAX if the name is not near.
static size_t nearness(const char *wanted, const char *name)
{
    size_t wanted_length = strlen(wanted), length = strlen(name), allowed = 1 + wanted_length / 5;
    if (wanted_length >= 3 && strcasestr(name, wanted))
        return length - wanted_length;
    if (wanted_length > NEAR_LENGTH_LIMIT || length + allowed < wanted_length || length > wanted_length + allowed)
        return SIZE_MAX;
    size_t distance = edit_distance(name, wanted);
    return distance <= allowed + (wanted_length > 3) ? distance : SIZE_MAX;
}

static int compare_near_names(const void *left, const void *right)
{
    const struct near_name *a = left, *b = right;
    return a->distance != b->distance ? COMPARE(a->distance, b->distance) : strcmp(a->name, b->name);
}

char *explain_near_names(struct catalog *catalog, const char *wanted)
{
    SCOPED(vector) VECTOR(struct near_name) near = {0};
    for (function_id id = 0; id < catalog->functions.count; id++) {
        struct near_name candidate = {catalog_name(catalog, id), nearness(wanted, catalog_name(catalog, id))};
        if (candidate.distance != SIZE_MAX)
            vector_push(&near, candidate);
    }
    vector_sort(&near, compare_near_names);
    char *list = NEW(char);
    for (size_t i = 0, listed = 0; i < near.count && listed < NEAR_NAME_LIMIT; i++) {
        if (i && strcmp(near.items[i].name, near.items[i - 1].name) == 0)
            continue;
        SCOPED(memory) char *before = list;
        list = memory_format("%s%s%s", before, listed++ ? ", " : "; near names: ", near.items[i].name);
    }
    return list;
}

static void say_no_such_name(struct catalog *catalog, const struct trigger *trigger, const struct notices *notices)
{
    const struct pattern *pattern = &trigger->pattern;
    SCOPED(memory) char *list = explain_near_names(catalog, pattern->text);
    notices_say(notices, "%s: no function%s%s %s '%s'%s", trigger->option, pattern->module ? " in " : "",
                pattern->module ? pattern->module : "", pattern->kind == PATTERN_PLAIN ? "is named" : "matches",
                pattern->text, list);
}

static bool matches(const struct rules *rules, const struct trigger *trigger, function_id id)
{
    SCOPED(subject) struct subject subject = rules_subject(rules, id);
    return pattern_matches(&trigger->pattern, &subject);
}

static bool was_called(const struct rules *rules, const struct trigger *trigger)
{
    for (function_id id = 0; id < rules->functions.count; id++)
        if (rules->functions.items[id].was_called && matches(rules, trigger, id))
            return true;
    return false;
}

// Whether it said anything.
static bool explain_trigger(const struct rules *rules, const struct trigger *trigger, const struct notices *notices)
{
    if (was_called(rules, trigger))
        return false;
    const struct function *found = NULL;
    for (function_id id = 0; id < rules->catalog->functions.count && (!found || found->omission); id++)
        if (matches(rules, trigger, id))
            found = catalog_function(rules->catalog, id);
    bool selects =
        trigger->rule.actions & (ACTION_FILTER | ACTION_CALLER | ACTION_THROUGH | ACTION_TRACE_ON | ACTION_WEIGHT);
    if (!found)
        say_no_such_name(rules->catalog, trigger, notices);
    else if (selects && found->omission)
        notices_say(notices, "%s: '%s' was not traced: %s", trigger->option, trigger->pattern.text,
                    omission_text(found->omission));
    else if (selects)
        notices_say(notices, "%s: '%s' was never called", trigger->option, trigger->pattern.text);
    return !found || selects;
}

static void explain_emptiness(struct rules *rules, const struct notices *notices)
{
    const struct function_rule *slowest = NULL;
    vector_each (known, &rules->functions)
        if (known->longest > (slowest ? slowest->longest : 0))
            slowest = known;
    uint64_t longest = slowest ? slowest->longest : 0;
    if (rules->frequency)
        longest = ticks_to_nanoseconds(longest, tick_length_at(rules->frequency));
    if (slowest && slowest->longest < rules->time)
        notices_say(notices, "-t: no call%s ran that long; the longest, of %s, took %" PRIu64 ".%03u us",
                    rules->actions & (ACTION_CALLER | ACTION_THROUGH) ? " that was asked for" : "",
                    catalog_name(rules->catalog, (function_id)(slowest - rules->functions.items)), longest / 1000,
                    (unsigned)(longest % 1000));
    else if (rules->starts_off && !(rules->actions & ACTION_TRACE_ON))
        notices_say(notices, "--trace=off: no trace_on trigger turns tracing on; add -T FUNCTION@trace_on");
    else if (rules->from.is_given || rules->until.is_given)
        notices_say(notices, "-r: no call that passes the other filters lies in that range");
    else if (rules_prune(rules) || rules->triggers.count || rules->tids.count)
        notices_say(notices, "no call passes all of the filters together");
    else
        notices_say(notices, "the recording holds no calls");
}

void explain_rules(struct rules *rules, bool is_empty, const struct notices *notices)
{
    bool has_explained = false;
    vector_each (trigger, &rules->triggers)
        has_explained |= explain_trigger(rules, trigger, notices);
    if (is_empty && !has_explained)
        explain_emptiness(rules, notices);
}

#include "model/rules.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/ticks.h"

#include <ctype.h>

static const struct {
    const char *option;
    size_t list;
    uint32_t actions;
} shorthands[] = {
    {"-F", offsetof(struct filter_options, filters), ACTION_FILTER},
    {"-N", offsetof(struct filter_options, notraces), ACTION_NOTRACE},
    {"-C", offsetof(struct filter_options, callers), ACTION_CALLER},
    {"--through", offsetof(struct filter_options, throughs), ACTION_THROUGH},
    {"-H", offsetof(struct filter_options, hides), ACTION_HIDE},
    {"-T", offsetof(struct filter_options, triggers), 0},
    {"-A", offsetof(struct filter_options, arguments), ACTION_ARGUMENTS},
    {"-R", offsetof(struct filter_options, results), ACTION_RESULT},
    {"--weight", offsetof(struct filter_options, weights), ACTION_WEIGHT},
};

// With a unit it is an elapsed time, and without one a timestamp in seconds.
static struct error *parse_moment(const char *text, size_t length, struct moment *out)
{
    SCOPED(memory) char *copy = memory_require(strndup(text, length));
    SCOPED(words) struct words trimmed = words_split(copy, "");
    if (!trimmed.list.count)
        return NULL;
    const char *time = trimmed.list.items[0];
    *out = (struct moment){.is_given = true, .is_elapsed = isalpha((unsigned char)time[strlen(time) - 1])};
    return text_to_nanoseconds("-r", time, SECOND, &out->time);
}

static struct error *parse_range(struct rules *rules, const char *text)
{
    const char *tilde = strchr(text, '~');
    if (!tilde)
        return error_new("-r: '%s' is not a range; write START~END, where either may be left out", text);
    TRY(parse_moment(text, (size_t)(tilde - text), &rules->from));
    TRY(parse_moment(tilde + 1, strlen(tilde + 1), &rules->until));
    if (rules->until.is_given && rules->from.is_elapsed == rules->until.is_elapsed &&
        rules->from.time > rules->until.time)
        return error_new("-r: '%s' ends before it starts", text);
    return NULL;
}

static struct error *parse_tids(struct rules *rules, const char *text)
{
    SCOPED(words) struct words words = words_split(text, ",;");
    vector_each (word, &words.list) {
        uint64_t tid = 0;
        TRY(text_to_number("--tid", *word, 0, INT32_MAX, &tid));
        vector_push(&rules->tids, (int32_t)tid);
    }
    return NULL;
}

static struct error *parse_location(struct rules *rules, const char *text)
{
    SCOPED(memory) char *path = memory_require(strdup(text));
    char *suffix = strrchr(path, '@');
    struct location_filter location = {.hides = suffix && strcasecmp(suffix, "@hide") == 0};
    if (location.hides)
        *suffix = '\0';
    TRY(pattern_init(&location.pattern, "-L", path, NULL, rules->syntax));
    vector_push(&rules->locations, location);
    return NULL;
}

static struct error *parse_limits(struct rules *rules, const struct filter_options *options)
{
    static const char *const states[] = {"on", "off"};
    uint64_t depth = DEPTH_UNLIMITED, size = 0;
    size_t is_off = options->starts_off;
    if (options->depth)
        TRY(text_to_number("-D", options->depth, 1, DEPTH_UNLIMITED, &depth));
    if (options->size)
        TRY(text_to_number("-Z", options->size, 0, UINT32_MAX, &size));
    if (options->time)
        TRY(text_to_nanoseconds("-t", options->time, 1, &rules->time));
    if (options->trace)
        TRY(text_choose("--trace", options->trace, states, &is_off));
    if (options->range)
        TRY(parse_range(rules, options->range));
    rules->depth = (int32_t)depth;
    rules->size = (uint32_t)size;
    rules->starts_off = is_off;
    rules->no_libcall = options->no_libcall;
    rules->hides_off_cpu[OFF_CPU_WAITING] = options->no_event || options->no_sched;
    rules->hides_off_cpu[OFF_CPU_PREEMPTED] = options->no_event || options->no_sched || options->no_sched_preempt;
    for (function_id id = 0; id < rules->catalog->functions.count; id++)
        if (rules->hides_off_cpu[catalog_function(rules->catalog, id)->off_cpu]) {
            rules->first_switch = rules->switch_span ? rules->first_switch : id;
            rules->switch_span = id + 1 - rules->first_switch;
        }
    return NULL;
}

struct error *rules_create(const struct filter_options *options, struct catalog *catalog, struct rules **out)
{
    SCOPED(rules) struct rules *rules = NEW(struct rules);
    rules->catalog = catalog;
    TRY(pattern_syntax_parse("--match", options->match, &rules->syntax));
    TRY(parse_limits(rules, options));
    for (size_t i = 0; i < COUNT_OF(shorthands); i++)
        vector_each (text, (const string_vector *)((const char *)options + shorthands[i].list))
            TRY(triggers_parse(&rules->triggers, shorthands[i].option, *text, shorthands[i].actions, rules->syntax));
    vector_each (text, &options->tids)
        TRY(parse_tids(rules, *text));
    vector_each (text, &options->locations)
        TRY(parse_location(rules, *text));
    vector_each (trigger, &rules->triggers)
        rules->actions |= trigger->rule.actions;
    vector_push(&rules->conditionals, NULL);
    *out = MOVE(rules);
    return NULL;
}

void rules_destroy(struct rules *rules)
{
    if (!rules)
        return;
    triggers_fini(&rules->triggers);
    vector_each (location, &rules->locations)
        pattern_fini(&location->pattern);
    vector_fini(&rules->locations);
    vector_fini(&rules->tids);
    vector_fini(&rules->functions);
    vector_fini(&rules->conditionals);
    free(rules);
}

bool rules_prune(const struct rules *rules)
{
    return (rules->actions &
            ~(uint32_t)(ACTIONS_THAT_SWITCH | ACTIONS_THAT_CAPTURE | ACTION_WEIGHT | ACTION_SNAPSHOT)) ||
           rules->depth != DEPTH_UNLIMITED || rules->size || rules->time || rules->no_libcall || rules->locations.count;
}

bool rules_read_arguments(const struct rules *rules)
{
    vector_each (trigger, &rules->triggers)
        if (trigger->condition.argument || trigger->rule.weight_argument)
            return true;
    return false;
}

bool rules_keep_task(const struct rules *rules, int32_t tid)
{
    vector_each (kept, &rules->tids)
        if (*kept == tid)
            return true;
    return !rules->tids.count;
}

struct subject rules_subject(const struct rules *rules, function_id id)
{
    return (struct subject){.symbol = catalog_function(rules->catalog, id)->symbol,
                            .module = catalog_module_name(rules->catalog, id)};
}

static void merge_rule(struct rule *rule, const struct rule *more)
{
    rule->actions |= more->actions;
    rule->depth = more->actions & ACTION_DEPTH ? more->depth : rule->depth;
    rule->time = more->actions & ACTION_TIME ? more->time : rule->time;
    rule->snapshot_time = more->actions & ACTION_SNAPSHOT ? more->snapshot_time : rule->snapshot_time;
    rule->readings |= more->readings;
    rule->size = more->actions & ACTION_SIZE ? more->size : rule->size;
    rule->color = more->actions & ACTION_COLOR ? more->color : rule->color;
    rule->weight_argument = more->actions & ACTION_WEIGHT ? more->weight_argument : rule->weight_argument;
}

// A plain name stands for whole parts of the path: `lib` and `lib/a.c`, but not `ib`. So does one with only dots in it.
static bool location_matches(const struct pattern *pattern, const char *path)
{
    size_t length = strlen(pattern->text);
    bool is_plain = pattern->kind != PATTERN_ALL && !strpbrk(pattern->text, "?*+^$|()[]{}\\");
    if (!is_plain)
        return pattern_matches_text(pattern, path) || pattern_matches_text(pattern, basename(path));
    for (const char *at = path; (at = strstr(at, pattern->text)); at++)
        if ((at == path || at[-1] == '/' || *at == '/') && (!at[length] || at[length] == '/' || at[length - 1] == '/'))
            return true;
    return false;
}

static bool location_is_hidden(const struct rules *rules, const char *path)
{
    bool is_chosen = false, any_is_chosen = false;
    vector_each (location, &rules->locations) {
        bool matches = *path && location_matches(&location->pattern, path);
        if (matches && location->hides)
            return true;
        is_chosen |= matches;
        any_is_chosen |= !location->hides;
    }
    return any_is_chosen && !is_chosen;
}

struct function_rule *rules_learn(struct rules *rules, function_id id)
{
    vector_extend(&rules->functions, rules->catalog->functions.count);
    struct function_rule *known = &rules->functions.items[id];
    const struct function *function = catalog_function(rules->catalog, id);
    if ((function->is_library_call && rules->no_libcall) || location_is_hidden(rules, function->file))
        known->possible_actions = known->rule.actions = ACTION_HIDE;
    SCOPED(subject) struct subject subject = rules_subject(rules, id);
    vector_each (trigger, &rules->triggers) {
        if (!pattern_matches(&trigger->pattern, &subject))
            continue;
        known->possible_actions |= trigger->rule.actions;
        if (!trigger->condition.argument) {
            merge_rule(&known->rule, &trigger->rule);
            continue;
        }
        if (!known->conditionals)
            known->conditionals = (uint32_t)rules->conditionals.count;
        vector_push(&rules->conditionals, trigger);
    }
    if (known->conditionals)
        vector_push(&rules->conditionals, NULL);
    known->is_known = true;
    return known;
}

void rules_give(struct rules *rules, function_id id, uint32_t actions)
{
    struct function_rule *known = rules_of_function(rules, id);
    known->rule.actions |= actions;
    known->possible_actions |= actions;
    rules->actions |= actions & ~(uint32_t)ACTION_TRACE; // which alone is no reason to prune
}

bool rules_argument(const struct rules *rules, function_id id, struct cursor notes, unsigned number, int64_t *out)
{
    const struct function *function = catalog_function(rules->catalog, id);
    return function->argument_count &&
           values_find_argument(notes_find(notes, NOTE_VALUES), rules->catalog->types.items + function->first_type,
                                function->argument_count, number, out);
}

struct rule rules_with_conditions(struct rules *rules, function_id id, struct cursor notes)
{
    const struct function_rule *known = &rules->functions.items[id];
    struct rule rule = known->rule;
    for (const struct trigger **trigger = &rules->conditionals.items[known->conditionals]; *trigger; trigger++) {
        int64_t argument = 0;
        if (rules_argument(rules, id, notes, (*trigger)->condition.argument, &argument) &&
            condition_holds(&(*trigger)->condition, argument))
            merge_rule(&rule, &(*trigger)->rule);
    }
    return rule;
}

void rules_count_ticks(struct rules *rules, uint64_t frequency)
{
    rules->frequency = frequency;
    rules->time = ticks_from_nanoseconds(rules->time, frequency);
    rules->from.time = ticks_from_nanoseconds(rules->from.time, frequency);
    rules->until.time = ticks_from_nanoseconds(MIN(rules->until.time, UINT64_MAX - 1) + 1, frequency) - 1;
    vector_each (trigger, &rules->triggers)
        trigger->rule.time = ticks_from_nanoseconds(trigger->rule.time, frequency);
}

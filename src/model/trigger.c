#include "model/trigger.h"

#include "base/text.h"
#include "model/values.h"

#include <ctype.h>

static const struct {
    const char *name;
    enum action action;
} action_names[] = {
    {"trace", ACTION_TRACE},        {"depth", ACTION_DEPTH},         {"time", ACTION_TIME},
    {"size", ACTION_SIZE},          {"filter", ACTION_FILTER},       {"notrace", ACTION_NOTRACE},
    {"caller", ACTION_CALLER},      {"through", ACTION_THROUGH},     {"hide", ACTION_HIDE},
    {"trace_on", ACTION_TRACE_ON},  {"trace_off", ACTION_TRACE_OFF}, {"traceon", ACTION_TRACE_ON},
    {"traceoff", ACTION_TRACE_OFF}, {"finish", ACTION_FINISH},       {"backtrace", ACTION_BACKTRACE},
    {"color", ACTION_COLOR},        {"callsite", ACTION_CALLSITE},   {"snapshot", ACTION_SNAPSHOT},
    {"read", ACTION_READ},
};

bool condition_holds(const struct condition *condition, int64_t argument)
{
    int64_t operand = condition->operand;
    const bool outcomes[] = {
        [COMPARE_EQUAL] = argument == operand,      [COMPARE_UNEQUAL] = argument != operand,
        [COMPARE_AT_MOST] = argument <= operand,    [COMPARE_AT_LEAST] = argument >= operand,
        [COMPARE_LESS] = argument < operand,        [COMPARE_MORE] = (argument > operand),
        [COMPARE_BITS] = (argument & operand) != 0,
    };
    return outcomes[condition->comparison];
}

// Reads argN, and returns what follows it; NULL if it is not there.
static const char *read_argument_number(const char *text, uint8_t *out)
{
    char *end = NULL;
    if (strncasecmp(text, "arg", 3) != 0 || !isdigit((unsigned char)text[3]))
        return NULL;
    unsigned long number = strtoul(text + 3, &end, 10);
    *out = (uint8_t)number;
    return number >= 1 && number <= ARGUMENT_LIMIT ? end + strspn(end, " ") : NULL;
}

static struct error *parse_condition(const char *option, const char *text, struct condition *out)
{
    static const char *const signs[] = {
        [COMPARE_EQUAL] = "==", [COMPARE_UNEQUAL] = "!=", [COMPARE_AT_MOST] = "<=", [COMPARE_AT_LEAST] = ">=",
        [COMPARE_LESS] = "<",   [COMPARE_MORE] = ">",     [COMPARE_BITS] = "&"};
    const char *sign = read_argument_number(text + strspn(text, " "), &out->argument);
    for (size_t i = 0; sign && i < COUNT_OF(signs); i++) {
        if (!text_starts_with(sign, signs[i]))
            continue;
        const char *number = sign + strlen(signs[i]);
        char *end = NULL;
        errno = 0;
        out->comparison = (enum relation)i;
        out->operand = (int64_t)strtoull(number, &end, 0);
        if (end > number && !*end && !errno)
            return NULL;
    }
    return error_new("%s: '%s' is not a condition: give argN, one of == != < <= > >= &, and an integer", option, text);
}

const char *const reading_names[READING_KINDS] = {"proc/statm", "page-fault", "pmu-cycle", "pmu-cache", "pmu-branch"};

static struct error *parse_setting(const char *what, enum action action, const char *value, struct rule *rule)
{
    static const char *const colors[COLOR_COUNT] = {"red",     "green", "blue", "yellow",
                                                    "magenta", "cyan",  "bold", "gray"};
    bool needs_value = action & (ACTION_DEPTH | ACTION_TIME | ACTION_SIZE | ACTION_COLOR | ACTION_READ);
    if (action != ACTION_SNAPSHOT && needs_value != (value != NULL))
        return error_new("%s %s", what, needs_value ? "needs a value after =" : "takes no value");
    uint64_t number = 0;
    size_t row = 0;
    if (action == ACTION_DEPTH) {
        TRY(text_to_number(what, value, 0, DEPTH_UNLIMITED, &number));
        rule->depth = (int32_t)number;
    } else if (action == ACTION_SIZE) {
        TRY(text_to_number(what, value, 0, UINT32_MAX, &number));
        rule->size = (uint32_t)number;
    } else if (action == ACTION_TIME) {
        TRY(text_to_nanoseconds(what, value, 1, &rule->time));
    } else if (action == ACTION_COLOR) {
        TRY(text_choose(what, value, colors, &row));
        rule->color = (uint8_t)row;
    } else if (action == ACTION_READ) {
        TRY(text_choose(what, value, reading_names, &row));
        rule->readings |= (uint8_t)(1 << row);
    } else if (action == ACTION_SNAPSHOT && value) {
        TRY(text_to_nanoseconds(what, value, 1, &rule->snapshot_time));
    }
    rule->actions |= action;
    return NULL;
}

static uint32_t value_action(const char *item)
{
    const char *rest = item + (strncasecmp(item, "fp", 2) == 0 ? 2 : 0);
    if (strncasecmp(rest, "arg", 3) == 0 && (isdigit((unsigned char)rest[3]) || strchr("/%", rest[3])))
        return ACTION_ARGUMENTS;
    return strncasecmp(item, "retval", 6) == 0 ? ACTION_RESULT : 0;
}

// An item that is nothing else names a module, if `module` is still open to one.
static struct error *parse_item(struct trigger *trigger, const char *item, const char **module)
{
    if (strncasecmp(item, "if:", 3) == 0)
        return parse_condition(trigger->option, item + 3, &trigger->condition);
    if (value_action(item)) {
        if (trigger->rule.actions & ACTION_WEIGHT) {
            read_argument_number(item, &trigger->rule.weight_argument);
            return NULL;
        }
        trigger->rule.actions |= value_action(item);
        vector_push(&trigger->values, memory_require(strdup(item)));
        return NULL;
    }
    const char *value = strchr(item, '=');
    SCOPED(memory) char *name = memory_require(strndup(item, strcspn(item, "= ")));
    size_t row = 0;
    SCOPED(error) struct error *unknown = text_choose(trigger->option, name, action_names, &row);
    if (!unknown) {
        SCOPED(memory) char *what = memory_format("%s: %s", trigger->option, name);
        return parse_setting(what, action_names[row].action, value ? value + 1 + strspn(value + 1, " ") : NULL,
                             &trigger->rule);
    }
    if (value || !module || *module)
        return MOVE(unknown);
    *module = item;
    return NULL;
}

static struct error *parse_trigger(struct trigger *trigger, const char *text, enum pattern_syntax syntax)
{
    size_t length = strcspn(text, "@");
    SCOPED(memory) char *name = memory_require(strndup(text, length));
    SCOPED(words) struct words items = words_split(text + length, "@,");
    const char *module = NULL;
    vector_each (item, &items.list) {
        // Where the option is no action itself, its only item must be one.
        bool must_be_action = !trigger->rule.actions && item == vector_last(&items.list);
        TRY(parse_item(trigger, *item, must_be_action ? NULL : &module));
    }
    if (!trigger->rule.actions)
        return error_new("%s: '%s' has no action; write for example %s@depth=2", trigger->option, text, name);
    if ((trigger->rule.actions & ACTION_WEIGHT) && !trigger->rule.weight_argument)
        return error_new("%s: '%s' names no argument; write for example %s@arg1", trigger->option, text, name);
    return pattern_init(&trigger->pattern, trigger->option, name, module, syntax);
}

struct error *triggers_parse(trigger_vector *triggers, const char *option, const char *text, uint32_t actions,
                             enum pattern_syntax syntax)
{
    SCOPED(words) struct words parts = words_split(text, ";");
    if (!parts.list.count)
        return error_new("%s: the function's name is missing", option);
    vector_each (part, &parts.list)
        TRY(parse_trigger(vector_push(triggers, (struct trigger){.option = option, .rule.actions = actions}), *part,
                          syntax));
    return NULL;
}

void triggers_fini(trigger_vector *triggers)
{
    vector_each (trigger, triggers) {
        pattern_fini(&trigger->pattern);
        vector_each (value, &trigger->values)
            free(*value);
        vector_fini(&trigger->values);
    }
    vector_fini(triggers);
}

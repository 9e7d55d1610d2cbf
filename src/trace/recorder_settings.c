#include "trace/recorder_settings.h"

#include "base/clock.h"
#include "base/text.h"
#include "trace/readings.h"

enum { LEAST_SIZE = 256 << 10, PART_LIMIT = 1000 };

// Zero if there is none of that name or number.
static int signal_named(const char *name)
{
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int number = 1; number < NSIG; number++) {
        SCOPED(memory) char *digits = memory_format("%d", number);
        if (strcmp(name, digits) == 0 || (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0))
            return number;
    }
    return 0;
}

static struct error *add_signal(const struct trigger *trigger, struct rules *rules, struct recorder_settings *out)
{
    int number = signal_named(trigger->pattern.text);
    if (!number || number == SIGKILL || number == SIGSTOP)
        return error_new("--signal: '%s' is not a signal that can be caught; write for example SIGUSR1@trace_on",
                         trigger->pattern.text);
    if (trigger->rule.actions & ~(uint32_t)ACTIONS_THAT_SWITCH)
        return error_new("--signal: the actions are trace_on, trace_off and finish");
    out->signal_actions[number] = trigger->rule.actions;
    out->signals |= 1UL << (number - 1);
    rules->actions |= trigger->rule.actions;
    return NULL;
}

static struct error *parse_signals(const char *text, struct rules *rules, struct recorder_settings *out)
{
    trigger_vector triggers = {0};
    struct error *error = triggers_parse(&triggers, "--signal", text, 0, SYNTAX_GLOB);
    vector_each (trigger, &triggers)
        error = error ? error : add_signal(trigger, rules, out);
    triggers_fini(&triggers);
    return error;
}

static const char *find_conflict(const struct recorder_options *options, const struct rules *rules)
{
    if (options->ring && options->max_size)
        return "--ring and --max-size do not go together: the ring's size bounds each snapshot";
    if ((options->ring || options->max_size) && options->watcher && options->watcher->take_calls)
        return "--summary keeps no calls, so it does not go with --ring or --max-size";
    if (options->rotate && !options->max_size)
        return "--rotate needs --max-size, the size of each part";
    if ((rules->actions & ACTION_SNAPSHOT) && !options->ring)
        return "the snapshot trigger needs 'calltrie record --ring SIZE'";
    bool needs_time = rules->time || rules->starts_off || rules->from.is_given || rules->until.is_given ||
                      (rules->actions & (ACTION_TIME | ACTIONS_THAT_SWITCH));
    vector_each (trigger, &rules->triggers)
        needs_time |= trigger->rule.snapshot_time > 0;
    if (options->planner.selection.no_time && needs_time)
        return "--no-time does not go with -t, -r, or triggers that need the time or switch tracing";
    return NULL;
}

struct error *recorder_settings_parse(const struct recorder_options *options, struct rules *rules,
                                      struct recorder_settings *out)
{
    *out = (struct recorder_settings){0};
    if (options->ring)
        TRY(text_to_bytes("--ring", options->ring, LEAST_SIZE, &out->store.ring_size));
    if (options->max_size)
        TRY(text_to_bytes("--max-size", options->max_size, LEAST_SIZE, &out->store.max_size));
    if (options->rotate)
        TRY(text_to_number("--rotate", options->rotate, 1, PART_LIMIT, &out->store.parts));
    if (options->duration)
        TRY(text_to_period("--duration", options->duration, SECOND, &out->duration));
    vector_each (text, &options->signals)
        TRY(parse_signals(*text, rules, out));
    const char *conflict = find_conflict(options, rules);
    return conflict ? error_new("%s", conflict) : readings_check(&rules->triggers);
}

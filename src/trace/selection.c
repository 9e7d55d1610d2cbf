#include "trace/selection.h"

#include "base/text.h"

static struct error *add_choices(struct selection *selection, char letter, const char *text)
{
    SCOPED(words) struct words parts = words_split(text, ";");
    const char *option = letter == 'P' ? "-P" : "-U";
    if (!parts.list.count)
        return error_new("%s: the function's name is missing", option);
    vector_each (part, &parts.list) {
        const char *module = strchr(*part, '@');
        SCOPED(memory) char *name = memory_require(strndup(*part, strcspn(*part, "@")));
        struct patch_choice choice = {.is_wanted = letter == 'P'};
        TRY(pattern_init(&choice.pattern, option, name, module ? module + 1 : NULL, selection->rules->syntax));
        vector_push(&selection->choices, choice);
    }
    return NULL;
}

static struct error *add_watch(struct selection *selection, const char *text)
{
    static const char prefix[] = "var:";
    if (strcasecmp(text, "cpu") == 0)
        selection->watches_cpu = true;
    else if (strncasecmp(text, prefix, strlen(prefix)) != 0 || !text[strlen(prefix)])
        return error_new("-W: '%s' is neither cpu nor var:NAME", text);
    else if (selection->variables.count == VARIABLE_LIMIT)
        return error_new("-W: at most %d variables can be watched", VARIABLE_LIMIT);
    else
        vector_push(&selection->variables, (struct watched_variable){text + strlen(prefix)});
    return NULL;
}

static bool has_callers_only(const struct rules *rules)
{
    return (rules->actions & ACTION_CALLER) && !(rules->actions & ACTION_THROUGH);
}

struct error *selection_init(struct selection *selection, const struct selection_options *options, struct rules *rules)
{
    bool limits_depth = rules->depth != DEPTH_UNLIMITED || (rules->actions & ACTION_DEPTH);
    bool can_skip = limits_depth || (rules->actions & (ACTION_FILTER | ACTION_NOTRACE)) || has_callers_only(rules);
    // A backtrace names hidden callers too, and with size= no function is sure to take up a level.
    bool needs_all = (rules->actions & ACTION_BACKTRACE) || (limits_depth && (rules->actions & ACTION_SIZE));
    *selection =
        (struct selection){.rules = rules, .nest_libcall = options->nest_libcall, .is_gated = can_skip && !needs_all};
    selection->is_untimed = options->no_time;
    selection->unwinds =
        options->no_time && has_callers_only(rules) && !(rules->actions & ACTION_FILTER) && !limits_depth;
    vector_each (text, &options->watches)
        TRY(add_watch(selection, *text));
    for (size_t i = 0; i + 1 < options->patches.count; i += 2)
        TRY(add_choices(selection, *options->patches.items[i], options->patches.items[i + 1]));
    return NULL;
}

void selection_fini(struct selection *selection)
{
    vector_each (choice, &selection->choices)
        pattern_fini(&choice->pattern);
    vector_fini(&selection->choices);
    vector_fini(&selection->variables);
}

void selection_configure(const struct selection *selection, bool is_running, struct arena *arena)
{
    const struct rules *rules = selection->rules;
    arena->is_gated = selection->is_gated;
    arena->skips_exit_times = selection->is_gated && has_callers_only(rules);
    arena->is_untimed = selection->is_untimed;
    // In a program that is running already, the gate has not seen the calls that would have opened it.
    bool is_open = !selection->is_gated || (is_running && (rules->actions & (ACTION_FILTER | ACTION_DEPTH)));
    arena->outer_levels = is_open ? GATE_OPEN : rules->actions & ACTION_FILTER ? 0 : MIN(rules->depth, GATE_OPEN);
}

// With no module, -P speaks of the executable and -U of everything.
static bool applies(const struct patch_choice *choice, const char *module, bool is_executable)
{
    return choice->pattern.module ? pattern_matches_module(&choice->pattern, module)
                                  : is_executable || !choice->is_wanted;
}

bool selection_patches(const struct selection *selection, const char *module, bool is_executable)
{
    vector_each (choice, &selection->choices)
        if (choice->is_wanted && applies(choice, module, is_executable))
            return true;
    return false;
}

static bool names_outright(const struct trigger *trigger)
{
    if (!(trigger->rule.actions & ~(uint32_t)(ACTION_HIDE | ACTION_NOTRACE)))
        return false;
    return trigger->pattern.module || (trigger->pattern.kind == PATTERN_PLAIN && strcmp(trigger->option, "-F") != 0);
}

bool selection_may_name(const struct selection *selection, const char *module)
{
    vector_each (trigger, &selection->rules->triggers)
        if (names_outright(trigger) && pattern_matches_module(&trigger->pattern, module))
            return true;
    return false;
}

bool selection_may_name_import(const struct selection *selection, const char *symbol)
{
    SCOPED(subject) struct subject subject = {.symbol = symbol};
    vector_each (trigger, &selection->rules->triggers) {
        subject.module = trigger->pattern.module;
        if (names_outright(trigger) && pattern_matches(&trigger->pattern, &subject))
            return true;
    }
    return false;
}

enum verdict selection_judge(struct selection *selection, const char *symbol, const char *module, bool is_executable)
{
    SCOPED(subject) struct subject subject = {.symbol = symbol, .module = module};
    enum verdict verdict = VERDICT_NONE;
    vector_each (choice, &selection->choices)
        if (applies(choice, module, is_executable) && pattern_matches(&choice->pattern, &subject)) {
            choice->has_matched = true;
            verdict = choice->is_wanted ? VERDICT_PATCHED : VERDICT_REFUSED;
        }
    vector_each (trigger, &selection->rules->triggers)
        if (verdict != VERDICT_REFUSED && names_outright(trigger) && pattern_matches(&trigger->pattern, &subject))
            return VERDICT_NAMED;
    return verdict;
}

static bool is_small(const struct rules *rules, function_id id)
{
    return catalog_function(rules->catalog, id)->size < rules->size;
}

bool selection_can_omit(const struct selection *selection, function_id id)
{
    struct rules *rules = selection->rules;
    const struct function_rule *known = rules_of_function(rules, id);
    bool is_hidden = (known->rule.actions & ACTION_HIDE) || (is_small(rules, id) && !(rules->actions & ACTION_SIZE));
    return is_hidden && !(rules->actions & ACTION_BACKTRACE) &&
           !(known->possible_actions & ~(uint32_t)(ACTION_HIDE | ACTIONS_THAT_CAPTURE));
}

bool selection_finds_on_stack(const struct selection *selection, function_id id)
{
    return selection->unwinds && !(rules_of_function(selection->rules, id)->possible_actions &
                                   (ACTION_CALLER | ACTION_TRACE | ACTION_SNAPSHOT));
}

uint8_t selection_extras(const struct selection *selection, function_id id)
{
    return rules_of_function(selection->rules, id)->rule.readings |
           (selection->variables.count ? EXTRA_WATCHES_VARIABLES : 0) |
           (selection->watches_cpu ? EXTRA_WATCHES_CPU : 0) | (selection->unwinds ? EXTRA_UNWINDS : 0);
}

int32_t selection_gate(const struct selection *selection, function_id id)
{
    enum {
        SETS_LEVELS = ACTION_FILTER | ACTION_DEPTH,
        ALWAYS_MATTERS = ACTION_CALLER | ACTION_THROUGH | ACTION_TRACE | ACTION_TIME | ACTION_SIZE |
                         ACTIONS_THAT_SWITCH | ACTION_SNAPSHOT,
    };
    if (!selection->is_gated)
        return GATE_PLAIN;
    const struct function_rule *known = rules_of_function(selection->rules, id);
    bool may_be_hidden = (known->possible_actions & ACTION_HIDE) || is_small(selection->rules, id);
    if (known->rule.actions & ACTION_NOTRACE)
        return 0;
    if (known->possible_actions & SETS_LEVELS) {
        int32_t levels = known->rule.actions & ACTION_DEPTH ? known->rule.depth : selection->rules->depth;
        return known->conditionals || levels >= GATE_OPEN ? GATE_OPEN : MAX(levels - !may_be_hidden, 0);
    }
    if (known->possible_actions & (ALWAYS_MATTERS | ACTION_NOTRACE))
        return GATE_ALWAYS;
    return may_be_hidden ? GATE_HIDDEN : GATE_PLAIN;
}

void selection_find_variables(struct selection *selection, const struct elf_file *file, struct plan *plan)
{
    struct elf_symbols symbols = elf_file_symbols(file, SHT_SYMTAB);
    symbols = symbols.count ? symbols : elf_file_symbols(file, SHT_DYNSYM);
    for (size_t i = 0; selection->variables.count && i < symbols.count; i++) {
        GElf_Sym symbol;
        SCOPED(subject) struct subject subject = {.symbol = elf_symbols_get(&symbols, i, &symbol), .module = ""};
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_size > sizeof(uint64_t) || __builtin_popcountl(symbol.st_size) != 1)
            continue;
        vector_each (variable, &selection->variables)
            if (pattern_matches(&(struct pattern){.text = (char *)variable->name}, &subject)) {
                plan->variables[variable - selection->variables.items] =
                    (struct address_range){symbol.st_value, symbol.st_size};
                variable->is_found = true;
            }
    }
}

void selection_explain(const struct selection *selection, const struct notices *notices)
{
    vector_each (variable, &selection->variables)
        if (!variable->is_found)
            notices_say(notices, "-W: the executable has no global variable '%s' of 1, 2, 4 or 8 bytes",
                        variable->name);
    vector_each (choice, &selection->choices) {
        const char *module = choice->pattern.module;
        if (choice->is_wanted && !choice->has_matched)
            notices_say(notices, "-P: no function of %s matches '%s'", module ? module : "the executable",
                        choice->pattern.text);
    }
}

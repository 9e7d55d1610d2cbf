#include "trace/capture.h"

#include "arch/places.h"

_Static_assert(CAPTURE_LIMIT == ARGUMENT_LIMIT + 1 && (int)CAPTURED_STRING_LIMIT == STRING_LONGEST &&
                   (int)CAPTURED_UNREADABLE == STRING_UNREADABLE && (int)VALUES_TAG == NOTE_VALUES,
               "the runtime logs values as the file has them");

struct error *capturer_init(struct capturer *capturer, struct rules *rules, bool is_automatic)
{
    *capturer = (struct capturer){.rules = rules, .is_automatic = is_automatic};
    struct parameter parameter;
    vector_each (trigger, &rules->triggers)
        vector_each (text, &trigger->values)
            TRY(parameter_parse(trigger->option, *text, &parameter));
    return NULL;
}

void capturer_fini(struct capturer *capturer)
{
    interner_fini(&capturer->details);
}

// What the options ask of one function.
struct wishes {
    struct signature given;
    bool wants_arguments, wants_result; // as its prototype has them
    uint64_t numbers;                   // a bit for each argument that a condition or a weight needs
};

static void gather_wishes(const struct capturer *capturer, function_id id, struct wishes *out)
{
    SCOPED(subject) struct subject subject = rules_subject(capturer->rules, id);
    vector_each (trigger, &capturer->rules->triggers) {
        if (!pattern_matches(&trigger->pattern, &subject))
            continue;
        out->numbers |= 1UL << trigger->condition.argument | 1UL << trigger->rule.weight_argument;
        out->wants_arguments |= (trigger->rule.actions & ACTION_ARGUMENTS) && !trigger->values.count;
        out->wants_result |= (trigger->rule.actions & ACTION_RESULT) && !trigger->values.count;
        vector_each (text, &trigger->values) {
            struct parameter parameter;
            error_destroy(parameter_parse(trigger->option, *text, &parameter));
            signature_add(&out->given, &parameter);
        }
    }
    out->numbers &= ~1UL;
}

static const struct parameter *numbered(const struct signature *signature, unsigned number)
{
    for (size_t i = 0; i < signature->argument_count; i++)
        if (signature->arguments[i].type.number == number)
            return &signature->arguments[i];
    return NULL;
}

// A condition needs the number itself, even where the argument is shown as a string.
static void add_hidden(struct signature *signature, const struct signature *prototype, unsigned number)
{
    const struct parameter *shown = numbered(signature, number);
    const struct parameter *known = shown ? shown : numbered(prototype, number);
    if ((shown && !value_is_string(&shown->type)) || signature->argument_count == ARGUMENT_LIMIT)
        return;
    struct parameter parameter;
    SCOPED(memory) char *text = memory_format("arg%u", number);
    error_destroy(parameter_parse("", text, &parameter));
    parameter = known ? *known : parameter;
    if (value_is_string(&parameter.type) || parameter.type.format == VALUE_POINTER)
        parameter.type.format = VALUE_HEXADECIMAL;
    parameter.type.is_hidden = true;
    memmove(signature->arguments + 1, signature->arguments, signature->argument_count++ * sizeof(parameter));
    signature->arguments[0] = parameter;
}

static bool find_prototype(struct capturer *capturer, function_id id, struct binary *binary, struct signature *out)
{
    const struct catalog *catalog = capturer->rules->catalog;
    const struct function *function = catalog_function(catalog, id);
    // A program's own function may have any name.
    bool may_be_libc = !binary || !catalog->modules.items[function->module].is_executable ||
                       strcmp(function->symbol, "calltrie_mark") == 0;
    if (may_be_libc && signature_from_table(function->symbol, out))
        return true;
    struct debug_info *info = binary ? binary_debug_info(binary) : NULL;
    return info && signature_from_dwarf(info, function->address, function->symbol, &capturer->details, out);
}

static enum capture_kind kind_of(const struct value_type *type)
{
    return type->format == VALUE_STRING       ? CAPTURE_STRING
           : type->format == VALUE_STD_STRING ? CAPTURE_STD_STRING
                                              : CAPTURE_BYTES;
}

static uint8_t result_parts_of(const struct value_type *type)
{
    static const uint8_t strings[] = {[CAPTURE_STRING] = RESULT_STRING, [CAPTURE_STD_STRING] = RESULT_STD_STRING};
    if (type->format == VALUE_FLOAT)
        return type->size == LONG_DOUBLE_SIZE ? RESULT_EXTENDED : RESULT_VECTOR;
    return RESULT_INTEGER | strings[kind_of(type)];
}

static void realise(const struct signature *signature, struct catalog *catalog, function_id id, struct captures *out)
{
    struct value_type types[ARGUMENT_LIMIT + 1];
    for (size_t i = 0; i < signature->argument_count; i++) {
        const struct value_type *type = memcpy(&types[i], &signature->arguments[i].type, sizeof(*type));
        if (type->size)
            out->list[out->count++] =
                (struct capture){signature->arguments[i].place, type->size, (uint8_t)kind_of(type)};
        out->has_pointers |= type->format == VALUE_POINTER;
    }
    types[signature->argument_count] = signature->result.type;
    if (signature->has_result) {
        const struct value_type *type = &signature->result.type;
        out->result_parts = result_parts_of(type);
        out->plain_result_size = out->result_parts > RESULT_VECTOR || type->format == VALUE_POINTER ? 0 : type->size;
    }
    catalog_set_types(catalog, id, types, signature->argument_count, signature->has_result);
    if (out->has_callsite)
        out->list[out->count++] = (struct capture){place_of_return_address(), sizeof(uint64_t), CAPTURE_BYTES};
}

bool capturer_is_needed(const struct capturer *capturer)
{
    return capturer->is_automatic || (capturer->rules->actions & (ACTION_ARGUMENTS | ACTION_RESULT));
}

void capturer_plan(struct capturer *capturer, function_id id, struct binary *binary, struct captures *out)
{
    const struct function_rule *known = rules_of_function(capturer->rules, id);
    out->count = out->result_parts = out->plain_result_size = 0;
    out->has_pointers = out->lacks_types = false;
    out->has_callsite = known->possible_actions & ACTION_CALLSITE;
    if (!capturer->is_automatic && !known->conditionals &&
        !(known->possible_actions & (ACTIONS_THAT_CAPTURE | ACTION_WEIGHT)))
        return;
    struct wishes wishes = {.wants_arguments = capturer->is_automatic, .wants_result = capturer->is_automatic};
    gather_wishes(capturer, id, &wishes);
    wishes.wants_arguments |= (known->rule.actions & ACTION_ARGUMENTS) && !wishes.given.argument_count;
    struct signature prototype = {0}, *signature = &wishes.given;
    bool wants_prototype = wishes.wants_arguments || wishes.wants_result;
    if (wants_prototype || wishes.numbers)
        out->lacks_types = !find_prototype(capturer, id, binary, &prototype) && wants_prototype;
    if (wishes.wants_arguments && !signature->argument_count)
        for (size_t i = 0; i < prototype.argument_count; i++)
            signature_add(signature, &prototype.arguments[i]);
    if (wishes.wants_result && !signature->has_result && prototype.has_result)
        signature_add(signature, &prototype.result);
    for (uint64_t numbers = wishes.numbers; numbers; numbers &= numbers - 1)
        add_hidden(signature, &prototype, (unsigned)__builtin_ctzl(numbers));
    realise(signature, capturer->rules->catalog, id, out);
}

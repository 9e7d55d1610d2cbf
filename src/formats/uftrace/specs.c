#include "formats/uftrace/specs.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

// ---- Enums ----

static char *enum_detail(const char *members)
{
    SCOPED(words) struct words list = words_split(members, ",");
    VECTOR(char) detail = {0};
    uint64_t value = 0;
    vector_each (member, &list.list) {
        const char *sign = strchr(*member, '=');
        value = sign ? strtoull(sign + 1, NULL, 0) : value;
        SCOPED(memory)
        char *text = memory_format("%s%.*s=%" PRId64, detail.count ? "," : "", (int)strcspn(*member, " ="), *member,
                                   (int64_t)value++);
        vector_append(&detail, text, strlen(text));
    }
    vector_push(&detail, '\0');
    return detail.items;
}

void uftrace_enums_add(struct uftrace_enums *enums, const char *text)
{
    for (const char *open, *close;
         (text = strstr(text, "enum ")) && (open = strchr(text, '{')) && (close = strchr(open, '}')); text = close) {
        text += strlen("enum ");
        SCOPED(memory) char *name = memory_format("%.*s", (int)strcspn(text, " {"), text);
        SCOPED(memory) char *members = memory_format("%.*s", (int)(close - open - 1), open + 1);
        if (interner_add(&enums->names, name) == enums->details.count)
            vector_push(&enums->details, string_pool_take(&enums->names.pool, enum_detail(members)));
    }
}

void uftrace_enums_fini(struct uftrace_enums *enums)
{
    interner_fini(&enums->names);
    vector_fini(&enums->details);
}

static const char *find_enum(const struct uftrace_enums *enums, const char *name)
{
    uint32_t id = 0;
    return interner_find(&enums->names, name, &id) ? enums->details.items[id] : NULL;
}

// ---- Rules ----

// uftrace matches simple names, and makes one of a mangled pattern too.
static char *simple_name(const char *text, size_t length)
{
    SCOPED(memory) char *symbol = memory_format("%.*s", (int)length, text);
    char *readable = demangle(symbol, DEMANGLE_SIMPLE);
    return readable ? readable : MOVE(symbol);
}

void uftrace_rules_add_given(struct uftrace_rules *rules, const char *list, enum pattern_syntax syntax)
{
    SCOPED(words) struct words entries = words_split(list, ";");
    vector_each (entry, &entries.list) {
        size_t length = strcspn(*entry, "@");
        SCOPED(memory) char *name = simple_name(*entry, length);
        struct uftrace_rule *rule = vector_reserve(&rules->given, 1);
        // A pattern that is malformed has matched nothing for uftrace either.
        SCOPED(error) struct error *error = pattern_init(&rule->pattern, "", name, NULL, syntax);
        if (!error) {
            rule->specs = memory_format("%s", *entry + length);
            rules->given.count++;
        }
    }
}

void uftrace_rules_add_known(struct uftrace_rules *rules, const char *list)
{
    SCOPED(words) struct words entries = words_split(list, ";");
    vector_each (entry, &entries.list) {
        size_t length = strcspn(*entry, "@");
        SCOPED(memory) char *name = simple_name(*entry, length);
        if (interner_add(&rules->known_names, name) == rules->known_specs.count)
            vector_push(&rules->known_specs, string_pool_add(&rules->known_names.pool, *entry + length));
    }
}

static void rules_fini(struct uftrace_rules *rules)
{
    vector_each (rule, &rules->given) {
        pattern_fini(&rule->pattern);
        free(rule->specs);
    }
    vector_fini(&rules->given);
    interner_fini(&rules->known_names);
    vector_fini(&rules->known_specs);
}

void uftrace_specs_fini(struct uftrace_specs *specs)
{
    rules_fini(&specs->arguments);
    rules_fini(&specs->results);
    uftrace_enums_fini(&specs->enums);
}

// ---- One function ----

struct chosen_value {
    const char *place; // two specs of the same place are one value: argN, fpargN, retval, or what follows the %
    size_t place_length;
    bool is_exact; // a plain name chose it, so a pattern does not change it
    struct uftrace_layout layout;
};

struct choice {
    const struct uftrace_specs *specs;
    const struct uftrace_subject *subject;
    struct string_pool *pool;
    bool of_result;
    VECTOR(struct chosen_value) values;
};

static bool is_argument(const char *spec)
{
    return (text_starts_with(spec, "arg") && isdigit((uint8_t)spec[3])) || text_starts_with(spec, "fparg");
}

// `format` is what follows the slash.
static void apply_format(const struct choice *choice, const char *format, struct uftrace_layout *layout)
{
    static const char letters[VALUE_FORMAT_COUNT + 1] = "diuxocfsSpet";
    const char *letter = *format ? strchr(letters, *format) : NULL;
    struct value_type *type = &layout->type;
    type->format = letter ? (uint8_t)(letter - letters) : type->format;
    char *end = NULL;
    uint32_t number = (uint16_t)strtoul(format + (letter != NULL), &end, 10);
    const char *name = *end == ':' ? string_pool_add_sized(choice->pool, end + 1, strcspn(end + 1, "%")) : "";
    if (type->format == VALUE_CHARACTER || type->format == VALUE_FLOAT)
        layout->stored_size = type->format == VALUE_FLOAT ? sizeof(double) : 1;
    if (type->format == VALUE_STRUCT || number)
        layout->stored_size = type->format == VALUE_STRUCT ? number : number / 8;
    type->size = type->format == VALUE_STRUCT ? 0 : (uint8_t)layout->stored_size;
    type->detail = name;
    if (type->format == VALUE_ENUM) {
        const char *own = find_enum(choice->subject->enums, name);
        type->detail = own ? own : find_enum(&choice->specs->enums, name);
        type->size = MIN(type->size, sizeof(int));
    }
    if (!value_type_is_valid(type))
        *type = (struct value_type){VALUE_STRUCT};
}

static void choose_value(struct choice *choice, const char *spec, bool is_exact)
{
    bool is_float = text_starts_with(spec, "fparg");
    uint8_t size = is_float ? sizeof(double) : choice->specs->word_size;
    const char *slash = strchr(spec, '/'), *percent = strchr(spec, '%');
    const char *place = string_pool_add(choice->pool, percent && !choice->of_result ? percent : spec);
    struct chosen_value value = {place, strcspn(place + 1, "/%") + 1, is_exact, {{VALUE_AUTOMATIC, size}, size}};
    if (is_float)
        value.layout.type.format = VALUE_FLOAT;
    else if (!choice->of_result)
        value.layout.type.number = (uint8_t)strtoul(spec + strlen("arg"), NULL, 10);
    if (slash)
        apply_format(choice, slash + 1, &value.layout);
    vector_each (earlier, &choice->values)
        if (earlier->place_length == value.place_length &&
            strncasecmp(earlier->place, place, value.place_length) == 0) {
            *earlier = is_exact || !earlier->is_exact ? value : *earlier;
            return;
        }
    if (choice->values.count < ARGUMENT_LIMIT)
        vector_push(&choice->values, value);
}

// Returns false, and chooses nothing, if `specs` leaves it to uftrace to find the values.
static bool choose_values(struct choice *choice, const char *specs, bool is_exact)
{
    SCOPED(words) struct words words = words_split(specs, "@,");
    bool has_specs = false;
    vector_each (word, &words.list) {
        bool is_spec = is_argument(*word) || text_starts_with(*word, "retval");
        bool is_of_module = strcasecmp(*word, "plt") == 0 ? choice->subject->is_library_call
                                                          : text_starts_with(choice->subject->module, *word);
        if (!is_spec && !is_of_module)
            return true;
        has_specs |= is_spec;
    }
    vector_each (word, &words.list)
        if (choice->of_result ? text_starts_with(*word, "retval") : is_argument(*word))
            choose_value(choice, *word, is_exact);
    return has_specs;
}

static void choose(struct choice choice, const struct uftrace_rules *rules, const char *found,
                   struct uftrace_layouts *out)
{
    SCOPED(memory) char *name = simple_name(choice.subject->symbol, strlen(choice.subject->symbol));
    uint32_t known = 0;
    if (!found)
        found = interner_find(&rules->known_names, name, &known) ? rules->known_specs.items[known] : "";
    vector_each (rule, &rules->given) {
        bool is_exact = rule->pattern.kind == PATTERN_PLAIN;
        if ((is_exact ? strcmp(rule->pattern.text, name) == 0 : pattern_matches_text(&rule->pattern, name)) &&
            !choose_values(&choice, rule->specs, is_exact))
            choose_values(&choice, found, is_exact);
    }
    if (!choice.values.count && choice.specs->is_automatic)
        choose_values(&choice, found, false);
    for (size_t i = 0; i < MIN(choice.values.count, choice.of_result ? 1 : ARGUMENT_LIMIT); i++)
        vector_push(&out->values, choice.values.items[i].layout);
    vector_fini(&choice.values);
}

void uftrace_specs_apply(const struct uftrace_specs *specs, const struct uftrace_subject *subject,
                         struct string_pool *pool, struct uftrace_layouts *out)
{
    if (!specs->is_automatic && !specs->arguments.given.count && !specs->results.given.count)
        return;
    choose((struct choice){specs, subject, pool, false}, &specs->arguments, subject->arguments, out);
    out->argument_count = out->values.count;
    choose((struct choice){specs, subject, pool, true}, &specs->results, subject->result, out);
}

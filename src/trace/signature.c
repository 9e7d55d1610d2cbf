#include "trace/signature.h"

#include "arch/places.h"
#include "trace/libc_types.h"

#include <ctype.h>

// Returns whether there was one.
static bool take_number(const char **text, unsigned long *out)
{
    char *end = NULL;
    if (!isdigit((unsigned char)**text))
        return false;
    *out = strtoul(*text, &end, 10);
    *text = end;
    return true;
}

static bool take_word(const char **text, const char *word)
{
    bool is_there = strncasecmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

// These return what is wrong, or NULL.
static const char *read_format(const char **text, struct value_type *type)
{
    static const char letters[] = {
        [VALUE_AUTOMATIC] = 'd',  [VALUE_SIGNED] = 'i',    [VALUE_UNSIGNED] = 'u', [VALUE_HEXADECIMAL] = 'x',
        [VALUE_OCTAL] = 'o',      [VALUE_CHARACTER] = 'c', [VALUE_FLOAT] = 'f',    [VALUE_STRING] = 's',
        [VALUE_STD_STRING] = 'S', [VALUE_POINTER] = 'p',   [VALUE_ENUM] = 'e',     [VALUE_STRUCT] = 't'};
    const char *letter = memchr(letters, **text, sizeof(letters));
    if (!letter && !isdigit((unsigned char)**text))
        return "the formats are d, i, u, x, o, c, f, s, S, p, e:NAME and t:NAME";
    type->format = letter ? (uint8_t)(letter - letters) : type->format;
    *text += letter != NULL;
    unsigned long bits = type->format == VALUE_CHARACTER ? 8 : type->format == VALUE_ENUM ? 32 : 64;
    take_number(text, &bits);
    type->size = type->format == VALUE_STRUCT ? 0 : (uint8_t)(bits / 8);
    if ((type->format == VALUE_ENUM || type->format == VALUE_STRUCT) && take_word(text, ":")) {
        size_t length = strcspn(*text, "%");
        type->detail = type->format == VALUE_ENUM ? libc_enum(*text, length) : (*text)[length] ? "" : *text;
        *text += length;
        if (!type->detail)
            return "no such enum is known; -a takes a program's own from its DWARF";
    }
    bool is_whole = type->format == VALUE_STRUCT || (bits <= 80 && bits % 8 == 0);
    return is_whole && value_type_is_valid(type) ? NULL : "a size is 8, 16, 32 or 64 bits, or for a float 32, 64 or 80";
}

static const char *read_place(const char *text, uint16_t *out)
{
    unsigned long slot = 0;
    if (!take_word(&text, "stack"))
        return place_of_register(text, out) ? NULL : "the registers are rdi, rsi, rdx, rcx, r8, r9 and xmm0 to xmm7";
    take_word(&text, "+");
    if (!take_number(&text, &slot) || *text || slot < 1 || slot > STACK_SLOT_LIMIT)
        return "a stack slot is stack+N, where N is 1 to 4096";
    *out = place_of_stack_slot(slot - 1);
    return NULL;
}

static uint16_t usual_place(const struct value_type *type, size_t index)
{
    if (type->format != VALUE_FLOAT)
        return index < INTEGER_REGISTERS ? place_of_integer(index) : place_of_stack_slot(index - INTEGER_REGISTERS);
    if (type->size == LONG_DOUBLE_SIZE)
        return place_of_stack_slot(2 * index);
    return index < VECTOR_REGISTERS ? place_of_vector(index) : place_of_stack_slot(index - VECTOR_REGISTERS);
}

static const char *read_parameter(const char *text, struct parameter *out)
{
    *out = (struct parameter){.type.size = sizeof(uint64_t), .is_result = take_word(&text, "retval")};
    unsigned long number = 0;
    if (take_word(&text, "fp"))
        out->type.format = VALUE_FLOAT;
    if (take_word(&text, "arg") && take_number(&text, &number) && (number < 1 || number > ARGUMENT_LIMIT))
        return "arguments are numbered from 1 to 32";
    const char *fault = take_word(&text, "/") ? read_format(&text, &out->type) : NULL;
    if (fault)
        return fault;
    out->type.number = out->type.format == VALUE_FLOAT ? 0 : (uint8_t)number;
    if (take_word(&text, "%"))
        return read_place(text, &out->place);
    out->place = number ? usual_place(&out->type, number - 1) : 0;
    return *text || (!number && !out->is_result) ? "write argN, fpargN or retval, then /FORMAT and %PLACE if need be"
                                                 : NULL;
}

struct error *parameter_parse(const char *option, const char *text, struct parameter *out)
{
    const char *fault = read_parameter(text, out);
    return fault ? error_new("%s: '%s': %s", option, text, fault) : NULL;
}

void signature_add(struct signature *signature, const struct parameter *parameter)
{
    if (parameter->is_result) {
        signature->result = *parameter;
        signature->has_result = true;
        return;
    }
    size_t index = 0;
    while (index < signature->argument_count && !(parameter->type.size && signature->arguments[index].type.size &&
                                                  signature->arguments[index].place == parameter->place))
        index++;
    if (index == ARGUMENT_LIMIT)
        return;
    signature->arguments[index] = *parameter;
    signature->argument_count = MAX(signature->argument_count, index + 1);
}

static struct value_type type_of_letter(char letter)
{
    static const struct value_type types[] = {
        ['i'] = {VALUE_SIGNED, 4},    ['l'] = {VALUE_SIGNED, 8},      ['u'] = {VALUE_UNSIGNED, 4},
        ['z'] = {VALUE_UNSIGNED, 8},  ['x'] = {VALUE_HEXADECIMAL, 8}, ['o'] = {VALUE_OCTAL, 4},
        ['c'] = {VALUE_CHARACTER, 1}, ['s'] = {VALUE_STRING, 8},      ['p'] = {VALUE_POINTER, 8},
        ['f'] = {VALUE_FLOAT, 4},     ['d'] = {VALUE_FLOAT, 8}};
    return isupper((unsigned char)letter) ? (struct value_type){VALUE_ENUM, 4, .detail = libc_enum_of_letter(letter)}
                                          : types[(size_t)letter];
}

bool signature_from_table(const char *symbol, struct signature *out)
{
    const char *letters = libc_prototype(symbol);
    if (!letters)
        return false;
    if (*letters != 'v')
        signature_add(out, &(struct parameter){.type = type_of_letter(*letters), .is_result = true});
    size_t integers = 0, floats = 0;
    for (const char *letter = letters + 2; *letter != ')'; letter++) {
        struct parameter parameter = {.type = type_of_letter(*letter)};
        bool is_float = parameter.type.format == VALUE_FLOAT;
        parameter.place = usual_place(&parameter.type, is_float ? floats++ : integers++);
        parameter.type.number = is_float ? 0 : (uint8_t)integers;
        signature_add(out, &parameter);
    }
    return true;
}

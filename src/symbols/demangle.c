#include "symbols/demangle.h"

#include "base/text.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>

typedef VECTOR(char) char_vector;

static void put_text(char_vector *out, const char *text)
{
    vector_append(out, text, strlen(text));
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

static bool starts_operator(const char *name, const char *at)
{
    return text_starts_with(at, "operator") && !is_word_character(at[strlen("operator")]) &&
           (at == name || !is_word_character(at[-1]));
}

// The length of an operator's own spelling after the keyword; zero for a conversion.
static size_t operator_length(const char *at)
{
    static const char *const spellings[] = {"()", "[]", " new[]", " delete[]", " new", " delete", " co_await", "\"\" "};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (text_starts_with(at, spellings[i]) &&
            (spellings[i][0] != ' ' || !is_word_character(at[strlen(spellings[i])])))
            return strlen(spellings[i]);
    // The demangler parts `operator<` from its template arguments by a blank, but no other operator.
    return *at == '<' ? strspn(at, "<=>") : strspn(at, "+-*/%^&|~!=>,");
}

// Past the bracket that closes the one at `at`. Inside parentheses, angle brackets may be comparisons.
static const char *skip_brackets(const char *name, const char *at)
{
    int round = 0, angle = 0;
    do {
        if (starts_operator(name, at)) {
            at += strlen("operator");
            at += operator_length(at);
            continue;
        }
        round += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
        if (!round)
            angle += (*at == '<') - (*at == '>');
        at++;
    } while (*at && (round > 0 || angle > 0));
    return at;
}

static const char *put_operator(char_vector *out, const char *at)
{
    size_t length = operator_length(at + strlen("operator"));
    if (!length) {
        put_text(out, "operator(cast)");
        return at + strlen(at);
    }
    length += strlen("operator");
    vector_append(out, at, length);
    return at + length + text_starts_with(at + length, " <");
}

static const char *put_lambda(char_vector *out, const char *name, const char *at)
{
    const char *end = skip_brackets(name, at);
    const char *number = memrchr(at, '#', (size_t)(end - at));
    SCOPED(memory) char *text = memory_format("$_%ld", number ? strtol(number + 1, NULL, 10) - 1 : 0);
    put_text(out, text);
    return end;
}

static const char *skip_qualifiers(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        at += text_starts_with(at, qualifiers[i]) ? strlen(qualifiers[i]) : 0;
    return at;
}

static char *simplify(const char *name, const char *suffix)
{
    static const char anonymous[] = "(anonymous namespace)";
    char_vector out = {0};
    for (const char *at = name; *at;) {
        if (*at == 'o' && starts_operator(name, at)) {
            at = put_operator(&out, at);
        } else if (*at == '(' && text_starts_with(at, anonymous)) {
            put_text(&out, "_GLOBAL__N_1");
            at += strlen(anonymous);
        } else if (*at == '{' && text_starts_with(at, "{lambda")) {
            at = put_lambda(&out, name, at);
        } else if (*at == '<' || *at == '(' || *at == '[') {
            at = skip_qualifiers(skip_brackets(name, at));
        } else {
            vector_push(&out, *at++);
        }
    }
    put_text(&out, suffix);
    vector_push(&out, '\0');
    return out.items;
}

enum {
    NAME_LIMIT = 1 << 20,    // a symbol refers back to its own parts, so a short one can stand for gigabytes
    SHORT_SYMBOL = 1 << 10,  // libiberty refuses a longer C++ symbol, for fear of the stack
    SYMBOL_LIMIT = 16 << 10, // with a stack made to measure
};

struct expansion {
    int (*demangler)(const char *, int, demangle_callbackref, void *);
    const char *symbol;
    int flags;
    char_vector text;
    jmp_buf too_long;
};

static void add_piece(const char *piece, size_t length, void *context)
{
    struct expansion *expansion = context;
    if (expansion->text.count + length > NAME_LIMIT)
        longjmp(expansion->too_long, 1);
    vector_append(&expansion->text, piece, length);
}

// In this form the demanglers keep their state on the stack, so they may be left at any point.
static void *expand(void *context)
{
    struct expansion *self = context;
    if (setjmp(self->too_long) == 0 && self->demangler(self->symbol, self->flags, add_piece, self))
        vector_push(&self->text, '\0');
    else
        vector_fini(&self->text);
    return self->text.items;
}

// The demangler's arrays on the stack grow with the square of the length, though little of them is ever touched.
static char *expand_cpp(const char *symbol, int flags)
{
    size_t length = strlen(symbol);
    struct expansion expansion = {cplus_demangle_v3_callback, symbol, flags};
    if (length <= SHORT_SYMBOL || length > SYMBOL_LIMIT)
        return expand(&expansion);
    pthread_t thread;
    pthread_attr_t attributes;
    expansion.flags |= DMGL_NO_RECURSE_LIMIT;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (8 << 20) + 4 * length * length);
    if (pthread_create(&thread, &attributes, expand, &expansion) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    return expansion.text.items;
}

char *demangle(const char *symbol, enum demangling style)
{
    static const char initialiser[] = "_GLOBAL__sub_I_";
    if (style == DEMANGLE_NONE || symbol[0] != '_')
        return NULL;
    if (text_starts_with(symbol, initialiser) && !text_starts_with(symbol + strlen(initialiser), "_G")) {
        SCOPED(memory) char *first = demangle(symbol + strlen(initialiser), style);
        return first ? memory_format("%s%s", initialiser, first) : NULL;
    }
    // Android's loader has a copy of its libraries, with a prefix on each symbol.
    if (text_starts_with(symbol, "__dl_") && style == DEMANGLE_FULL && !text_starts_with(symbol + 5, "__dl_")) {
        SCOPED(memory) char *rest = demangle(symbol + 5, style);
        return memory_format("[linker]%s", rest ? rest : symbol + 5);
    }
    const char *suffix = strchr(symbol, '@');
    if (suffix) {
        SCOPED(memory) char *bare = memory_require(strndup(symbol, (size_t)(suffix - symbol)));
        SCOPED(memory) char *readable = demangle(bare, style);
        return readable ? memory_format("%s%s", readable, suffix) : NULL;
    }
    // Rust's older symbols are also valid C++ ones, but only its own demangler undoes their escapes.
    char *name = expand(&(struct expansion){rust_demangle_callback, symbol, style == DEMANGLE_FULL ? DMGL_VERBOSE : 0});
    if (name || symbol[1] != 'Z')
        return name;
    if (style == DEMANGLE_FULL)
        return expand_cpp(symbol, DMGL_PARAMS | DMGL_ANSI);
    SCOPED(memory) char *long_name = expand_cpp(symbol, DMGL_RET_DROP);
    return long_name ? simplify(long_name, strchrnul(symbol, '.')) : NULL;
}

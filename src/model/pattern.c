#include "model/pattern.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>

enum { REGEX_SIZE_LIMIT = 10000 };

void subject_fini(struct subject *subject)
{
    free(subject->simple_name);
}

struct error *pattern_syntax_parse(const char *what, const char *text, enum pattern_syntax *out)
{
    static const char *const names[] = {[SYNTAX_REGEX] = "regex", [SYNTAX_GLOB] = "glob"};
    size_t row = SYNTAX_REGEX;
    if (text)
        TRY(text_choose(what, text, names, &row));
    *out = (enum pattern_syntax)row;
    return NULL;
}

// Names such as operator+ and main::$_0::operator() look like expressions and are not meant as such.
static bool is_plain(const char *text, const char *special)
{
    const char *keyword = strstr(text, "operator");
    const char *sign = keyword ? keyword + strlen("operator") : NULL;
    static const char *const words[] = {"()", "[]", "(cast)", " new[]", " delete[]"};
    bool ends_in_operator = sign && (text_in(sign, words, COUNT_OF(words)) || !sign[strspn(sign, "+-*/%^&|~!=<>,")]);
    for (const char *at = text; *at && !(ends_in_operator && at == sign); at++)
        if (strchr(special, *at) && !(at[0] == '$' && at[1] == '_'))
            return false;
    return true;
}

// regcomp() writes out each repeat, and calls itself for each group. This is an upper bound of what that comes to.
static uint64_t expanded_size(const char *text)
{
    enum { GROUP_SIZE = 8 };
    uint64_t size = 0;
    for (const char *at = text; *at && size <= REGEX_SIZE_LIMIT; at++) {
        uint64_t copies = *at == '+';
        if (*at == '{') {
            char *comma = NULL;
            copies = strtoull(at + 1, &comma, 10);
            copies = MIN(*comma == ',' ? MAX(copies, strtoull(comma + 1, NULL, 10)) : copies, REGEX_SIZE_LIMIT);
        }
        bool follows_more_than_a_letter = at > text && strchr(")}+*?", at[-1]);
        size += (*at == '(' ? GROUP_SIZE : 1) + copies * (follows_more_than_a_letter ? size : 1);
    }
    return size;
}

struct error *pattern_init(struct pattern *pattern, const char *what, const char *text, const char *module,
                           enum pattern_syntax syntax)
{
    *pattern = (struct pattern){0};
    if (!*text)
        return error_new("%s: the function's name is missing", what);
    if (strcmp(text, ".") == 0 || strcmp(text, syntax == SYNTAX_GLOB ? "*" : ".*") == 0)
        pattern->kind = PATTERN_ALL;
    else if (!is_plain(text, syntax == SYNTAX_GLOB ? "*?[" : ".?*+^$|()[]{}\\"))
        pattern->kind = syntax == SYNTAX_GLOB ? PATTERN_GLOB : PATTERN_REGEX;
    if (pattern->kind == PATTERN_REGEX && expanded_size(text) > REGEX_SIZE_LIMIT) {
        pattern->kind = PATTERN_PLAIN; // so that there is nothing to release
        return error_new("%s: '%.60s' is too large a regular expression; give its parts one by one", what, text);
    }
    int failure = pattern->kind == PATTERN_REGEX ? regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) : 0;
    if (failure) {
        char reason[128];
        regerror(failure, &pattern->regex, reason, sizeof(reason));
        return error_new("%s: '%s' is not a regular expression: %s%s", what, text, reason,
                         *text == '*' ? " (for a glob, add --match=glob)" : "");
    }
    pattern->text = memory_require(strdup(text));
    pattern->module = module ? memory_require(strdup(basename(module))) : NULL;
    return NULL;
}

void pattern_fini(struct pattern *pattern)
{
    if (pattern->kind == PATTERN_REGEX)
        regfree(&pattern->regex);
    free(pattern->text);
    free(pattern->module);
}

bool pattern_matches_module(const struct pattern *pattern, const char *file_name)
{
    if (!pattern->module || fnmatch(pattern->module, file_name, 0) == 0)
        return true;
    if (!text_starts_with(file_name, pattern->module))
        return false;
    char next = file_name[strlen(pattern->module)];
    return !isalpha((unsigned char)next) && next != '+' && next != '_';
}

bool pattern_matches_text(const struct pattern *pattern, const char *text)
{
    size_t length = strlen(pattern->text);
    if (pattern->kind == PATTERN_ALL ||
        (strncmp(text, pattern->text, length) == 0 && (!text[length] || text[length] == '.')))
        return true;
    if (pattern->kind == PATTERN_GLOB)
        return fnmatch(pattern->text, text, 0) == 0;
    return pattern->kind == PATTERN_REGEX && regexec(&pattern->regex, text, 0, NULL, 0) == 0;
}

// Demangling is slow, and a mangled symbol spells out the last word of its name, with a few exceptions.
static bool may_be_mangled_as(const char *name, const char *symbol)
{
    const char *word = name + strlen(name);
    while (word > name && (isalnum((unsigned char)word[-1]) || word[-1] == '_'))
        word--;
    return strstr(symbol, word) || strstr(name, "operator") || text_starts_with(name, "std::");
}

bool pattern_matches(const struct pattern *pattern, struct subject *subject)
{
    const char *symbol = subject->symbol;
    if (!pattern_matches_module(pattern, subject->module))
        return false;
    if (pattern->kind == PATTERN_ALL || symbol[0] != '_' || text_starts_with(pattern->text, "_Z") ||
        text_starts_with(pattern->text, "^_Z"))
        return pattern_matches_text(pattern, symbol);
    if (strcmp(pattern->text, symbol) == 0)
        return true;
    if (pattern->kind == PATTERN_PLAIN && !strchr(pattern->text, '<') && !may_be_mangled_as(pattern->text, symbol))
        return false;
    if (!subject->is_demangled)
        subject->simple_name = demangle(symbol, DEMANGLE_SIMPLE);
    subject->is_demangled = true;
    if (pattern_matches_text(pattern, subject->simple_name ? subject->simple_name : symbol))
        return true;
    SCOPED(memory) char *full = strpbrk(pattern->text, "(<") ? demangle(symbol, DEMANGLE_FULL) : NULL;
    return full && strcmp(full, pattern->text) == 0;
}

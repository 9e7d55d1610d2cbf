#include "views/xray_text.h"

#include "base/text.h"
#include "views/style.h"

#include <ctype.h>
#include <inttypes.h>

// Whether a parser would take the bare text for something other than a string, or trim it.
static bool is_ambiguous(const char *text)
{
    static const char *const words[] = {"null",  "Null", "NULL", "true", "True", "TRUE", "false", "False",
                                        "FALSE", ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF"};
    char *end = NULL;
    (void)strtod(text, &end);
    bool is_number = !*end && (isdigit((uint8_t)*text) || *text == '.');
    return !*text || is_number || text_starts_with(text, "0o") || text_in(text, words, COUNT_OF(words)) ||
           strchr("- \t", *text) || isblank((uint8_t)text[strlen(text) - 1]);
}

// Whether the bytes that are not ASCII make printable UTF-8.
static bool is_text(const char *bytes, size_t size)
{
    SCOPED(memory) char *copy = NEW_ARRAY(char, size + 1);
    for (size_t i = 0; i < size; i++)
        copy[i] = (char)(isascii(bytes[i]) ? ' ' : bytes[i]);
    SCOPED(memory) char *printable = text_printable(copy);
    return strlen(printable) == size && !strstr(copy, "\u2028") && !strstr(copy, "\u2029") && !strstr(copy, "\ufeff") &&
           !strstr(copy, "\xef\xbf\xbe") && !strstr(copy, "\xef\xbf\xbf");
}

// YAML has no escape for a byte, only for a character. The tag says that each character stands for a byte.
static char *double_quoted(const char *bytes, size_t size)
{
    static const char plain[] = "\0\a\b\t\n\v\f\r\033\"\\", letters[] = "0abtnvfre\"\\";
    bool keeps_high_bytes = is_text(bytes, size);
    char *text = NEW_ARRAY(char, 4 * size + sizeof("!bytes \"\""));
    char *at = stpcpy(text, keeps_high_bytes ? "\"" : "!bytes \"");
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)bytes[i];
        const char *special = memchr(plain, byte, sizeof(plain) - 1);
        if (special)
            at = mempcpy(at, (char[]){'\\', letters[special - plain]}, 2);
        else if (isascii(byte) ? isprint(byte) : keeps_high_bytes)
            *at++ = (char)byte;
        else
            at = mempcpy(at, (char[]){'\\', 'x', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]}, 4);
    }
    *at = '"';
    return text;
}

char *yaml_scalar(const char *bytes, size_t size)
{
    bool has_punctuation = false;
    for (size_t i = 0; i < size; i++) {
        if (!isascii(bytes[i]) || (!isprint(bytes[i]) && bytes[i] != '\t'))
            return double_quoted(bytes, size);
        // llvm-xray leaves a comma bare, which ends the value.
        has_punctuation |= !isalnum(bytes[i]) && !strchr("_-^. \t", bytes[i]);
    }
    char *text = NEW_ARRAY(char, 2 * size + sizeof("''")), *at = text;
    memcpy(text, bytes, size);
    if (!has_punctuation && !is_ambiguous(text))
        return text;
    *at++ = '\'';
    for (size_t i = 0; i < size; i++)
        at = mempcpy(at, (char[]){bytes[i], bytes[i]}, bytes[i] == '\'' ? 2 : 1);
    *at = '\'';
    return text;
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

void xray_text_header(const struct xray_header *header, bool has_records, struct output *out)
{
    output_format(out,
                  "---\nheader:\n  version:         %u\n  type:            %u\n  constant-tsc:    %s\n"
                  "  nonstop-tsc:     %s\n  cycle-frequency: %" PRIu64 "\nrecords:%s\n",
                  header->version, header->type, truth(header->has_constant_tsc), truth(header->has_nonstop_tsc),
                  header->frequency, has_records ? "" : "         []");
}

static void print_arguments(struct cursor values, struct output *out)
{
    for (const char *before = ", args: [ "; cursor_left(&values) >= sizeof(uint64_t); before = ", ") {
        char *at = put_number(stpcpy(output_reserve(out, 2UL * AMOUNT_ROOM), before), cursor_u64(&values), 0);
        output_commit(out, stpcpy(at, cursor_left(&values) ? "" : " ]"));
    }
}

void xray_text_record(const struct xray_record *record, const char *name, const uint8_t *notes, struct output *out)
{
    enum { ROOM = 256 };
    struct cursor own = notes_of(notes, record->note);
    char *at = put_number(stpcpy(output_reserve(out, ROOM), "  - { type: "), record->type, 0);
    at = stpcpy(at, record->function < 0 ? ", func-id: -" : ", func-id: ");
    output_commit(out, stpcpy(put_number(at, (uint64_t)labs(record->function), 0), ", function: "));
    output_text(out, name);
    if (record->note)
        print_arguments(notes_find(own, NOTE_VALUES), out);
    at = put_number(stpcpy(output_reserve(out, ROOM), ", cpu: "), record->cpu, 0);
    if (record->tid)
        at = put_number(stpcpy(at, ", thread: "), record->tid, 0);
    if (record->pid)
        at = put_number(stpcpy(at, ", process: "), record->pid, 0);
    at = stpcpy(stpcpy(at, ", kind: "), xray_kind_names[record->kind]);
    at = stpcpy(put_number(stpcpy(at, ", tsc: "), record->time, 0), ", data: ");
    if (!record->note) {
        output_commit(out, stpcpy(at, "'' }\n"));
        return;
    }
    output_commit(out, at);
    struct cursor payload = notes_find(own, NOTE_PAYLOAD);
    SCOPED(memory) char *data = yaml_scalar((const char *)payload.at, cursor_left(&payload));
    output_text(out, data);
    output_text(out, " }\n");
}

void xray_text_end(struct output *out)
{
    output_text(out, "...\n");
}

static char *name_of(const struct xray_sled *sled, enum demangling demangling)
{
    SCOPED(memory)
    char *readable =
        *sled->symbol ? demangle(sled->symbol, demangling) : memory_format("@(%" PRIx64 ")", sled->function);
    const char *name = readable ? readable : sled->symbol;
    return yaml_scalar(name, strlen(name));
}

void xray_text_map(const struct xray_map *map, bool has_names, enum demangling demangling, struct output *out)
{
    output_text(out, map->sleds.count ? "---\n" : "---\n[]\n");
    SCOPED(memory) char *name = NULL;
    vector_each (sled, &map->sleds) {
        if (has_names && (!name || sled->id != sled[-1].id)) {
            free(name);
            name = name_of(sled, demangling);
        }
        output_format(out,
                      "- { id: %d, address: 0x%" PRIX64 ", function: 0x%" PRIX64
                      ", kind: %s, always-instrument: %s, function-name: %s",
                      sled->id, sled->address, sled->function, xray_sled_kind_names[sled->kind],
                      truth(sled->is_always_instrumented), name ? name : "''");
        if (sled->version)
            output_format(out, ", version: %u", sled->version);
        output_text(out, " }\n");
    }
    xray_text_end(out);
}

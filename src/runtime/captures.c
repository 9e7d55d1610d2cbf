// Logs arguments and return values. A pointer is followed only where it can be read.
#include "runtime/runtime.h"

enum { LONGEST_VALUE = 1 + CAPTURED_STRING_LIMIT, OVERSHOOT = 3 * sizeof(uint64_t) };

typedef uint64_t any_word __attribute__((aligned(1), may_alias));

_Static_assert(CAPTURE_LIMIT *LONGEST_VALUE + OVERSHOOT <= DATA_LIMIT, "an entry's values fit any block");

static uint8_t *put_address(uint8_t *out, uint64_t address)
{
    *out = CAPTURED_UNREADABLE;
    return copy_bytes(out + 1, &address, sizeof(address));
}

static uint8_t *put_string(uint8_t *out, uint64_t address, size_t limit, bool ends_at_zero)
{
    limit = limit < CAPTURED_STRING_LIMIT ? limit : CAPTURED_STRING_LIMIT;
    size_t length = 0;
    // A word at a time. None that is aligned lies on two pages.
    while (length < limit) {
        uint64_t at = address + length, skipped = at % sizeof(uint64_t);
        if ((!length || at % MACHINE_PAGE_SIZE == 0) && !readable_size(at, 1))
            return put_address(out, address);
        uint64_t word = *(const any_word *)(at - skipped) >> skipped * 8;
        __builtin_memcpy(out + 1 + length, &word, sizeof(word));
        uint64_t zeros = (word - 0x0101010101010101) & ~word & 0x8080808080808080 >> skipped * 8;
        if (ends_at_zero && zeros) {
            length += (size_t)__builtin_ctzl(zeros) / 8;
            break;
        }
        length += sizeof(word) - skipped;
    }
    *out = (uint8_t)(length < limit ? length : limit);
    return out + 1 + *out;
}

// libstdc++'s layout: the characters' address, and then their count.
static uint8_t *put_std_string(uint8_t *out, uint64_t address)
{
    const any_word *fields = (const any_word *)address;
    if (readable_size(address, 2 * sizeof(*fields)) < 2 * sizeof(*fields))
        return put_address(out, address);
    return put_string(out, fields[0], fields[1], false);
}

static uint8_t *put_value(uint8_t *out, const struct capture *capture, const struct registers *registers)
{
    uint64_t value[2] = {0}, from = (uint64_t)registers + capture->place;
    // A stack slot that the caller never filled may lie past the end of its stack.
    if ((from + sizeof(uint64_t) - 1) / MACHINE_PAGE_SIZE <= stack_of(registers) / MACHINE_PAGE_SIZE &&
        capture->size <= sizeof(uint64_t))
        value[0] = *(const any_word *)from & UINT64_MAX >> (64 - 8 * capture->size);
    else
        copy_bytes(value, (const void *)from, readable_size(from, capture->size));
    if (capture->kind == CAPTURE_STRING)
        return put_string(out, value[0], SIZE_MAX, true);
    if (capture->kind == CAPTURE_STD_STRING)
        return put_std_string(out, value[0]);
    __builtin_memcpy(out, &value[0], sizeof(uint64_t));
    __builtin_memcpy(out + sizeof(uint64_t), &value[1], sizeof(uint64_t));
    return out + capture->size;
}

static const struct packing *packing_of(const struct site *site)
{
    return (const struct packing *)site - 1;
}

static void log_values(struct record *records, const uint8_t *end, uint32_t code, const struct registers *registers)
{
    size_t size = (size_t)(end - (uint8_t *)records) - RECORD_VALUES_OFFSET;
    struct values_head head = *(struct values_head *)(records + 1) = values_head(size);
    log_with_data(records, head.data_size, size > READY_VALUES_LIMIT ? code | RECORD_NEEDS_WORK : code,
                  stack_of(registers));
}

void captures_log_entry(const struct site *site, const struct registers *registers, uint32_t code)
{
    struct record records[records_for((size_t)site->capture_count * LONGEST_VALUE + OVERSHOOT)];
    uint8_t *end = (uint8_t *)records + RECORD_VALUES_OFFSET;
    const struct capture *last = (const struct capture *)packing_of(site);
    for (const struct capture *capture = last - site->capture_count; capture < last; capture++)
        end = put_value(end, capture, registers);
    log_values(records, end, code, registers);
}

void captures_log_exit(const struct site *site, const struct registers *registers)
{
    struct record records[(RECORD_VALUES_OFFSET + RESULT_SIZE + LONGEST_VALUE + OVERSHOOT) / RECORD_SIZE + 1];
    uint8_t *start = (uint8_t *)records + RECORD_VALUES_OFFSET, *end = start + RESULT_SIZE;
    *(any_word *)start = site->result_parts & RESULT_VECTOR ? registers->vectors[0][0] : registers->result;
    end[-1] = site->result_parts;
    if (site->result_parts & RESULT_STRING) {
        end = put_string(end, registers->result, SIZE_MAX, true);
    } else if (site->result_parts & RESULT_STD_STRING) {
        end = put_std_string(end, registers->result);
    } else if (site->result_parts & RESULT_EXTENDED) {
        uint8_t extended[10] = {0};
        machine_extended_result(&extended);
        end = copy_bytes(end, extended, sizeof(extended));
    }
    log_values(records, end, RECORD_EXIT | RECORD_NEEDS_WORK, registers);
}

// Logs arguments and return values. A pointer is followed only where the kernel says that it can be read.
#include "runtime/runtime.h"

enum { LONGEST_VALUE = 1 + CAPTURED_STRING_LIMIT };

_Static_assert(CAPTURE_LIMIT *LONGEST_VALUE <= DATA_LIMIT, "an entry's values fit any block");

static uint8_t *put_address(uint8_t *out, uint64_t address)
{
    *out = CAPTURED_UNREADABLE;
    return copy_bytes(out + 1, &address, sizeof(address));
}

static uint8_t *put_string(uint8_t *out, uint64_t address, size_t limit, bool ends_at_zero)
{
    const uint8_t *text = (const uint8_t *)address;
    size_t length = 0;
    for (; length < limit && length < CAPTURED_STRING_LIMIT; length++) {
        if ((!length || (address + length) % MACHINE_PAGE_SIZE == 0) && !readable_size(address + length, 1))
            return put_address(out, address);
        if (ends_at_zero && !text[length])
            break;
        out[1 + length] = text[length];
    }
    *out = (uint8_t)length;
    return out + 1 + length;
}

// libstdc++'s layout: the characters' address, and then their count.
static uint8_t *put_std_string(uint8_t *out, uint64_t address)
{
    uint64_t fields[2];
    if (readable_size(address, sizeof(fields)) < sizeof(fields))
        return put_address(out, address);
    copy_bytes(fields, (const void *)address, sizeof(fields));
    return put_string(out, fields[0], fields[1], false);
}

static uint8_t *put_value(uint8_t *out, const struct capture *capture, const struct registers *registers)
{
    uint64_t value[2] = {0}, from = (uint64_t)registers + capture->place;
    if (capture->kind == CAPTURE_BYTES && capture->place < sizeof(*registers) && capture->size <= sizeof(uint64_t)) {
        __builtin_memcpy(out, (const void *)from, sizeof(uint64_t));
        return out + capture->size;
    }
    // A stack slot that the caller never filled may lie past the end of its stack.
    bool is_near = (from + capture->size - 1) / MACHINE_PAGE_SIZE <= stack_of(registers) / MACHINE_PAGE_SIZE;
    copy_bytes(value, (const void *)from, is_near ? capture->size : readable_size(from, capture->size));
    if (capture->kind == CAPTURE_STRING)
        return put_string(out, value[0], SIZE_MAX, true);
    if (capture->kind == CAPTURE_STD_STRING)
        return put_std_string(out, value[0]);
    __builtin_memcpy(out, &value[0], sizeof(uint64_t));
    __builtin_memcpy(out + sizeof(uint64_t), &value[1], sizeof(uint64_t));
    return out + capture->size;
}

void captures_log_entry(const struct site *site, const struct registers *registers, uint32_t code)
{
    struct record records[records_for((size_t)site->capture_count * LONGEST_VALUE) + 2];
    uint8_t *start = (uint8_t *)(records + 1), *end = start;
    for (const struct capture *capture = (const struct capture *)site - site->capture_count;
         capture < (const struct capture *)site; capture++)
        end = put_value(end, capture, registers);
    log_with_data(records, (size_t)(end - start), code, stack_of(registers));
}

void captures_log_exit(const struct site *site, const struct registers *registers)
{
    struct record records[(sizeof(struct result) + 1 + LONGEST_VALUE) / RECORD_SIZE + 3];
    uint8_t *start = (uint8_t *)(records + 1), *end = start + sizeof(struct result);
    __builtin_memcpy(start, &(struct result){registers->result, registers->vectors[0][0]}, sizeof(struct result));
    if (site->result_parts != RESULT_REGISTERS)
        *end++ = (uint8_t)site->result_parts;
    if (site->result_parts & RESULT_STRING) {
        end = put_string(end, registers->result, SIZE_MAX, true);
    } else if (site->result_parts & RESULT_STD_STRING) {
        end = put_std_string(end, registers->result);
    } else if (site->result_parts & RESULT_EXTENDED) {
        uint8_t extended[10] = {0};
        machine_extended_result(&extended);
        end = copy_bytes(end, extended, sizeof(extended));
    }
    log_with_data(records, (size_t)(end - start), RECORD_EXIT, stack_of(registers));
}

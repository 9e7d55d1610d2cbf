#include "formats/perf/records.h"

#include "base/bytes.h"
#include "base/memory.h"

#include <sys/mman.h>

enum { WORD = sizeof(uint64_t), BRANCH_COUNTERS = 1 << 19, PATH_LIMIT = 4096 };

static uint8_t size_of_fields(uint64_t sample_type, uint64_t fields)
{
    return (uint8_t)(__builtin_popcountll(sample_type & fields) * WORD);
}

static void locate_ids(struct perf_events *events, const struct perf_event_attr *attr)
{
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER) {
        events->id_at = RECORD_HEADER_SIZE;
        events->id_from_end = WORD;
    } else if (type & PERF_SAMPLE_ID) {
        events->id_at = RECORD_HEADER_SIZE +
                        size_of_fields(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
        events->id_from_end = size_of_fields(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    }
    if (!attr->sample_id_all)
        events->id_from_end = 0;
}

uint32_t perf_events_add(struct perf_events *events, const struct perf_event_attr *attr, const char *name)
{
    struct perf_event event = {.attr = *attr, .name = name ? memory_require(strdup(name)) : NULL};
    uint64_t type = attr->sample_type;
    if (type & PERF_SAMPLE_TIME)
        event.time_at =
            RECORD_HEADER_SIZE + size_of_fields(type, PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID);
    if (event.time_at && attr->sample_id_all)
        event.time_from_end = size_of_fields(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                                       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    if (!events->list.count)
        locate_ids(events, attr);
    vector_push(&events->list, event);
    return (uint32_t)events->list.count - 1;
}

void perf_events_add_id(struct perf_events *events, uint32_t event, uint64_t id)
{
    uint64_t *place = map_put(&events->by_id, id);
    if (*place != event + 1)
        vector_push(&events->list.items[event].ids, id);
    events->id_count += *place != event + 1;
    *place = event + 1;
}

void perf_events_fini(struct perf_events *events)
{
    vector_each (event, &events->list) {
        free(event->name);
        vector_fini(&event->ids);
    }
    vector_fini(&events->list);
    map_fini(&events->by_id);
    *events = (struct perf_events){0};
}

// ---- Reading ----

// A count from the file is held below the size of any record, so that it cannot overflow a product.
static inline const uint8_t *take_array(struct cursor *in, uint64_t count, size_t item_size)
{
    return cursor_take(in, MIN(count, UINT32_MAX) * item_size).at;
}

static inline uint64_t take_word_if(struct cursor *in, uint64_t is_there)
{
    return is_there ? cursor_u64(in) : 0;
}

static struct cursor take_counters(struct cursor *in, uint64_t format)
{
    const uint8_t *start = in->at;
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;
    cursor_take(in, size_of_fields(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    take_array(in, count, WORD + size_of_fields(format, PERF_FORMAT_ID | PERF_FORMAT_LOST));
    return cursor_over(start, (size_t)(in->at - start));
}

static void take_branches(struct cursor *in, uint64_t branch_type, struct perf_sample *out)
{
    uint64_t count = cursor_u64(in);
    take_word_if(in, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    out->branches = take_array(in, count, sizeof(struct perf_branch));
    out->branch_count = (uint32_t)count;
    if (branch_type & BRANCH_COUNTERS)
        take_array(in, count, WORD);
}

static void take_user_state(struct cursor *in, const struct perf_event_attr *attr, struct perf_sample *out)
{
    out->register_abi = (uint32_t)take_word_if(in, attr->sample_type & PERF_SAMPLE_REGS_USER);
    if (out->register_abi)
        out->registers = take_array(in, __builtin_popcountll(attr->sample_regs_user), WORD);
    uint64_t room = take_word_if(in, attr->sample_type & PERF_SAMPLE_STACK_USER);
    if (room) {
        out->stack = take_array(in, room, 1);
        uint64_t filled = cursor_u64(in);
        out->stack_size = (uint32_t)MIN(filled, room);
    }
}

bool perf_sample_parse(const struct perf_event *event, const struct perf_record *record, struct perf_sample *out)
{
    const struct perf_event_attr *attr = &event->attr;
    uint64_t type = attr->sample_type;
    struct cursor in = perf_record_body(record);
    out->mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    out->id = take_word_if(&in, type & PERF_SAMPLE_IDENTIFIER);
    out->ip = take_word_if(&in, type & PERF_SAMPLE_IP);
    uint64_t task = type & PERF_SAMPLE_TID ? cursor_u64(&in) : UINT64_MAX;
    out->pid = (int32_t)task;
    out->tid = (int32_t)(task >> 32);
    out->time = take_word_if(&in, type & PERF_SAMPLE_TIME);
    take_word_if(&in, type & PERF_SAMPLE_ADDR);
    out->id = type & PERF_SAMPLE_ID ? cursor_u64(&in) : out->id;
    take_word_if(&in, type & PERF_SAMPLE_STREAM_ID);
    out->cpu = (uint32_t)take_word_if(&in, type & PERF_SAMPLE_CPU);
    out->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&in) : attr->freq ? 1 : attr->sample_period;
    out->counters = type & PERF_SAMPLE_READ ? take_counters(&in, attr->read_format) : (struct cursor){0};
    uint64_t depth = take_word_if(&in, type & PERF_SAMPLE_CALLCHAIN);
    out->chain = take_array(&in, depth, WORD);
    out->chain_count = (uint32_t)depth;
    out->branch_count = out->stack_size = out->register_abi = 0;
    out->branches = out->registers = out->stack = NULL;
    if (type & PERF_SAMPLE_RAW)
        cursor_take(&in, cursor_u32(&in));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        take_branches(&in, attr->branch_sample_type, out);
    if (type & (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
        take_user_state(&in, attr, out);
    return !in.failed;
}

static struct perf_build_id perf_build_id_from(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    struct perf_build_id id = {0};
    for (size_t i = 0; i < MIN(size, BUILD_ID_SIZE); i++) {
        id.text[2 * i] = digits[bytes[i] >> 4];
        id.text[2 * i + 1] = digits[bytes[i] & 15];
    }
    return id.text[strspn(id.text, "0")] ? id : (struct perf_build_id){0};
}

static bool is_kernel_record(const struct perf_record *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

bool perf_mapping_parse(const struct perf_record *record, struct perf_mapping *out)
{
    struct cursor in = perf_record_body(record);
    *out = (struct perf_mapping){.is_kernel = is_kernel_record(record),
                                 .protection = record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC};
    out->pid = (int32_t)cursor_u32(&in);
    out->tid = (int32_t)cursor_u32(&in);
    out->start = cursor_u64(&in);
    out->size = cursor_u64(&in);
    out->offset = cursor_u64(&in);
    if (record->type == PERF_RECORD_MMAP2) {
        uint8_t identity[4 + BUILD_ID_SIZE] = {0};
        cursor_read(&in, identity, sizeof(identity));
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
            out->build_id = perf_build_id_from(identity + 4, identity[0]);
        // RHEL 7 has no protection and flags here. No protection looks like the start of a path.
        if (cursor_left(&in) && *in.at != '/' && *in.at != '[')
            out->protection = (uint32_t)cursor_u64(&in);
    }
    out->path = cursor_string(&in);
    return !in.failed;
}

bool perf_task_parse(const struct perf_record *record, struct perf_task *out)
{
    struct cursor in = perf_record_body(record);
    *out = (struct perf_task){.is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC, .name = ""};
    out->pid = (int32_t)cursor_u32(&in);
    if (record->type == PERF_RECORD_COMM) {
        out->tid = (int32_t)cursor_u32(&in);
        out->name = cursor_string(&in);
    } else {
        out->parent_pid = (int32_t)cursor_u32(&in);
        out->tid = (int32_t)cursor_u32(&in);
        out->parent_tid = (int32_t)cursor_u32(&in);
    }
    return !in.failed;
}

enum { BUILD_ID_HAS_SIZE = 1 << 15 };

bool perf_build_id_parse(const struct perf_record *record, struct perf_mapping *out)
{
    struct cursor in = perf_record_body(record);
    uint8_t id[BUILD_ID_SIZE + 4] = {0};
    *out = (struct perf_mapping){.is_kernel = is_kernel_record(record), .pid = (int32_t)cursor_u32(&in)};
    cursor_read(&in, id, sizeof(id));
    out->build_id = perf_build_id_from(id, record->misc & BUILD_ID_HAS_SIZE ? id[BUILD_ID_SIZE] : BUILD_ID_SIZE);
    out->path = cursor_string(&in);
    return !in.failed;
}

// ---- Writing ----

static void put_word_if(byte_vector *out, uint64_t is_there, uint64_t word)
{
    if (is_there)
        bytes_put_u64(out, word);
}

static uint64_t pair(int32_t low, int32_t high)
{
    return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

static size_t begin_record(byte_vector *out)
{
    bytes_put_u64(out, 0);
    return out->count - RECORD_HEADER_SIZE;
}

static void end_record(byte_vector *out, size_t start, uint32_t type, unsigned misc)
{
    struct perf_event_header header = {type, (uint16_t)misc, (uint16_t)(out->count - start)};
    memcpy(out->items + start, &header, sizeof(header));
}

static void put_padded(byte_vector *out, const char *text)
{
    size_t length = strnlen(text, PATH_LIMIT);
    vector_append(out, text, length);
    vector_extend(out, out->count + WORD - length % WORD);
}

static void put_tail(byte_vector *out, const struct perf_event *event, uint64_t task, uint64_t time)
{
    uint64_t type = event->attr.sample_id_all ? event->attr.sample_type : 0;
    uint64_t id = event->ids.count ? event->ids.items[0] : 0;
    put_word_if(out, type & PERF_SAMPLE_TID, task);
    put_word_if(out, type & PERF_SAMPLE_TIME, time);
    put_word_if(out, type & PERF_SAMPLE_ID, id);
    put_word_if(out, type & PERF_SAMPLE_CPU, 0);
    put_word_if(out, type & PERF_SAMPLE_IDENTIFIER, id);
}

void perf_sample_encode(const struct perf_event *event, const struct perf_sample *sample, byte_vector *out)
{
    enum { OTHER_FIELDS = 16 * WORD, BRANCH_LIMIT = 2048 };
    uint64_t type = event->attr.sample_type;
    size_t start = begin_record(out);
    put_word_if(out, type & PERF_SAMPLE_IDENTIFIER, sample->id);
    put_word_if(out, type & PERF_SAMPLE_IP, sample->ip);
    put_word_if(out, type & PERF_SAMPLE_TID, pair(sample->pid, sample->tid));
    put_word_if(out, type & PERF_SAMPLE_TIME, sample->time);
    put_word_if(out, type & PERF_SAMPLE_ID, sample->id);
    put_word_if(out, type & PERF_SAMPLE_CPU, sample->cpu);
    put_word_if(out, type & PERF_SAMPLE_PERIOD, sample->period);
    size_t branches = type & PERF_SAMPLE_BRANCH_STACK ? MIN(sample->branch_count, BRANCH_LIMIT) : 0;
    if (type & PERF_SAMPLE_CALLCHAIN) {
        size_t room = (RECORD_SIZE_LIMIT - OTHER_FIELDS - branches * sizeof(struct perf_branch)) / WORD;
        bytes_put_u64(out, MIN(sample->chain_count, room));
        vector_append(out, sample->chain, MIN(sample->chain_count, room) * WORD);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK) {
        bytes_put_u64(out, branches);
        put_word_if(out, event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, UINT64_MAX);
        vector_append(out, sample->branches, branches * sizeof(struct perf_branch));
    }
    end_record(out, start, PERF_RECORD_SAMPLE, sample->mode);
}

// Returns its size.
static uint8_t decode_build_id(const struct perf_build_id *id, uint8_t *out)
{
    uint8_t size = 0;
    for (const char *at = id->text; at[0] && at[1]; at += 2)
        out[size++] = (uint8_t)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
    return size;
}

static unsigned mode_of(const struct perf_mapping *mapping)
{
    return mapping->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

void perf_mapping_encode(const struct perf_event *event, const struct perf_mapping *mapping, uint64_t time,
                         byte_vector *out)
{
    size_t start = begin_record(out);
    uint8_t identity[4 + BUILD_ID_SIZE] = {0};
    identity[0] = decode_build_id(&mapping->build_id, identity + 4);
    bytes_put_u64(out, pair(mapping->pid, mapping->tid));
    bytes_put_u64(out, mapping->start);
    bytes_put_u64(out, mapping->size);
    bytes_put_u64(out, mapping->offset);
    vector_append(out, identity, sizeof(identity));
    bytes_put_u32(out, mapping->protection);
    bytes_put_u32(out, MAP_PRIVATE);
    put_padded(out, mapping->path);
    put_tail(out, event, pair(mapping->pid, mapping->tid), time);
    end_record(out, start, PERF_RECORD_MMAP2, mode_of(mapping) | (identity[0] ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
}

void perf_task_encode(const struct perf_event *event, uint32_t type, const struct perf_task *task, uint64_t time,
                      byte_vector *out)
{
    size_t start = begin_record(out);
    if (type == PERF_RECORD_COMM) {
        bytes_put_u64(out, pair(task->pid, task->tid));
        put_padded(out, task->name);
    } else {
        bytes_put_u64(out, pair(task->pid, task->parent_pid));
        bytes_put_u64(out, pair(task->tid, task->parent_tid));
        bytes_put_u64(out, time);
    }
    put_tail(out, event, pair(task->pid, task->tid), time);
    end_record(out, start, type, task->is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0);
}

void perf_build_id_encode(const struct perf_mapping *mapping, byte_vector *out)
{
    size_t start = begin_record(out);
    uint8_t id[BUILD_ID_SIZE + 4] = {0};
    id[BUILD_ID_SIZE] = decode_build_id(&mapping->build_id, id);
    bytes_put_u32(out, UINT32_MAX); // the host, not a guest
    vector_append(out, id, sizeof(id));
    put_padded(out, mapping->path);
    end_record(out, start, 0, mode_of(mapping) | BUILD_ID_HAS_SIZE);
}

#include "formats/xray/log.h"

#include <fcntl.h>
#include <inttypes.h>

static const uint16_t newest_versions[] = {[XRAY_BASIC] = 3, [XRAY_FLIGHT_RECORDER] = 5};

static bool is_binary(struct cursor head)
{
    enum { PLAUSIBLE_VERSION = 16 };
    uint64_t version = cursor_unsigned(&head, 2), type = cursor_unsigned(&head, 2);
    return !head.failed && version && version < PLAUSIBLE_VERSION && type < COUNT_OF(newest_versions);
}

bool xray_log_recognises(const struct input *input)
{
    return is_binary(input->head) || xray_yaml_recognises(input->head);
}

struct error *xray_log_damage(const struct xray_log *log, uint64_t offset, const char *fault)
{
    return error_new("%s: the record at byte %" PRIu64 " is damaged: %s", log->recording->path, offset, fault);
}

void xray_log_warn_of_cut(struct xray_log *log, uint64_t offset)
{
    recording_warn(log->recording, "the log is cut off after byte %" PRIu64 "; this is all that it holds", offset);
}

static struct error *survey_binary(struct xray_log *log, const struct input *input)
{
    struct cursor head = input->head;
    struct xray_file_header header;
    if (!cursor_read(&head, &header, sizeof(header)))
        return error_new("%s: cut off within its XRay header, after byte %zu", input->path, cursor_left(&input->head));
    if (header.version > newest_versions[header.type])
        return error_new("%s: XRay version %u is not one that calltrie reads; the newest of this mode is %u",
                         input->path, header.version, newest_versions[header.type]);
    log->header = (struct xray_header){header.version, header.type, header.flags & XRAY_CONSTANT_TSC,
                                       header.flags & XRAY_NONSTOP_TSC, header.frequency};
    uint64_t size = (uint64_t)input->status.st_size;
    return header.type == XRAY_BASIC ? xray_basic_survey(log, size, input->options->jobs)
                                     : xray_flight_survey(log, size);
}

static int compare_threads(const void *left, const void *right)
{
    return COMPARE(((const struct xray_thread *)left)->tid, ((const struct xray_thread *)right)->tid);
}

struct error *xray_log_init(struct xray_log *log, const struct input *input, struct recording *recording)
{
    *log = (struct xray_log){.recording = recording,
                             .is_yaml = !is_binary(input->head),
                             .descriptor = fcntl(input->descriptor, F_DUPFD_CLOEXEC, 0)};
    if (log->descriptor < 0)
        return error_system("%s", input->path);
    TRY(log->is_yaml ? xray_yaml_survey(log, (uint64_t)input->status.st_size, input->options->jobs)
                     : survey_binary(log, input));
    vector_sort(&log->survey.threads, compare_threads);
    return NULL;
}

void xray_log_fini(struct xray_log *log)
{
    descriptor_leave_scope(&log->descriptor);
    xray_survey_fini(&log->survey);
}

struct xray_scanner xray_scanner_over(const struct xray_log *log, const struct xray_thread *thread)
{
    return (struct xray_scanner){.log = log,
                                 .thread = thread,
                                 .end_extent = thread ? thread->extents.count : 0,
                                 .window = {log->recording->path, log->descriptor}};
}

static bool has_more(struct xray_scanner *scanner)
{
    while (scanner->rest.offset >= scanner->rest.end) {
        if (scanner->next_extent == scanner->end_extent)
            return false;
        scanner->rest = scanner->thread->extents.items[scanner->next_extent++];
        scanner->window.end = scanner->rest.end;
    }
    return true;
}

struct error *xray_scanner_next(struct xray_scanner *scanner)
{
    xray_batch_clear(&scanner->batch);
    while (!scanner->batch.records.count && has_more(scanner))
        TRY(scanner->log->decode(scanner));
    return NULL;
}

struct error *xray_scanner_peek(struct xray_scanner *scanner, struct cursor *out)
{
    *out = cursor_over(NULL, 0);
    if (!has_more(scanner))
        return NULL;
    return file_window_at(&scanner->window, scanner->rest.offset, 2 * sizeof(struct xray_basic_record), out);
}

void xray_scanner_fini(struct xray_scanner *scanner)
{
    file_window_fini(&scanner->window);
    xray_batch_fini(&scanner->batch);
}

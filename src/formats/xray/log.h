// An XRay log of any kind, open to read thread by thread.
#pragma once

#include "base/file_window.h"
#include "base/workers.h"
#include "formats/formats.h"
#include "formats/xray/survey.h"

enum { XRAY_BATCH_SIZE = 512 };
// About what a thread takes at a time, in either pass. No extent of a basic log is much longer.
enum { XRAY_SLICE_SIZE = WORK_SIZE(1 << 20) };

struct xray_scanner;

// Adds to the scanner's batch some of the records that are left in its extent, and moves past them.
typedef struct error *xray_decoder(struct xray_scanner *scanner);

struct xray_log {
    struct recording *recording; // has its path, and gets its warnings
    struct xray_header header;
    bool is_yaml;
    bool is_raw;    // its extents hold xray_basic_records
    int descriptor; // of the log, or of its spool
    xray_decoder *decode;
    struct xray_survey survey; // once the log is open, its threads are sorted by id
};

bool xray_log_recognises(const struct input *input);
// Reads the whole log once. Release it even on failure.
MUST_CHECK struct error *xray_log_init(struct xray_log *log, const struct input *input, struct recording *recording);
void xray_log_fini(struct xray_log *log);

// Reads one thread's records. Any number may be at work at once, on any threads of this process.
struct xray_scanner {
    const struct xray_log *log;
    const struct xray_thread *thread;
    size_t next_extent, end_extent; // of the thread's; it reads no further
    struct xray_extent rest;
    struct file_window window;
    struct xray_batch batch;
};

struct xray_scanner xray_scanner_over(const struct xray_log *log, const struct xray_thread *thread);
// Replaces the batch. An empty one means the end.
MUST_CHECK struct error *xray_scanner_next(struct xray_scanner *scanner);
// For a raw log: some of the bytes that come next. To take records from there, add their size to `rest.offset`.
MUST_CHECK struct error *xray_scanner_peek(struct xray_scanner *scanner, struct cursor *out);
void xray_scanner_fini(struct xray_scanner *scanner);
SCOPE_FINISHES(xray_scanner)

// ---- For the readers of the three kinds ----

MUST_CHECK struct error *xray_basic_survey(struct xray_log *log, uint64_t size, size_t jobs);
MUST_CHECK struct error *xray_flight_survey(struct xray_log *log, uint64_t size);
bool xray_yaml_recognises(struct cursor head);
MUST_CHECK struct error *xray_yaml_survey(struct xray_log *log, uint64_t size, size_t jobs);

struct error *xray_log_damage(const struct xray_log *log, uint64_t offset, const char *fault);
void xray_log_warn_of_cut(struct xray_log *log, uint64_t offset);

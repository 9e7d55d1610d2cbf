// Writes calltrie's own format. The file is valid after each chunk.
#pragma once

#include "model/recording.h"

struct trace_writer;

// The recording's facts, warnings, modules, functions and tasks are written as they appear in it; only tasks may
// change afterwards. The recording and the descriptor must outlive the writer.
struct trace_writer *trace_writer_create(int descriptor, const struct recording *recording);
void trace_writer_destroy(struct trace_writer *writer);
SCOPE_DESTROYS(trace_writer)

void trace_writer_add_calls(struct trace_writer *writer, struct call_batch batch);
void trace_writer_update_task(struct trace_writer *writer, uint32_t task);
// In a hurry, it leaves large amounts of values unpacked if they pack badly and the disk is quick.
void trace_writer_hurry(struct trace_writer *writer, bool is_hurried);
// Writes all that is held back.
void trace_writer_flush(struct trace_writer *writer);
// A writer with no descriptor makes only chunks of events, for another to write. The caller frees them.
byte_vector trace_writer_take_chunks(struct trace_writer *writer);
void trace_writer_add_chunks(struct trace_writer *writer, const byte_vector *chunks);
// Of all that it has been given; a guess for what is held back.
uint64_t trace_writer_size(const struct trace_writer *writer);
// After the first failure nothing more is written.
bool trace_writer_has_failed(const struct trace_writer *writer);
// Marks the file as whole, and reports the first failure.
MUST_CHECK struct error *trace_writer_finish(struct trace_writer *writer);

// Where filtered calls go: one file, a series of files, or a ring in memory from which snapshots are written.
#pragma once

#include "formats/calltrie/writer.h"

// Zero means no such limit.
struct store_options {
    uint64_t ring_size, max_size;
    uint64_t parts; // that are kept beside the newest
};

struct store;

// The recording and the descriptor must outlive the store. Further files are named after the recording.
struct store *store_create(const struct store_options *options, struct recording *recording, int descriptor);
void store_destroy(struct store *store);

void store_add_calls(struct store *store, struct call_batch batch);
// Says whether the program will soon have to wait for the recorder.
void store_hurry(struct store *store, bool is_behind);
void store_update_task(struct store *store, uint32_t task);
// Writes what is held back, so that the file shows it.
void store_flush(struct store *store);
// Of a ring. Tells the user of it.
void store_snapshot(struct store *store, const struct notices *notices);
bool store_is_closed(const struct store *store);
MUST_CHECK struct error *store_finish(struct store *store);

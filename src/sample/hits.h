// The addresses that a recording's samples have reached, so that their symbols can be stored in it.
#pragma once

#include "formats/perf/writer.h"
#include "symbols/address_space.h"

struct hits;

// `dsos` must outlive it.
struct hits *hits_create(struct dsos *dsos);
void hits_destroy(struct hits *hits);

void hits_add(struct hits *hits, const struct address_space *space, uint64_t address);
// Reads the symbols, which takes too long to do while sampling, and gives the writer them and the build ids.
void hits_store(struct hits *hits, struct perf_writer *writer);

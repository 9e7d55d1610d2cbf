// Turns a follower's bursts into samples with branches and a stack, as the hardware would give them.
#pragma once

#include "sample/burst/follower.h"
#include "sample/sampler.h"

enum { USUAL_BURST_RATE = 250, USUAL_BURST_LENGTH = 2048, BRANCH_DEPTH_LIMIT = 2048 };

struct branch_sampler;

// Refuses the options that need the hardware.
MUST_CHECK struct error *branch_sampler_check(const struct sampler_options *options);
// Adds the event that the samples will be of. It stands in for the one that was opened.
void branch_sampler_describe(const struct sampler_options *options, const struct perf_events *events,
                             struct perf_events *out);

// The rings must tell of mappings and tasks. All arguments must outlive the result; `child` may be NULL.
struct branch_sampler *branch_sampler_create(const struct sampler_options *options, struct child *child,
                                             struct rings *rings, struct sample_sink *sink);
void branch_sampler_destroy(struct branch_sampler *self);

struct follower *branch_sampler_follower(struct branch_sampler *self);

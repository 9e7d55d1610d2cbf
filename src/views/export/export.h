// A query in the formats of other viewers.
#pragma once

#include "base/output.h"
#include "model/query.h"

// As the user wrote them: none, count, min, med, 90p, 99p, max or sum.
struct dot_options {
    const char *edge_label, *vertex_label, *edge_color, *vertex_color;
    const char *name_length;
};

struct export_job {
    struct query *query;
    struct output *out;
    const struct notices *notices;
    uint64_t sample_time; // what one count of a folded stack stands for; zero for one
    const struct dot_options *dot;
};

MUST_CHECK struct error *export_folded(const struct export_job *job);
MUST_CHECK struct error *export_svg(const struct export_job *job);
MUST_CHECK struct error *export_chrome(const struct export_job *job);
MUST_CHECK struct error *export_perfetto(const struct export_job *job);
MUST_CHECK struct error *export_speedscope(const struct export_job *job);
MUST_CHECK struct error *export_pprof(const struct export_job *job);
MUST_CHECK struct error *export_callgrind(const struct export_job *job);
MUST_CHECK struct error *export_mermaid(const struct export_job *job);
MUST_CHECK struct error *export_dot(const struct export_job *job);

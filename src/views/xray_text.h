// XRay's YAML, as llvm-xray writes it.
#pragma once

#include "base/output.h"
#include "formats/xray/records.h"
#include "formats/xray/sleds.h"
#include "symbols/demangle.h"

// Any bytes as one YAML value, quoted as need be. The caller frees the result.
char *yaml_scalar(const char *bytes, size_t size);

void xray_text_header(const struct xray_header *header, bool has_records, struct output *out);
// `name` comes from yaml_scalar(). `notes` are those that the record refers to.
void xray_text_record(const struct xray_record *record, const char *name, const uint8_t *notes, struct output *out);
void xray_text_end(struct output *out);

void xray_text_map(const struct xray_map *map, bool has_names, enum demangling demangling, struct output *out);

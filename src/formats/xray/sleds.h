// An instrumentation map: the places where XRay can patch a program, which give its functions their ids.
#pragma once

#include "base/interner.h"
#include "symbols/binary.h"

enum { XRAY_SLED_KIND_COUNT = 6 };

extern const char *const xray_sled_kind_names[XRAY_SLED_KIND_COUNT];

struct xray_sled {
    uint64_t address, function;
    const char *symbol; // the function's, never NULL; empty if unknown
    uint32_t size;      // the function's; zero if unknown
    int32_t id;
    uint8_t kind, version;
    bool is_always_instrumented;
};

struct xray_map {
    VECTOR(struct xray_sled) sleds;
    struct binary *binary; // NULL for a map in YAML
    struct string_pool pool;
};

// From an ELF file of any machine, or from the YAML that `extract` writes. Release the map even on failure.
MUST_CHECK struct error *xray_map_init(struct xray_map *map, const char *path);
void xray_map_fini(struct xray_map *map);
SCOPE_FINISHES(xray_map)

// LLVM's sample profile in its two binary forms. The extensible one has sections; the plain one has no room for
// contexts or probes.
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "model/profile.h"

struct extensible_options {
    bool hashes_names;
    string_vector symbols; // all functions of the binary, so that the compiler can tell the cold from the new; or none
};

void profile_write_extensible(struct profile *profile, const struct extensible_options *options, struct output *out);
void profile_write_binary(struct profile *profile, struct output *out);

bool profile_is_binary(struct cursor start);
// Reads either form, and adds its counts to the profile. `path` is for the error.
MUST_CHECK struct error *profile_read_binary(const char *path, struct cursor file, struct profile *profile);

// ---- The layout ----

static const uint64_t profile_magic = 0x5350524f46343200; // "SPROF42", and then the form

enum { FORM_EXTENSIBLE = 4, FORM_PLAIN = 0xff, PROFILE_VERSION = 103 };

enum section_type {
    SECTION_SUMMARY = 1,
    SECTION_NAMES = 2,
    SECTION_SYMBOLS = 3,
    SECTION_OFFSETS = 4,
    SECTION_METADATA = 5,
    SECTION_CONTEXTS = 6,
    SECTION_PROFILES = 32,
};

// These are in the upper half of a section's flags. The lower half says only whether it is compressed.
enum { SUMMARY_HAS_CONTEXTS = 2, SUMMARY_IS_FLOW_SENSITIVE = 4, SUMMARY_IS_PREINLINED = 16 };
enum { NAMES_ARE_HASHED = 1, NAMES_HAVE_FIXED_SIZE = 2, NAMES_HAVE_UNIQUE_SUFFIX = 4 };
enum { OFFSETS_ARE_SORTED = 1 };
enum { METADATA_HAS_CHECKSUMS = 1, METADATA_HAS_ATTRIBUTES = 2 };

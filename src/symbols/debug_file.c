#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>

enum { UNPACKED_LIMIT = 256 << 20, UNPACK_STEP = 1 << 20 };

// Frees `path`. Where the stripped file has no build id, the debuglink's checksum decides.
static struct elf_file *open_matching(const struct elf_file *file, char *path, uint32_t checksum)
{
    SCOPED(elf_file) struct elf_file *found = NULL;
    error_destroy(elf_file_open(path, &found));
    free(path);
    if (!found || (found->status.st_ino == file->status.st_ino && found->status.st_dev == file->status.st_dev))
        return NULL;
    bool matches = *file->build_id ? strcmp(file->build_id, found->build_id) == 0
                                   : lzma_crc32(found->bytes, found->size, 0) == checksum;
    return matches ? MOVE(found) : NULL;
}

static struct elf_file *find_by_link(const struct elf_file *file, const char *root)
{
    GElf_Word checksum = 0;
    const char *name = dwelf_elf_gnu_debuglink(file->elf, &checksum);
    if (!name)
        return NULL;
    int length = (int)(basename(file->path) - file->path);
    const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {root, ""}};
    struct elf_file *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(places); i++)
        found = open_matching(file, memory_format("%s%.*s%s%s", places[i][0], length, file->path, places[i][1], name),
                              checksum);
    return found;
}

static struct elf_file *unpack_embedded(const struct elf_file *file)
{
    struct cursor packed = elf_file_section_bytes(file, ".gnu_debugdata");
    if (!cursor_left(&packed))
        return NULL;
    lzma_stream stream = {.next_in = packed.at, .avail_in = cursor_left(&packed)};
    SCOPED(vector) byte_vector bytes = {0};
    lzma_ret result = lzma_stream_decoder(&stream, UNPACKED_LIMIT, 0);
    while (result == LZMA_OK && bytes.count < UNPACKED_LIMIT) {
        stream.next_out = vector_reserve(&bytes, UNPACK_STEP);
        stream.avail_out = UNPACK_STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        bytes.count = stream.total_out;
    }
    lzma_end(&stream);
    struct elf_file *found = NULL;
    if (result == LZMA_STREAM_END)
        error_destroy(elf_file_from_memory(file->path, MOVE(bytes.items), bytes.count, &found));
    return found;
}

struct elf_file *debug_file_find(const struct elf_file *file, const char *root)
{
    root = root ? root : "/usr/lib/debug";
    const char *id = file->build_id;
    struct elf_file *found = NULL;
    if (*id)
        found = open_matching(file, memory_format("%s/.build-id/%.2s/%s.debug", root, id, id + 2), 0);
    if (!found)
        found = find_by_link(file, root);
    return found ? found : unpack_embedded(file);
}

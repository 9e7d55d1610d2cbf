// The layout is that of PKWARE's APPNOTE.TXT, 4.3.
#include "symbols/apk.h"

#include "base/file.h"

struct member {
    struct cursor name, bytes;
};

struct archive {
    struct file_map map;
    struct cursor entries;
};

static void archive_fini(struct archive *archive)
{
    file_map_fini(&archive->map);
}
SCOPE_FINISHES(archive)

static struct cursor from_offset(const struct archive *archive, uint64_t offset)
{
    struct cursor in = cursor_over(archive->map.bytes, archive->map.size);
    cursor_take(&in, offset);
    return in;
}

static struct error *archive_init(struct archive *archive, const char *path)
{
    enum { END_SIZE = 22, COMMENT_LIMIT = 65535 };
    struct stat status;
    SCOPED(descriptor) int descriptor = -1;
    TRY(file_open_regular(path, &status, &descriptor));
    TRY(file_map_init(&archive->map, descriptor, path));
    for (size_t back = END_SIZE; back <= MIN(archive->map.size, END_SIZE + COMMENT_LIMIT); back++) {
        struct cursor end = from_offset(archive, archive->map.size - back);
        if (cursor_u32(&end) != 0x06054b50)
            continue;
        cursor_take(&end, 12);
        archive->entries = from_offset(archive, cursor_u32(&end));
        break;
    }
    return NULL;
}

// The bytes of a packed member are empty.
static bool next_member(struct archive *archive, struct member *out)
{
    struct cursor *in = &archive->entries;
    if (cursor_u32(in) != 0x02014b50)
        return false;
    cursor_take(in, 6);
    bool is_packed = cursor_unsigned(in, 2);
    cursor_take(in, 8);
    uint64_t size = cursor_u32(in);
    cursor_take(in, 4);
    uint64_t name_size = cursor_unsigned(in, 2), extra_size = cursor_unsigned(in, 2);
    extra_size += cursor_unsigned(in, 2);
    cursor_take(in, 8);
    struct cursor local = from_offset(archive, (uint64_t)cursor_u32(in) + 26);
    out->name = cursor_take(in, name_size);
    cursor_take(in, extra_size);
    uint64_t skipped = cursor_unsigned(&local, 2);
    cursor_take(&local, skipped + cursor_unsigned(&local, 2));
    out->bytes = cursor_take(&local, is_packed ? 0 : size);
    return !in->failed;
}

struct elf_file *apk_open_member(const char *path)
{
    const char *mark = strstr(path, "!/"), *name = mark + 2;
    SCOPED(memory) char *archive_path = memory_require(strndup(path, (size_t)(mark - path)));
    SCOPED(archive) struct archive archive = {0};
    error_destroy(archive_init(&archive, archive_path));
    struct elf_file *file = NULL;
    for (struct member member; !file && next_member(&archive, &member);) {
        size_t size = cursor_left(&member.bytes);
        if (size && cursor_left(&member.name) == strlen(name) && memcmp(member.name.at, name, strlen(name)) == 0)
            error_destroy(
                elf_file_from_memory(path, memcpy(NEW_ARRAY(uint8_t, size), member.bytes.at, size), size, &file));
    }
    return file;
}

char *apk_member_at(const char *archive_path, uint64_t *offset)
{
    SCOPED(archive) struct archive archive = {0};
    error_destroy(archive_init(&archive, archive_path));
    for (struct member member; next_member(&archive, &member);) {
        uint64_t into = *offset - (uint64_t)(member.bytes.at - archive.map.bytes);
        if (into < cursor_left(&member.bytes)) {
            *offset = into;
            return memory_require(strndup((const char *)member.name.at, cursor_left(&member.name)));
        }
    }
    return NULL;
}

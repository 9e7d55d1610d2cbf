#include "symbols/dso_search.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/apk.h"
#include "symbols/this_machine.h"

#include <fts.h>

enum { LIST_LIMIT = 1 << 30 };

struct search {
    struct dsos *dsos;
    const struct dso *dso;
    struct elf_file *found;
    char *objection; // to the first file that was turned down
};

static void add_to_index(struct dsos *dsos, const char *key, const char *path)
{
    if (interner_add(&dsos->indexed, key) == dsos->indexed_paths.count)
        vector_push(&dsos->indexed_paths, string_pool_add(&dsos->pool, path));
}

// Padded as perf.data pads it.
static char *index_key(const char *build_id)
{
    return memory_format("%.40s%.*d", build_id, 40 - (int)strnlen(build_id, 40), 0);
}

static void index_folder(struct dsos *dsos, const char *folder)
{
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        SCOPED(elf_file) struct elf_file *file = NULL;
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            error_destroy(elf_file_open(entry->fts_path, &file));
        if (!file)
            continue;
        SCOPED(memory) char *key = index_key(file->build_id);
        add_to_index(dsos, key, entry->fts_path);
        add_to_index(dsos, basename(entry->fts_path), entry->fts_path);
    }
    if (walk)
        fts_close(walk);
}

// Lines of 0xID=PATH, as simpleperf's scripts write them.
static void index_list(struct dsos *dsos, const char *symfs)
{
    SCOPED(memory) char *path = memory_format("%s/build_id_list", symfs);
    SCOPED(memory) char *text = NULL;
    error_destroy(file_read_whole(path, LIST_LIMIT, &text, NULL));
    if (!text)
        return;
    SCOPED(words) struct words lines = words_split(text + text_mark_size(text), "\r\n");
    vector_each (line, &lines.list) {
        SCOPED(words) struct words parts = words_split(*line, "=");
        if (parts.list.count != 2 || !text_starts_with(*line, "0x"))
            continue;
        SCOPED(memory) char *key = index_key(parts.list.items[0] + 2);
        SCOPED(memory) char *file = memory_format("%s/%s", symfs, parts.list.items[1]);
        add_to_index(dsos, key, file);
    }
}

static const char *find_indexed(struct dsos *dsos, const char *key)
{
    if (!dsos->has_index) {
        vector_each (folder, &dsos->options.symdirs)
            index_folder(dsos, *folder);
        if (dsos->options.symfs)
            index_list(dsos, dsos->options.symfs);
    }
    dsos->has_index = true;
    uint32_t id = 0;
    return interner_find(&dsos->indexed, key, &id) ? dsos->indexed_paths.items[id] : NULL;
}

// Why the file is not to be taken for the recorded one, or NULL. The user vouches for one that `is_given`.
static char *object_to(const struct search *search, const struct elf_file *file, bool is_given)
{
    const char *wanted = search->dso->build_id;
    if (*wanted && !build_ids_match(wanted, file->build_id))
        return memory_format("%s has the build id %s, and the recorded one is %s; name a folder that has the recorded "
                             "file with --symdir",
                             file->path, *file->build_id ? file->build_id : "none", wanted);
    if (*wanted || is_given)
        return NULL;
    if (!search->dsos->is_local)
        return memory_format("the recording has no build id for it and is not known to be from this machine; "
                             "--symfs / takes the file that is here all the same");
    struct timespec end = search->dsos->recorded_until, changed = file->status.st_mtim;
    if (end.tv_sec && (changed.tv_sec != end.tv_sec ? changed.tv_sec > end.tv_sec : changed.tv_nsec > end.tv_nsec))
        return memory_format("the recording has no build id for it, and it has changed since; --symfs / takes it all "
                             "the same");
    return NULL;
}

static void consider(struct search *search, struct elf_file *file, bool is_given)
{
    char *objection = file ? object_to(search, file, is_given) : NULL;
    if (!objection) {
        search->found = file;
        return;
    }
    elf_file_destroy(file);
    if (search->objection)
        free(objection);
    else
        search->objection = objection;
}

// Frees `path`.
static void try_path(struct search *search, char *path, bool is_given)
{
    struct elf_file *file = NULL;
    if (!search->found && strstr(path, "!/"))
        file = apk_open_member(path);
    if (!search->found && !file)
        error_destroy(elf_file_open(path, &file));
    if (file)
        consider(search, file, is_given);
    free(path);
}

static void try_given(struct search *search)
{
    const struct dso *dso = search->dso;
    const char *symfs = search->dsos->options.symfs;
    SCOPED(memory) char *key = index_key(dso->build_id);
    const char *indexed = *dso->build_id ? find_indexed(search->dsos, key) : NULL;
    indexed = indexed ? indexed : find_indexed(search->dsos, basename(dso->path));
    if (indexed)
        try_path(search, memory_format("%s", indexed), true);
    if (symfs) {
        try_path(search, memory_format("%s/%s", symfs, dso->path + (*dso->path == '/')), true);
        try_path(search, memory_format("%s/%s", symfs, basename(dso->path)), true);
    }
}

// The entry of perf's build-id cache, with `name` after it.
static char *cache_path(const struct dsos *dsos, const char *id, const char *name)
{
    const char *home = dsos->options.symfs ? dsos->options.symfs : getenv("HOME");
    return memory_format("%s/.debug/.build-id/%.2s/%s%s", home ? home : "", id, id + strnlen(id, 2), name);
}

static void try_by_id(struct search *search)
{
    static const char *const cached[] = {"/elf", "/vdso", "", "/debug"};
    const char *id = search->dso->build_id;
    for (size_t i = 0; i < COUNT_OF(cached); i++)
        try_path(search, cache_path(search->dsos, id, cached[i]), false);
    try_path(search, memory_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2), false);
    try_path(search, memory_format("/usr/lib/debug%s", search->dso->path), false);
}

bool dso_search_is_running_kernel(const struct dsos *dsos)
{
    SCOPED(memory) char *running = this_kernel_build_id();
    const char *recorded = dsos->kernel->build_id;
    if (*recorded && *running)
        return build_ids_match(recorded, running);
    return dsos->is_local && (!dsos->release || this_machine_is(NULL, dsos->release));
}

static void try_kernel(struct search *search)
{
    static const char *const places[][2] = {
        {"/boot/vmlinux-", ""}, {"/usr/lib/debug/boot/vmlinux-", ""}, {"/lib/modules/", "/build/vmlinux"}};
    const struct dsos *dsos = search->dsos;
    if (dsos->options.vmlinux) {
        struct elf_file *file = NULL;
        SCOPED(error) struct error *error = elf_file_open(dsos->options.vmlinux, &file);
        search->objection = error ? memory_format("%s", error_text(error)) : NULL;
        consider(search, file, true);
        return;
    }
    // A list knows the modules too, and is quicker to read.
    if (!*search->dso->build_id || dsos->options.kallsyms || dsos->kernel_text)
        return;
    try_given(search);
    if (!dsos->options.inlines && this_kernel_shows_addresses() && dso_search_is_running_kernel(dsos))
        return;
    try_by_id(search);
    for (size_t i = 0; dsos->release && i < COUNT_OF(places); i++)
        try_path(search, memory_format("%s%s%s", places[i][0], dsos->release, places[i][1]), false);
}

static void try_program(struct search *search)
{
    const struct dsos *dsos = search->dsos;
    const struct dso *dso = search->dso;
    try_given(search);
    bool may_be_here = *dso->build_id || !dsos->options.symfs;
    if (may_be_here && *dso->path == '/')
        try_path(search, memory_format("%s", dso->path), false);
    if (dsos->root && *dso->path == '/')
        try_path(search, memory_format("%s%s", dsos->root, dso->path), false);
    if (*dso->build_id)
        try_by_id(search);
    // Every kernel has its own, so that another's is nothing to remark on.
    if (!search->found && strcmp(dso->path, "[vdso]") == 0 && (*dso->build_id || dso_search_is_running_kernel(dsos))) {
        consider(search, this_kernel_vdso(), true);
        free(MOVE(search->objection));
    }
}

struct binary *dso_search(struct dsos *dsos, const struct dso *dso)
{
    struct search search = {.dsos = dsos, .dso = dso};
    if (dso->kind == DSO_KERNEL)
        try_kernel(&search);
    else if (dso->kind == DSO_ELF)
        try_program(&search);
    SCOPED(memory) char *objection = search.objection;
    if (!search.found) {
        if (objection)
            dsos_remark(dsos, "%s is not read: %s", dso->path, objection);
        return NULL;
    }
    struct binary *binary = binary_create(search.found);
    SCOPED(memory) char *root = memory_format("%s/usr/lib/debug", dsos->options.symfs ? dsos->options.symfs : "");
    if (access(root, X_OK) == 0)
        binary->debug_root = string_pool_add(&dsos->pool, root);
    return binary;
}

char *dso_search_cached_kernel_path(const struct dsos *dsos)
{
    return cache_path(dsos, dsos->kernel->build_id, "/kallsyms");
}

char *dso_search_jit_text(const struct dsos *dsos, const struct dso *dso)
{
    const char *const roots[] = {dsos->options.symfs, dsos->is_local ? "" : NULL, dsos->root};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        SCOPED(memory) char *path = roots[i] ? memory_format("%s%s", roots[i], dso->path) : NULL;
        char *text = NULL;
        if (path)
            error_destroy(file_read_whole(path, LIST_LIMIT, &text, NULL));
        if (text)
            return text;
    }
    return NEW(char);
}

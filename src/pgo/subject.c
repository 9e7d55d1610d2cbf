#include "pgo/subject.h"

#include "symbols/debug_file.h"

static struct error *open_debug_file(struct pgo_subject *subject, const char *path)
{
    TRY(elf_file_open_whole(path, &subject->debug));
    const char *own = subject->file->build_id, *other = subject->debug->build_id;
    if (*own && *other && strcmp(own, other) != 0)
        return error_new("%s: belongs to another build than %s: the build ids differ", path, subject->file->path);
    return NULL;
}

static struct error *open_dwarf(struct pgo_subject *subject, const struct subject_options *options)
{
    SCOPED(memory) char *beside = memory_format("%s.dwp", options->path);
    const char *package = options->package_path ? options->package_path : access(beside, F_OK) == 0 ? beside : NULL;
    if (options->debug_path) {
        TRY(open_debug_file(subject, options->debug_path));
    } else {
        TRY(dwarf_create(subject->file, package, &subject->dwarf));
        subject->debug = subject->dwarf ? NULL : debug_file_find(subject->file, NULL);
    }
    if (subject->debug)
        TRY(dwarf_create(subject->debug, package, &subject->dwarf));
    if (!subject->dwarf)
        return error_new("%s: has no debug information; compile it with -g and do not strip it",
                         options->debug_path ? options->debug_path : options->path);
    return NULL;
}

struct error *pgo_subject_create(const struct subject_options *options, struct interner *names,
                                 struct pgo_subject **out)
{
    SCOPED(pgo_subject) struct pgo_subject *subject = NEW(struct pgo_subject);
    subject->names = names;
    TRY(elf_file_open_whole(options->path, &subject->file));
    TRY(open_dwarf(subject, options));
    TRY(image_init(&subject->image, subject->file, subject->debug));
    source_init(&subject->source, &subject->image, subject->dwarf, names, &subject->frames);
    subject->has_probes = !options->ignores_probes && probes_are_in(subject->file);
    *out = MOVE(subject);
    return NULL;
}

void pgo_subject_destroy(struct pgo_subject *subject)
{
    map_fini(&subject->sampled);
    probes_fini(&subject->probes);
    source_fini(&subject->source);
    image_fini(&subject->image);
    frame_table_fini(&subject->frames);
    if (subject->dwarf)
        dwarf_destroy(subject->dwarf);
    elf_file_destroy(subject->debug);
    elf_file_destroy(subject->file);
    free(subject);
}

void subject_note_sampled(struct pgo_subject *subject, spot at)
{
    part_id part = source_part(&subject->source, at);
    if (part)
        *map_put(&subject->sampled, subject->source.parts.items[part].name) = part;
}

struct error *subject_read_probes(struct pgo_subject *subject)
{
    SCOPED(map) struct map guids = {0};
    map_each (function, &subject->sampled)
        *map_put(&guids, name_guid(subject->names->strings.items[function->key])) = true;
    return probes_read(&subject->probes, &subject->image, &guids, subject->names);
}

void subject_push_inliners(struct pgo_subject *subject, node_id inliners, id_vector *out)
{
    const struct trie *chains = &subject->source.chains;
    size_t end = out->count + trie_node(chains, inliners)->depth;
    vector_extend(out, end);
    for (; inliners; inliners = trie_node(chains, inliners)->parent) {
        struct frame frame = subject_frame(subject, trie_node(chains, inliners)->key);
        out->items[--end] =
            frame_table_add(&subject->frames, frame.name, source_base_place(&subject->source, frame.place));
    }
}

static void push_probe_frame(struct pgo_subject *subject, uint32_t copy, uint32_t index, id_vector *out)
{
    // An inlined call that had no probe cannot be named, so the context starts anew after it.
    if (!index)
        out->count = 0;
    else
        vector_push(out,
                    frame_table_add(&subject->frames, subject->probes.copies.items[copy].name, place_at(index, 0)));
}

void subject_push_probe_inliners(struct pgo_subject *subject, uint32_t copy, id_vector *out)
{
    const struct probe_copy *own = &subject->probes.copies.items[copy];
    if (!own->inliner)
        return;
    subject_push_probe_inliners(subject, own->inliner, out);
    push_probe_frame(subject, own->inliner, own->site, out);
}

bool subject_push_call(struct pgo_subject *subject, spot call, id_vector *out)
{
    if (subject->has_probes) {
        const struct probe *probe = probes_call_at(&subject->probes, call);
        if (probe) {
            subject_push_probe_inliners(subject, probe->copy, out);
            push_probe_frame(subject, probe->copy, probe->index, out);
        }
        return probe;
    }
    struct origin origin = source_origin(&subject->source, image_step(&subject->image, call));
    if (origin.is_known) {
        subject_push_inliners(subject, origin.inliners, out);
        profile_place place = source_base_place(&subject->source, origin.own.place);
        vector_push(out, frame_table_add(&subject->frames, origin.own.name, place));
    }
    return origin.is_known;
}

struct profile_node *subject_descend(const struct pgo_subject *subject, struct profile *profile,
                                     const id_vector *callers, name_id name)
{
    struct profile_node *node = profile->root;
    profile_place site = 0;
    vector_each (id, callers) {
        struct frame frame = subject_frame(subject, *id);
        node = profile_child(profile, node, site, frame.name);
        site = frame.place;
    }
    return profile_child(profile, node, site, name);
}

#include "model/sample_table.h"

#include "base/text.h"

// Groups are tuples of values, numbered pair by pair. The first pair tells whose they are.
enum { OF_THREAD, OF_PLACE };

struct place_label {
    uint32_t group; // zero until it is known
    uint32_t dso, symbol, srcline;
    bool is_hidden;
};

// The place's row in the context that last had it.
struct place_row {
    uint32_t context, row;
};

struct thread_label {
    uint32_t group, comm;
    uint32_t event, context; // the last that was asked for
    bool is_hidden;
};

static uint32_t add_text(struct sample_table *table, const char *text)
{
    SCOPED(memory) char *safe = text_printable(text);
    return interner_add(&table->texts, safe);
}

static uint32_t first_group(struct sample_table *table, uint32_t owner, bool is_hidden)
{
    return pairs_add_sparse(&table->groups, 0, owner << 1 | is_hidden);
}

static uint32_t with_text(struct sample_table *table, uint32_t group, uint32_t keys, uint32_t text)
{
    return table->options.keys & keys ? pairs_add(&table->groups, group, text) : group;
}

static uint32_t with_number(struct sample_table *table, uint32_t group, uint32_t keys, uint64_t number)
{
    return table->options.keys & keys ? pairs_add_sparse(&table->groups, group, (uint32_t)number) : group;
}

static bool is_left_out(const struct sample_table *table, const string_vector *wanted, uint32_t text)
{
    return wanted->count && !text_in(table->texts.strings.items[text], wanted->items, wanted->count);
}

static uint32_t context_of(struct sample_table *table, const struct sample *sample)
{
    struct thread_label *label = &table->threads.items[sample->thread];
    if (LIKELY(label->context && label->event == sample->event))
        return label->context;
    if (!label->group) {
        const struct sample_thread *thread = &table->samples->threads.items[sample->thread];
        label->comm = add_text(table, thread->name);
        label->is_hidden = is_left_out(table, &table->options.comms, label->comm);
        uint32_t group = first_group(table, OF_THREAD, label->is_hidden);
        group = with_text(table, group, 1U << KEY_COMM, label->comm);
        group = with_number(table, group, 1U << KEY_PID, (uint32_t)thread->pid);
        label->group = with_number(table, group, 1U << KEY_TID, (uint32_t)thread->tid);
    }
    label->event = sample->event;
    label->context = pairs_add_sparse(&table->groups, label->group, sample->event);
    return label->context;
}

// The layout has LLVM's spelling of C++ names: `>>` for `> >`, and `(.part.0.cold)` for each `[clone .part.0]`.
static uint32_t add_name(struct sample_table *table, const char *name)
{
    static const char clone[] = " [clone ";
    if (!strstr(name, "> >") && !strstr(name, clone))
        return interner_keep(&table->texts, name);
    SCOPED(memory) char *copy = NEW_ARRAY(char, strlen(name) + 1);
    char *out = copy;
    for (const char *at = name; *at;) {
        if (*at == ' ' && text_starts_with(at, clone) && strchr(at, ']')) {
            out = at > name && at[-1] == ']' ? out - 1 : stpcpy(out, " (");
            at += strlen(clone);
            out = stpcpy(mempcpy(out, at, strcspn(at, "]")), ")");
            at = strchr(at, ']') + 1;
        } else {
            *out++ = *at;
            at += *at == '>' && text_starts_with(at, "> >") ? 2 : 1;
        }
    }
    return interner_add(&table->texts, copy);
}

static void name_place(struct sample_table *table, const struct place *place, struct place_label *label)
{
    struct catalog *catalog = &table->samples->recording->catalog;
    uint32_t *dso = &table->module_texts.items[place->module], *symbol = &table->function_texts.items[place->function];
    if (!*dso)
        *dso = add_text(table, catalog->modules.items[place->module].path);
    if (!*symbol)
        *symbol =
            add_name(table, place->is_named || !table->options.hides_addresses ? catalog_name(catalog, place->function)
                                                                               : "unknown");
    label->dso = *dso;
    label->symbol = *symbol;
    if (table->options.keys & 1U << KEY_SRCLINE) {
        SCOPED(memory) char *line = memory_format("%s:%u", place->file ? basename(place->file) : "??", place->line);
        label->srcline = add_text(table, line);
    }
}

static const struct place_label *label_of(struct sample_table *table, place_id id)
{
    struct place_label *label = &table->places.items[id];
    if (LIKELY(label->group))
        return label;
    const struct place *place = &table->samples->places.items[id];
    name_place(table, place, label);
    const string_vector *dsos = &table->options.dsos;
    bool has_file_name =
        dsos->count && text_in(basename(table->texts.strings.items[label->dso]), dsos->items, dsos->count);
    label->is_hidden = (is_left_out(table, dsos, label->dso) && !has_file_name) ||
                       is_left_out(table, &table->options.symbols, label->symbol);
    uint32_t group = first_group(table, OF_PLACE, label->is_hidden);
    group = with_text(table, group, 1U << KEY_DSO | 1U << KEY_DSO_TO, label->dso);
    group = with_text(table, group, 1U << KEY_SYMBOL | 1U << KEY_SYMBOL_TO, label->symbol);
    group = with_text(table, group, 1U << KEY_SRCLINE, label->srcline);
    group = with_number(table, group, 1U << KEY_ADDRESS, place->address >> 32);
    label->group = with_number(table, group, 1U << KEY_ADDRESS, place->address);
    return label;
}

static uint32_t find_row(struct sample_table *table, const struct sample *sample, uint32_t context, uint32_t group,
                         place_id place, place_id source)
{
    uint32_t id = pairs_add(&table->row_ids, context, group);
    if (UNLIKELY(id > table->rows.count)) {
        bool is_hidden = table->threads.items[sample->thread].is_hidden || table->places.items[place].is_hidden;
        vector_push(&table->rows, (struct sample_row){.event = sample->event,
                                                      .thread = sample->thread,
                                                      .place = place,
                                                      .source = source,
                                                      .group = group,
                                                      .is_hidden = is_hidden});
    }
    return id - 1;
}

static inline uint32_t row_of(struct sample_table *table, const struct sample *sample, uint32_t context, place_id place)
{
    struct place_row *last = &table->place_rows.items[place];
    if (UNLIKELY(last->context != context))
        *last =
            (struct place_row){context, find_row(table, sample, context, label_of(table, place)->group, place, place)};
    return last->row;
}

static uint32_t row_of_branch(struct sample_table *table, const struct sample *sample, uint32_t context,
                              const place_id *ends)
{
    const struct place_label *source = label_of(table, ends[1]);
    uint32_t group = with_text(table, label_of(table, ends[0])->group, 1U << KEY_DSO_FROM, source->dso);
    group = with_text(table, group, 1U << KEY_SYMBOL_FROM, source->symbol);
    return find_row(table, sample, context, group, ends[0], ends[1]);
}

static void add_own(struct sample_table *table, const struct sample *sample, uint32_t id)
{
    struct sample_row *row = &table->rows.items[id];
    row->self += sample->weight;
    row->children += sample->weight;
    row->count += sample->count;
    row->last_sample = ++table->sample_number;
    struct sample_totals *totals = &table->totals.items[sample->event];
    if (!row->is_hidden) {
        totals->weight += sample->weight;
        totals->count += sample->count;
        totals->broken_count += sample->is_broken;
    }
}

// Recursion counts once, since a row remembers the last sample that reached it.
static void add_callers(struct sample_table *table, const struct sample *sample, uint32_t context,
                        const place_id *frames, uint32_t depth)
{
    uint64_t number = table->sample_number, weight = sample->weight;
    for (uint32_t i = 1; i < depth; i++) {
        uint32_t id = row_of(table, sample, context, frames[i]);
        struct sample_row *row = &table->rows.items[id];
        row->children += weight & -(uint64_t)(row->last_sample != number);
        row->last_sample = number;
    }
}

static void add_path(struct sample_table *table, const struct sample *sample, uint32_t context, const place_id *frames,
                     uint32_t depth)
{
    uint32_t *rows = vector_reserve(&table->path, depth);
    bool is_reversed = table->options.paths == PATHS_FROM_CALLER;
    for (uint32_t i = 0; i < depth; i++)
        rows[is_reversed ? depth - 1 - i : i] = row_of(table, sample, context, frames[i]);
    node_id node = stack_finger_find(&table->finger, &table->paths, rows, depth);
    vector_extend(&table->path_weights, table->paths.nodes.count);
    table->path_weights.items[node] += sample->weight;
}

static void make_room(struct sample_table *table)
{
    const struct samples *samples = table->samples;
    vector_extend(&table->totals, samples->events.count);
    vector_extend(&table->threads, samples->threads.count);
    vector_extend(&table->places, samples->places.count);
    vector_extend(&table->place_rows, samples->places.count);
    vector_extend(&table->function_texts, samples->recording->catalog.functions.count);
    vector_extend(&table->module_texts, samples->recording->catalog.modules.count);
}

static void add_batch(void *self, struct sample_batch batch)
{
    enum { CACHED_ROWS = 2048 };
    struct sample_table *table = self;
    const struct sample_table_options *options = &table->options;
    make_room(table);
    for (size_t i = 0; table->rows.count > CACHED_ROWS && i < batch.count; i++)
        __builtin_prefetch(&table->rows.items[table->place_rows.items[batch.frames[batch.samples[i].first_frame]].row]);
    for (const struct sample *sample = batch.samples; sample < batch.samples + batch.count; sample++) {
        const place_id *frames = batch.frames + sample->first_frame;
        uint32_t depth = options->filter ? sample_filter_apply(options->filter, sample, &frames) : sample->depth;
        if (!depth || (options->choice && !sample_choice_keeps(options->choice, table->samples, sample)))
            continue;
        uint32_t context = context_of(table, sample);
        add_own(table, sample,
                options->detail == SAMPLE_BRANCHES ? row_of_branch(table, sample, context, frames)
                                                   : row_of(table, sample, context, frames[0]));
        if (sample_detail_has_callers(options->detail))
            add_callers(table, sample, context, frames, depth);
        if (options->paths)
            add_path(table, sample, context, frames, depth);
    }
}

struct error *sample_table_init(struct sample_table *table, struct samples *samples,
                                const struct sample_table_options *options)
{
    *table = (struct sample_table){.samples = samples, .options = *options};
    trie_init(&table->paths);
    interner_add(&table->texts, "\n"); // no text, so that no other has the id zero
    bool needs_chains = options->filter && options->filter->prunes;
    samples->wants_lines |= (options->keys & 1U << KEY_SRCLINE) != 0;
    samples->wants_addresses |= (options->keys & 1U << KEY_ADDRESS) != 0;
    SCOPED(sample_stream)
    struct sample_stream stream = {needs_chains ? SAMPLE_CHAIN : options->detail, add_batch, table};
    TRY(samples_read(samples, &stream));
    make_room(table);
    vector_extend(&table->path_weights, table->paths.nodes.count);
    return samples_check_choice(samples);
}

void sample_table_fini(struct sample_table *table)
{
    vector_fini(&table->rows);
    vector_fini(&table->totals);
    trie_fini(&table->paths);
    vector_fini(&table->path_weights);
    interner_fini(&table->texts);
    vector_fini(&table->places);
    vector_fini(&table->place_rows);
    vector_fini(&table->threads);
    vector_fini(&table->function_texts);
    vector_fini(&table->module_texts);
    vector_fini(&table->path);
    pairs_fini(&table->groups);
    pairs_fini(&table->row_ids);
    vector_fini(&table->finger.steps);
}

uint64_t sample_table_value(const struct sample_table *table, const struct sample_row *row, enum sample_key key)
{
    const struct sample_thread *thread = &table->samples->threads.items[row->thread];
    const struct place_label *label = &table->places.items[key >= KEY_DSO_FROM ? row->source : row->place];
    switch (key) {
    case KEY_COMM:
        return table->threads.items[row->thread].comm;
    case KEY_PID:
        return (uint64_t)thread->pid;
    case KEY_TID:
        return (uint64_t)thread->tid;
    case KEY_ADDRESS:
        return table->samples->places.items[row->place].address;
    case KEY_SRCLINE:
        return label->srcline;
    case KEY_DSO:
    case KEY_DSO_TO:
    case KEY_DSO_FROM:
        return label->dso;
    default:
        return label->symbol;
    }
}

const struct sample_row *sample_table_twin(const struct sample_table *table, const struct sample_row *row,
                                           uint32_t event)
{
    uint32_t context = pairs_find(&table->groups, table->threads.items[row->thread].group, event);
    uint32_t id = pairs_find(&table->row_ids, context, row->group);
    return id ? &table->rows.items[id - 1] : NULL;
}

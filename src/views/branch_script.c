#include "views/branch_script.h"

#include "base/growth.h"
#include "base/text.h"
#include "formats/perf/processes.h"
#include "formats/perf/reader.h"

#include <inttypes.h>

enum { CYCLES_SHIFT = 4, FRAME_WIDTH = 16, BRANCH_TEXT_LIMIT = 64 };

struct printer {
    struct output *out;
    const struct perf_file *file;
    struct perf_processes processes;
    uint32_t shown_version; // of the address space whose mappings were printed last
    size_t sample_count;
};

static void print_mapping(const struct perf_process *process, const struct mapping *mapping, struct output *out)
{
    const struct dso *dso = mapping->dso;
    SCOPED(memory) char *path = text_printable(dso->path);
    SCOPED(memory) char *identity = *dso->build_id ? memory_format("<%s>", dso->build_id) : NULL;
    output_format(out, "PERF_RECORD_MMAP2 %d/%d: [0x%" PRIx64 "(0x%" PRIx64 ") @ %#" PRIx64 " %s]: r-xp %s\n",
                  process->pid, process->pid, mapping->start, mapping->end - mapping->start, mapping->offset,
                  identity ? identity : "00:00 0 0", path);
}

// The text does not say which process a sample is of, and its reader keeps one address for a file. So the mappings are
// printed again whenever the next sample has others.
static void print_mappings(struct printer *printer, const struct perf_process *process)
{
    if (process->space.version == printer->shown_version)
        return;
    printer->shown_version = process->space.version;
    vector_each (group, &process->space.groups)
        vector_each (mapping, &group->mappings)
            if (mapping->dso->kind == DSO_ELF)
                print_mapping(process, mapping, printer->out);
}

static char *put_hexadecimal(char *out, uint64_t value, size_t width)
{
    size_t length = (size_t)(67 - __builtin_clzll(value | 1)) / 4;
    char *end = out + MAX(length, width);
    memset(out, ' ', width);
    for (char *at = end; length--; value >>= 4)
        *--at = "0123456789abcdef"[value & 0xf];
    return end;
}

static void print_branch(struct perf_branch branch, struct output *out)
{
    char *at = put_hexadecimal(stpcpy(output_reserve(out, BRANCH_TEXT_LIMIT), " 0x"), branch.from, 0);
    at = put_hexadecimal(stpcpy(at, "/0x"), branch.to, 0);
    char flags[] = {'/', "-MPM"[branch.flags & 3],    '/', "-X"[branch.flags >> 2 & 1],
                    '/', "-A"[branch.flags >> 3 & 1], '/'};
    output_commit(out, mempcpy(at, flags, sizeof(flags)));
    uint16_t cycles = (uint16_t)(branch.flags >> CYCLES_SHIFT);
    if (cycles)
        output_format(out, "%u ", cycles);
    else
        output_bytes(out, "0 ", 2);
}

static void print_sample(struct printer *printer, const struct perf_sample *sample)
{
    struct output *out = printer->out;
    print_mappings(printer, perf_processes_thread(&printer->processes, sample->pid, sample->tid)->process);
    for (uint32_t i = 0; i < sample->chain_count; i++) {
        if (perf_word(sample->chain, i) >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        char *at = stpcpy(output_reserve(out, FRAME_WIDTH + 3), "\t");
        output_commit(out, stpcpy(put_hexadecimal(at, perf_word(sample->chain, i), FRAME_WIDTH), "\n"));
    }
    if (!sample->chain_count)
        output_commit(out, put_hexadecimal(output_reserve(out, FRAME_WIDTH + 1), sample->ip, FRAME_WIDTH + 1));
    for (uint32_t i = 0; i < sample->branch_count; i++)
        print_branch(perf_sample_branch(sample, i), out);
    output_text(out, sample->chain_count ? "\n\n" : "\n");
    printer->sample_count++;
}

static size_t table_size(const struct printer *printer)
{
    return perf_processes_size(&printer->processes) + perf_file_table_size(printer->file);
}

static struct error *check_size(void *context)
{
    const struct printer *printer = context;
    return growth_check(printer->file->path, table_size(printer), printer->file->map.size);
}

static size_t print_batch(void *context, const struct perf_record *records, size_t count)
{
    struct printer *printer = context;
    for (size_t i = 0; i < count && !printer->out->failure; i++) {
        struct perf_sample sample = {0};
        if (records[i].type == PERF_RECORD_SAMPLE
                ? !perf_sample_parse(&printer->file->events.list.items[records[i].event], &records[i], &sample)
                : !perf_processes_apply(&printer->processes, &records[i]))
            return i;
        if (growth_is_excessive(table_size(printer), printer->file->map.size))
            return i;
        if (sample.branch_count)
            print_sample(printer, &sample);
    }
    return count;
}

static struct error *print_records(struct printer *printer, struct perf_file *file)
{
    TRY(perf_file_read(file, &(struct perf_visitor){printer, 0, 1, .apply = print_batch, check_size}));
    return printer->sample_count
               ? NULL
               : error_new("%s: holds no branch samples; record them with 'calltrie sample -b'", file->path);
}

struct error *branch_script_print(struct perf_file *file, struct output *out)
{
    SCOPED(dsos) struct dsos *dsos = NULL;
    TRY(dsos_create(&(struct symbol_options){0}, &dsos));
    TRY(perf_file_describe_dsos(file, dsos));
    struct printer printer = {out, file};
    perf_processes_init(&printer.processes, dsos);
    struct error *error = print_records(&printer, file);
    perf_processes_fini(&printer.processes);
    return error;
}

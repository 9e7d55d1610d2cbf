#include "pgo/image.h"

enum { PAGE_MASK = 4095, LONGEST_INSTRUCTION = 15 };

static const uint64_t size_limit = UINT32_MAX - PAGE_MASK;

static bool is_code_segment(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

static struct error *measure(struct image *image)
{
    const struct elf_file *file = image->file;
    uint64_t end = 0;
    vector_each (segment, &file->segments) {
        uint64_t start = segment->p_vaddr & ~(uint64_t)PAGE_MASK;
        if (segment->p_type == PT_LOAD && !image->first_loadable)
            image->first_loadable = start;
        if (!is_code_segment(segment))
            continue;
        if (segment->p_filesz > file->size - MIN(segment->p_offset, file->size))
            return error_new("%s: its code runs past the end of the file", file->path);
        image->base = end ? image->base : start;
        end = MAX(end, segment->p_vaddr + segment->p_filesz);
    }
    if (!end)
        return error_new("%s: holds no loadable code; name the linked program or library", file->path);
    if (end - image->base > size_limit)
        return error_new("%s: its code is spread over more than 4 GB", file->path);
    image->origin = image->base - SPOT_FIRST;
    image->end = (spot)(end - image->origin);
    return NULL;
}

// Where the symbol's section ends, if that is one of code. Calls through the PLT count as leaving the binary.
static uint64_t code_section_end(const struct elf_file *file, const GElf_Sym *symbol, size_t plt)
{
    GElf_Shdr header;
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE || symbol->st_shndx == plt ||
        !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) || !(header.sh_flags & SHF_EXECINSTR))
        return 0;
    return header.sh_addr + header.sh_size;
}

static int compare_stretches(const void *left, const void *right)
{
    return COMPARE(((const struct stretch *)left)->start, ((const struct stretch *)right)->start);
}

static void read_symbols(struct image *image, const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Scn *plt = elf_file_section(file, ".plt", &header);
    struct elf_symbols symbols = elf_file_symbols(file, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++) {
        GElf_Sym symbol;
        const char *name = elf_symbols_get(&symbols, i, &symbol);
        image->is_flow_sensitive |= strcmp(name, "__llvm_fs_discriminator__") == 0;
        spot start = image_clamp(image, symbol.st_value);
        spot end = image_clamp(image, code_section_end(file, &symbol, plt ? elf_ndxscn(plt) : 0));
        if (start >= SPOT_FIRST && start < end)
            vector_push(&image->stretches, (struct stretch){start, end, name});
    }
    vector_sort(&image->stretches, compare_stretches);
    for (size_t i = 1; i < image->stretches.count; i++) {
        struct stretch *earlier = &image->stretches.items[i - 1];
        earlier->end = MIN(earlier->end, earlier[1].start);
    }
}

struct error *image_init(struct image *image, const struct elf_file *file, const struct elf_file *debug)
{
    *image = (struct image){.file = file};
    if (file->header.e_machine != EM_X86_64)
        return error_new("%s: not built for x86-64", file->path);
    TRY(measure(image));
    read_symbols(image, file);
    if (!image->stretches.count && debug)
        read_symbols(image, debug);
    if (!image->stretches.count)
        return error_new("%s: has been stripped of its symbols; name the copy that has them", file->path);
    vector_push(&image->steps, (struct step){0});
    image->no_steps = NEW_ARRAY(step_id, STEP_PAGE_SIZE);
    image->step_pages = NEW_ARRAY(step_id *, image->end / STEP_PAGE_SIZE + 1);
    for (size_t page = 0; page <= image->end / STEP_PAGE_SIZE; page++)
        image->step_pages[page] = image->no_steps;
    return NULL;
}

void image_fini(struct image *image)
{
    vector_fini(&image->stretches);
    vector_fini(&image->steps);
    for (size_t page = 0; image->step_pages && page <= image->end / STEP_PAGE_SIZE; page++)
        if (image->step_pages[page] != image->no_steps)
            free(image->step_pages[page]);
    free(image->step_pages);
    free(image->no_steps);
}

static enum step_kind kind_of(const struct instruction *instruction)
{
    if (instruction->flow == FLOW_JUMP)
        return instruction->is_indirect ? STEP_INDIRECT_JUMP : STEP_JUMP;
    return instruction->flow == FLOW_CALL ? STEP_CALL : instruction->is_return ? STEP_RETURN : STEP_PLAIN;
}

static void decode_stretch(struct image *image, struct stretch *stretch)
{
    stretch->is_decoded = true;
    uint64_t start = image_address(image, stretch->start);
    struct cursor bytes = elf_file_at(image->file, start);
    struct code_view code = {bytes.at, start, cursor_left(&bytes)};
    for (spot at = stretch->start; at < stretch->end;) {
        struct instruction instruction;
        if (!code_decode(code, image_address(image, at), &instruction)) {
            at++;
            continue;
        }
        // LLVM counts a lock prefix as an instruction, and a context's total is a count of instructions.
        uint8_t length = instruction.starts_with_lock ? 1 : instruction.length;
        if (image->step_pages[at / STEP_PAGE_SIZE] == image->no_steps)
            image->step_pages[at / STEP_PAGE_SIZE] = NEW_ARRAY(step_id, STEP_PAGE_SIZE);
        *image_slot(image, at) = (step_id)image->steps.count;
        vector_push(&image->steps, (struct step){at, length, (uint8_t)kind_of(&instruction)});
        at += length;
    }
}

step_id image_decode(struct image *image, spot at)
{
    size_t after = at < SPOT_FIRST ? 0 : vector_count_up_to(&image->stretches, start, at);
    if (after && !image->stretches.items[after - 1].is_decoded)
        decode_stretch(image, &image->stretches.items[after - 1]);
    return *image_slot(image, at);
}

spot image_call_before(struct image *image, spot at)
{
    step_id id = image_step(image, at);
    if (!id)
        return SPOT_NONE;
    struct step before = image_get(image, id - 1);
    for (spot back = 1; before.at + before.length != at && back <= MIN(at, LONGEST_INSTRUCTION); back++)
        before = image_get(image, image_step(image, at - back));
    return before.kind == STEP_CALL && before.at + before.length == at ? before.at : SPOT_NONE;
}

bool image_is_straight(struct image *image, spot first, spot last)
{
    if (first < SPOT_FIRST || first > last)
        return false;
    image_each (id, image, first, last - 1) {
        enum step_kind kind = image_get(image, id).kind;
        if (kind == STEP_CALL || kind == STEP_RETURN || kind == STEP_JUMP)
            return false;
    }
    return true;
}

bool image_load_bias(const struct image *image, uint64_t start, uint64_t offset, uint64_t *bias)
{
    // Linkers let segments share a page of the file. A mapping that starts on such a page is of the later one.
    bool is_found = false;
    vector_each (segment, &image->file->segments)
        if (is_code_segment(segment) && offset >= (segment->p_offset & ~(uint64_t)PAGE_MASK) &&
            offset < segment->p_offset + segment->p_filesz) {
            *bias = start - offset - (segment->p_vaddr - segment->p_offset);
            is_found = true;
        }
    return is_found;
}

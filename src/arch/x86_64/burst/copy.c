// Unlike a stub, the cache may lie out of reach of the code's data, sends each branch through its dispatcher, and must
// be able to give a thread back at any instruction. So only the plainest instructions are copied as assemble.c moves
// them.
#include "arch/burst.h"
#include "arch/x86_64/burst/borrowed.h"
#include "arch/x86_64/instruction.h"

extern const uint8_t burst_log_entry[], burst_log_saved[], burst_lookup_entry[], burst_lookup_saved[],
    burst_dispatcher_end[];

_Static_assert(offsetof(struct burst_state, next) == BURST_NEXT && sizeof(struct burst_state) == BURST_LOG &&
                   BURST_LOG + BURST_LENGTH_LIMIT * sizeof(struct burst_record) <= BURST_TABLE &&
                   BURST_TABLE + BURST_BUCKETS * sizeof(uint64_t) <= BURST_DATA_SIZE,
               "the dispatcher's view of the cache");

struct original {
    uint64_t address, end;
    const uint8_t *bytes;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *bytes, size_t size, struct original *out)
{
    out->bytes = bytes;
    return instruction_decode((struct code_view){bytes, 0, size}, 0, &out->decoded, out->operands);
}

// ---- Pieces of code ----

static void mark(struct burst_piece *out, uint64_t original, uint8_t borrowed)
{
    out->marks[out->mark_count++] = (struct burst_mark){out->code.address + out->code.size, original, borrowed};
}

enum { STORE = 0x89, LOAD = 0x8b };

// Between a register and a word of the state.
static void move(struct burst_piece *out, uint8_t opcode, uint8_t number, size_t offset)
{
    PUT(&out->code, 0x48, opcode, (uint8_t)(number << 3 | 5));
    assemble_distance(&out->code, out->cache + offset);
}

static void set(struct burst_piece *out, uint8_t number, uint64_t value)
{
    PUT(&out->code, 0x48, (uint8_t)(0xb8 + number));
    put(&out->code, &value, sizeof(value));
}

static void borrow_rcx(struct burst_piece *out, uint64_t original)
{
    mark(out, original, BORROWED_NONE);
    move(out, STORE, NUMBER_RCX, BURST_SAVED);
    mark(out, original, BORROWED_RCX);
}

static uint64_t in_dispatcher(const struct burst_piece *out, const uint8_t *label)
{
    return out->cache + BURST_DATA_SIZE + (uint64_t)(label - burst_log_entry);
}

static void go_to_dispatcher(struct burst_piece *out, const uint8_t *entry)
{
    assemble_jump(&out->code, in_dispatcher(out, entry));
}

static void log_branch(struct burst_piece *out, const struct original *branch, enum branch_kind kind)
{
    struct burst_record record = {branch->address & ((1UL << 56) - 1), kind & 0xfU, branch->decoded.length & 0xfU};
    uint64_t word = 0;
    memcpy(&word, &record, sizeof(word));
    set(out, NUMBER_RCX, word);
    go_to_dispatcher(out, burst_log_entry);
}

struct code_view burst_dispatcher(void)
{
    return (struct code_view){burst_log_entry, 0, (uint64_t)(burst_dispatcher_end - burst_log_entry)};
}

void burst_mark_dispatcher(struct burst_piece *out)
{
    const uint8_t *const labels[] = {burst_log_entry, burst_log_saved, burst_lookup_entry, burst_lookup_saved};
    for (size_t i = 0; i < sizeof(labels) / sizeof(*labels); i++)
        out->marks[out->mark_count++] =
            (struct burst_mark){in_dispatcher(out, labels[i]), 0, i % 2 ? BORROWED_ALL : BORROWED_RCX};
}

static void set_next(struct burst_piece *out, uint64_t address)
{
    borrow_rcx(out, address);
    set(out, NUMBER_RCX, address);
    move(out, STORE, NUMBER_RCX, BURST_NEXT);
}

void burst_continue_at(struct burst_piece *out, uint64_t address)
{
    set_next(out, address);
    go_to_dispatcher(out, burst_lookup_entry);
    out->ends_block = true;
}

// ---- Branches ----

static void copy_conditional(struct burst_piece *out, const struct original *branch)
{
    const ZydisDecodedInstruction *decoded = &branch->decoded;
    mark(out, branch->address, BORROWED_NONE);
    if (decoded->address_width == 32) // jecxz, and a loop on ecx
        PUT(&out->code, 0x67);
    bool is_near = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F;
    PUT(&out->code, (uint8_t)(is_near ? decoded->opcode - 0x10 : decoded->opcode), SHORT_JUMP_SIZE);
    mark(out, branch->end, BORROWED_NONE);
    PUT(&out->code, 0xeb, 0);
    size_t taken = out->code.size;
    set_next(out, out->target);
    log_branch(out, branch, BRANCH_CONDITIONAL);
    out->code.bytes[taken - 1] = (uint8_t)(out->code.size - taken);
}

// Loads rcx from where an indirect branch takes its target.
static void load_target(struct burst_piece *out, const struct original *branch)
{
    const ZydisDecodedInstruction *decoded = &branch->decoded;
    bool is_relative = decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5;
    if (is_relative)
        set(out, NUMBER_RCX, branch->end + (uint64_t)decoded->raw.disp.value);
    if (decoded->attributes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS))
        PUT(&out->code, decoded->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS ? 0x64 : 0x65);
    if (decoded->address_width == 32)
        PUT(&out->code, 0x67);
    if (is_relative) {
        PUT(&out->code, 0x48, LOAD, NUMBER_RCX << 3 | NUMBER_RCX);
        return;
    }
    size_t modrm = decoded->raw.modrm.offset;
    PUT(&out->code, (uint8_t)(0x48 | decoded->raw.rex.X << 1 | decoded->raw.rex.B), LOAD,
        (uint8_t)((branch->bytes[modrm] & 0xc7) | NUMBER_RCX << 3));
    put(&out->code, branch->bytes + modrm + 1, decoded->length - modrm - 1);
}

static void copy_jump_or_call(struct burst_piece *out, const struct original *branch)
{
    bool is_direct = branch->decoded.raw.imm[0].is_relative;
    borrow_rcx(out, branch->address);
    if (is_direct)
        set(out, NUMBER_RCX, out->target);
    else
        load_target(out, branch);
    move(out, STORE, NUMBER_RCX, BURST_NEXT);
    if (!out->is_call) {
        log_branch(out, branch, is_direct ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP);
        return;
    }
    set(out, NUMBER_RCX, branch->end);
    PUT(&out->code, 0x50 + NUMBER_RCX); // push
    mark(out, 0, BORROWED_RCX);
    log_branch(out, branch, is_direct ? BRANCH_CALL : BRANCH_INDIRECT_CALL);
}

static void copy_return(struct burst_piece *out, const struct original *branch)
{
    mark(out, branch->address, BORROWED_NONE);
    PUT(&out->code, 0x8f, 0x05); // pop
    assemble_distance(&out->code, out->cache + BURST_NEXT);
    borrow_rcx(out, 0);
    log_branch(out, branch, BRANCH_RETURN);
}

static bool copy_branch(struct burst_piece *out, const struct original *branch)
{
    const ZydisDecodedInstruction *decoded = &branch->decoded;
    ZydisInstructionCategory category = decoded->meta.category;
    // Processors differ on what a branch with an operand-size prefix does.
    bool is_narrow = (decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !decoded->raw.rex.W;
    if (is_narrow || decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_NONE || decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
        (category == ZYDIS_CATEGORY_RET && decoded->opcode != 0xc3))
        return false;
    out->target = decoded->raw.imm[0].is_relative ? branch->end + (uint64_t)decoded->raw.imm[0].value.s : 0;
    out->is_call = category == ZYDIS_CATEGORY_CALL;
    out->ends_block = category != ZYDIS_CATEGORY_COND_BR;
    if (category == ZYDIS_CATEGORY_RET)
        copy_return(out, branch);
    else if (out->ends_block)
        copy_jump_or_call(out, branch);
    else
        copy_conditional(out, branch);
    return true;
}

// ---- Other instructions ----

static bool uses(const struct original *original, ZydisRegister whole)
{
    for (size_t i = 0; i < original->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &original->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && register_is_part_of(operand->reg.value, whole))
            return true;
    }
    return false;
}

static bool has_base(const struct original *original, ZydisRegister base)
{
    for (size_t i = 0; i < original->decoded.operand_count; i++)
        if (original->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY && original->operands[i].mem.base == base)
            return true;
    return false;
}

// The cache may lie far from the operand, so a register that the instruction does not use takes the place of rip.
static bool copy_relative(struct burst_piece *out, const struct original *original)
{
    const ZydisDecodedInstruction *decoded = &original->decoded;
    uint8_t number = NUMBER_RDI;
    while (number >= NUMBER_RBX && (number == NUMBER_RSP || uses(original, ZYDIS_REGISTER_RAX + number)))
        number--;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    memcpy(bytes, original->bytes, decoded->length);
    bytes[decoded->raw.modrm.offset] = (uint8_t)(0x80 | decoded->raw.modrm.reg << 3 | number);
    memset(bytes + decoded->raw.disp.offset, 0, sizeof(uint32_t));
    // A prefix may turn that register into another.
    struct original changed;
    if (number < NUMBER_RBX || !decode(bytes, decoded->length, &changed) ||
        !has_base(&changed, ZYDIS_REGISTER_RAX + number))
        return false;
    size_t slot = BURST_SAVED + SAVED_OTHER * sizeof(uint64_t);
    mark(out, original->address, BORROWED_NONE);
    move(out, STORE, number, slot);
    mark(out, original->address, number);
    set(out, number, original->end + (uint64_t)decoded->raw.disp.value);
    put(&out->code, bytes, decoded->length);
    mark(out, original->end, number);
    move(out, LOAD, number, slot);
    return true;
}

static bool must_run_in_place(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_POPF: // it may turn single-stepping on
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_WRPKRU: // it may lock the cache's data
    case ZYDIS_MNEMONIC_ENCLU:
        return true;
    default:
        return decoded->meta.category == ZYDIS_CATEGORY_SYSCALL || decoded->meta.category == ZYDIS_CATEGORY_SYSRET ||
               decoded->meta.category == ZYDIS_CATEGORY_INTERRUPT;
    }
}

bool burst_copy_instruction(struct burst_piece *out, struct code_view code, uint64_t address)
{
    struct original original;
    if (!code_holds(code, address) ||
        !decode(code.bytes + (address - code.address), code.address + code.size - address, &original) ||
        must_run_in_place(&original.decoded))
        return false;
    out->length = original.decoded.length;
    original.address = address;
    original.end = address + out->length;
    ZydisInstructionCategory category = original.decoded.meta.category;
    if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_CALL ||
        category == ZYDIS_CATEGORY_RET)
        return copy_branch(out, &original);
    if (original.decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        return has_base(&original, ZYDIS_REGISTER_RIP) && copy_relative(out, &original);
    mark(out, address, BORROWED_NONE);
    put(&out->code, original.bytes, out->length);
    return true;
}

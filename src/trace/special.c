#include "trace/special.h"

#include "base/text.h"

// Of functions with several names, one is enough here unless it has an `import_role`.
static const struct known_function {
    const char *name;
    enum module_kind home;
    enum role role, import_role;
} known_functions[] = {
    {"jump_fcontext", MODULE_ORDINARY, ROLE_SWITCH},
    {"ontop_fcontext", MODULE_ORDINARY, ROLE_SWITCH},
    {"make_fcontext", MODULE_ORDINARY, ROLE_MAKE_FCONTEXT},
    // Later releases of Boost hide those three behind these.
    {"_ZN5boost7context6detail13jump_fcontextEPvS2_", MODULE_ORDINARY, ROLE_SWITCH},
    {"_ZN5boost7context6detail14ontop_fcontextEPvS2_PFNS1_10transfer_tES3_E", MODULE_ORDINARY, ROLE_SWITCH},
    {"_ZN5boost7context6detail13make_fcontextEPvmPFvNS1_10transfer_tEE", MODULE_ORDINARY, ROLE_MAKE_FCONTEXT},
    {"_Unwind_ForcedUnwind", MODULE_ORDINARY, ROLE_FORCED_UNWIND},
    {"_Unwind_Find_FDE", MODULE_ORDINARY, ROLE_FIND_FRAME},
    {"_dl_debug_state", MODULE_LOADER, ROLE_LOADER},
    {"__monstartup", MODULE_LIBC, ROLE_OMIT},
    {"_mcleanup", MODULE_LIBC, ROLE_OMIT},
    {"dlopen", MODULE_LIBC, ROLE_READS_CALLER, ROLE_READS_CALLER},
    {"dlmopen", MODULE_LIBC, ROLE_READS_CALLER, ROLE_READS_CALLER},
    {"dlsym", MODULE_LIBC, ROLE_DLSYM, ROLE_DLSYM},
    {"dlvsym", MODULE_LIBC, ROLE_DLSYM, ROLE_DLSYM},
    {"_dl_find_object", MODULE_LIBC, ROLE_FIND_OBJECT},
    {"backtrace", MODULE_LIBC, ROLE_BACKTRACE},
    {"setjmp", MODULE_LIBC, ROLE_SETJMP, ROLE_SETJMP},
    {"_setjmp", MODULE_LIBC, ROLE_SETJMP, ROLE_SETJMP},
    {"__sigsetjmp", MODULE_LIBC, ROLE_SETJMP, ROLE_SETJMP},
    {"getcontext", MODULE_LIBC, ROLE_SETJMP, ROLE_SETJMP},
    {"longjmp", MODULE_LIBC, ROLE_LONGJMP},
    {"__longjmp_chk", MODULE_LIBC, ROLE_LONGJMP},
    {"swapcontext", MODULE_LIBC, ROLE_SWITCH},
    {"setcontext", MODULE_LIBC, ROLE_SWITCH},
    {"makecontext", MODULE_LIBC, ROLE_MAKECONTEXT},
    {"sigaltstack", MODULE_LIBC, ROLE_SIGALTSTACK},
    {"_Fork", MODULE_LIBC, ROLE_FORK},
    {"vfork", MODULE_LIBC, ROLE_VFORK, ROLE_SETJMP},
    {"__vfork", MODULE_LIBC, ROLE_VFORK, ROLE_SETJMP},
    {"execve", MODULE_LIBC, ROLE_EXECVE},
    {"execveat", MODULE_LIBC, ROLE_EXECVEAT},
    {"fexecve", MODULE_LIBC, ROLE_FEXECVE},
    {"_exit", MODULE_LIBC, ROLE_EXIT},
    {"prctl", MODULE_LIBC, ROLE_PRCTL},
    {"getrlimit", MODULE_LIBC, ROLE_GETRLIMIT},
    {"setrlimit", MODULE_LIBC, ROLE_SETRLIMIT},
    {"prlimit", MODULE_LIBC, ROLE_PRLIMIT},
    {"mmap", MODULE_LIBC, ROLE_CHANGES_MEMORY},
    {"munmap", MODULE_LIBC, ROLE_CHANGES_MEMORY},
    {"mremap", MODULE_LIBC, ROLE_CHANGES_MEMORY},
    {"mprotect", MODULE_LIBC, ROLE_CHANGES_MEMORY},
    {"pkey_mprotect", MODULE_LIBC, ROLE_CHANGES_MEMORY},
    {"madvise", MODULE_LIBC, ROLE_MADVISE},
    {"syscall", MODULE_LIBC, ROLE_SYSCALL},
};

#define EACH_KNOWN(known)                                                                                           \
    for (const struct known_function *known = known_functions; known < known_functions + COUNT_OF(known_functions); \
         known++)

char *special_without_version(const char *name)
{
    const char *version = strchr(name, '@');
    return version ? memory_require(strndup(name, (size_t)(version - name))) : NULL;
}

// A name may end in @VERSION.
static bool is_named(const char *name, const char *wanted)
{
    if (*name != *wanted)
        return false;
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '@');
}

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*name == *prefixes[i] && text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

static bool has_export(const struct exports *exports, const char *name)
{
    Elf64_Sym symbol;
    return exports_find(exports, name, &symbol);
}

enum module_kind special_module_kind(const struct elf_file *file, const struct exports *exports, bool is_executable)
{
    GElf_Shdr section;
    if (elf_file_section(file, ".note.go.buildid", &section) || elf_file_section(file, ".go.buildinfo", &section) ||
        (!is_executable && has_export(exports, "__sanitizer_set_report_path")))
        return MODULE_FOREIGN;
    if (has_export(exports, "gnu_get_libc_version"))
        return MODULE_LIBC;
    return has_export(exports, "_dl_debug_state") ? MODULE_LOADER : MODULE_ORDINARY;
}

bool special_module_has_roles(enum module_kind kind, const struct exports *exports)
{
    EACH_KNOWN(known)
    if (known->home == kind && has_export(exports, known->name))
        return true;
    return false;
}

enum role special_role(enum module_kind kind, const char *name)
{
    EACH_KNOWN(known)
    if (known->home == kind && is_named(name, known->name))
        return known->role;
    return ROLE_NONE;
}

enum import_kind special_import(const char *name, enum role *role)
{
    static const char *const counters[] = {"mcount", "_mcount", "__fentry__"};
    static const char *const skipped[] = {
        "__libc_start_main", "__gmon_start__", "__cxa_finalize", "__monstartup",     "_mcleanup",
        "__tls_get_addr",    "_ITM_",          "__morestack",    "__sanitizer_cov_",
    };
    *role = strcmp(name, "__cyg_profile_func_enter") == 0  ? ROLE_HOOK_ENTER
            : strcmp(name, "__cyg_profile_func_exit") == 0 ? ROLE_HOOK_EXIT
                                                           : ROLE_NONE;
    if (*role)
        return IMPORT_HOOK;
    EACH_KNOWN(known)
    if (is_named(name, known->name))
        *role = known->import_role;
    if (text_in(name, counters, COUNT_OF(counters)))
        return IMPORT_MCOUNT;
    return starts_with_any(name, skipped, COUNT_OF(skipped)) ? IMPORT_SKIPPED : IMPORT_ORDINARY;
}

bool special_is_tool_function(const char *name)
{
    static const char *const prefixes[] = {"sanitizer", "interceptor_", "_interceptor_", "interception",
                                           "asan",      "hwasan",       "lsan",          "msan",
                                           "tsan",      "ubsan",        "xray"};
    const char *word = text_starts_with(name, "_ZN") ? name + 3 + strspn(name + 3, "K0123456789") : name;
    return text_starts_with(word, "__") && starts_with_any(word + 2, prefixes, COUNT_OF(prefixes));
}

bool special_is_trampoline(const char *name)
{
    static const char *const prefixes[] = {
        "__x86_indirect_thunk", "__x86_return_thunk", "__llvm_retpoline", "__llvm_lvi_thunk", "__morestack",
        "__rust_probestack",    "__fentry__",         "_mcount",          "__tls_get_addr"};
    return starts_with_any(name, prefixes, COUNT_OF(prefixes)) || is_named(name, "mcount");
}

bool special_marks_foreign_code(const char *name)
{
    return is_named(name, "caml_start_program") || is_named(name, "StgRun");
}

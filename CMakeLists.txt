cmake_minimum_required(VERSION 3.22)
project(calltrie VERSION 0.1.0 LANGUAGES C ASM)

include(GNUInstallDirs)
option(CALLTRIE_WERROR "Treat warnings as errors" OFF)
set(CALLTRIE_SANITIZE "" CACHE STRING "The sanitizers to build with, as -fsanitize takes them")
option(CALLTRIE_FUZZ "Build the libFuzzer target; needs clang" OFF)
option(CALLTRIE_TESTS "Build the unit tests" OFF)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include_directories(src)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
    -Wno-missing-field-initializers -Wno-sign-conversion $<$<BOOL:${CALLTRIE_WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libelf libdw libzstd liblzma libxxhash libmd yaml-0.1 zlib ncursesw)
find_library(ZYDIS Zydis REQUIRED)
find_library(IBERTY iberty REQUIRED)

# The part inside the traced process. It calls nothing in libc and leaves the vector registers alone.
file(GLOB runtime_sources CONFIGURE_DEPENDS src/runtime/*.c src/arch/x86_64/*.S)
add_library(calltrie-runtime SHARED ${runtime_sources})
target_compile_options(calltrie-runtime PRIVATE
    $<$<COMPILE_LANGUAGE:C>:-O2 -fvisibility=hidden -mgeneral-regs-only -ffreestanding -fno-stack-protector
    -ftls-model=initial-exec -fcf-protection=none -U_FORTIFY_SOURCE -fasynchronous-unwind-tables>
    $<$<COMPILE_LANG_AND_ID:C,GNU>:-fno-tree-loop-distribute-patterns>)
target_link_options(calltrie-runtime PRIVATE -nostartfiles
    LINKER:-z,initfirst LINKER:-z,now LINKER:-z,defs LINKER:-z,nodelete)
# See src/runtime/debugger.c.
add_custom_command(TARGET calltrie-runtime POST_BUILD COMMAND ${CMAKE_OBJCOPY} $<TARGET_FILE:calltrie-runtime>
    --globalize-symbol=__jit_debug_descriptor --globalize-symbol=__jit_debug_register_code)

# The scripts and styles of the pages that calltrie writes, as C strings: see src/views/assets.h.
file(GLOB assets CONFIGURE_DEPENDS src/views/assets/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(asset_source "#include \"views/assets.h\"\n")
foreach(asset ${assets})
    get_filename_component(name ${asset} NAME)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(READ ${asset} digits HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escapes ${digits})
    string(APPEND asset_source "const char asset_${name}[] = \"${escapes}\";\n")
endforeach()
file(CONFIGURE OUTPUT assets.c CONTENT "${asset_source}" @ONLY)

# Everything else but the command line.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c src/arch/x86_64/burst/*.S)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli|runtime)/[^/]*$")
add_library(calltrie-core STATIC ${core_sources} ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
target_link_libraries(calltrie-core PUBLIC PkgConfig::LIBRARIES ${ZYDIS} ${IBERTY} Threads::Threads m)
file(RELATIVE_PATH runtime_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/calltrie)
target_compile_definitions(calltrie-core PUBLIC
    CALLTRIE_VERSION="${PROJECT_VERSION}" RUNTIME_FOLDER="${runtime_folder}")
# Pairs of words that are packed into a vector soon after they were stored make the hot loops stall.
target_compile_options(calltrie-core PUBLIC $<$<C_COMPILER_ID:GNU>:-fvect-cost-model=dynamic -fno-tree-slp-vectorize>)
if(CALLTRIE_SANITIZE)
    set(sanitizers -fsanitize=${CALLTRIE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_compile_options(calltrie-core PUBLIC ${sanitizers})
    target_link_options(calltrie-core PUBLIC ${sanitizers})
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(calltrie ${cli_sources})
# The whole library, so that two functions of one name do not link.
target_link_libraries(calltrie PRIVATE -Wl,--whole-archive calltrie-core -Wl,--no-whole-archive)
add_dependencies(calltrie calltrie-runtime)

if(CALLTRIE_FUZZ)
    list(FILTER cli_sources EXCLUDE REGEX "/main.c$")
    add_executable(fuzz tests/fuzz/target.c ${cli_sources})
    target_compile_definitions(calltrie-core PUBLIC CALLTRIE_FUZZ)
    # target.c decides which overflows of a pointer end the run.
    target_compile_options(calltrie-core PUBLIC -fsanitize=fuzzer-no-link -fsanitize-recover=pointer-overflow)
    target_link_libraries(fuzz PRIVATE calltrie-core -fsanitize=fuzzer)
    target_link_options(fuzz PRIVATE
        LINKER:--wrap=file_map_init,--wrap=file_map_fini,--wrap=__ubsan_handle_pointer_overflow)
endif()

if(CALLTRIE_TESTS)
    pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
    file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
    foreach(source ${unit_tests})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE calltrie-core PkgConfig::CMOCKA)
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY unit)
    endforeach()
endif()

add_custom_command(OUTPUT share/man/man1/calltrie.1 DEPENDS calltrie cmake/reference.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:calltrie> -DFOLDER=${CMAKE_BINARY_DIR}/share
        -P ${CMAKE_SOURCE_DIR}/cmake/reference.cmake)
add_custom_target(reference ALL DEPENDS share/man/man1/calltrie.1)

install(TARGETS calltrie)
install(DIRECTORY ${CMAKE_BINARY_DIR}/share/ TYPE DATA)
install(TARGETS calltrie-runtime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/calltrie)
install(FILES include/calltrie.h TYPE INCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The calltrie project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Call-path profiler for native Linux programs")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
include(CPack)

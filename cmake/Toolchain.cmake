# Compiler and linker settings that every target shares.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Most of a compile goes on headers, so a target's files are joined into one. Their private names must
# not clash.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wno-sign-conversion
                    $<$<COMPILE_LANGUAGE:CXX>:-Wnon-virtual-dtor> -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlaps in plain std::string concatenation.
  add_compile_options(-Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # By default it spends up to a third of its time on collecting its garbage.
  add_compile_options(--param=ggc-min-heapsize=1048576)
else()
  # Clang finds a deprecated call inside libstdc++ 12's stable_sort.
  add_compile_options(-Wno-deprecated-declarations -Wthread-safety)
endif()
# The worker's build ID is the compiler's identity in every key.
add_link_options(LINKER:--build-id=sha1 LINKER:--gc-sections LINKER:--as-needed)

# -O3 makes nothing here faster, and is slower to build.
add_compile_options($<$<CONFIG:Release>:-O2>)

# For the large programs, which it links several times as fast.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold JITKEEP_HAS_MOLD)
set(JITKEEP_QUICK_TO_LINK $<$<BOOL:${JITKEEP_HAS_MOLD}>:-fuse-ld=mold>)

if(JITKEEP_SANITIZE)
  add_compile_options(-fsanitize=${JITKEEP_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${JITKEEP_SANITIZE} ${JITKEEP_QUICK_TO_LINK})
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # That check reads the bytes before a callee, and a kernel may be the first thing in its mapping.
  add_compile_options(-fno-sanitize=function)
endif()

find_program(JITKEEP_CCACHE ccache)
if(JITKEEP_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_NOHASHDIR=1 ${JITKEEP_CCACHE})
endif()

# The build tree has the shape of an installed tree, so helpers are found the same way in both.
set(JITKEEP_HELPER_SUBDIR libexec/jitkeep)
set(JITKEEP_HELPER_OUTPUT ${PROJECT_BINARY_DIR}/${JITKEEP_HELPER_SUBDIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# For code whose own speed does not matter, where optimising harder only slows the build.
set(JITKEEP_QUICK_TO_BUILD $<$<NOT:$<CONFIG:Debug>>:-O1>)

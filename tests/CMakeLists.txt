find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

set(JITKEEP_REQUEST_TRACE ${PROJECT_SOURCE_DIR}/../shared/traces/AzureLLMInferenceTrace_conv.csv
    CACHE FILEPATH "Microsoft's Azure LLM inference trace of 2023; what needs it is skipped without it")

add_library(jitkeep_test_helpers STATIC
  helpers/environment.cpp helpers/main.cpp helpers/process.cpp)
target_include_directories(jitkeep_test_helpers PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(jitkeep_test_helpers PUBLIC jitkeep_support GTest::gmock rapidcheck)
# For source_file(). Were it compiled in, no two checkouts could share objects in ccache.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/source_dir.txt ${PROJECT_SOURCE_DIR})

# jitkeep_test_objects(NAME SOURCES ... [USES ...]): test code that several programs link.
function(jitkeep_test_objects name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_library(${name} OBJECT ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC jitkeep_test_helpers ${arg_USES})
  # Several times quicker to build. The code under test keeps its own options.
  target_compile_options(${name} PRIVATE -O0)
  # Assertions name their file. By a relative path, checkouts share the objects in ccache.
  target_compile_options(${name} PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
  if(JITKEEP_SANITIZE MATCHES undefined)
    target_compile_options(${name} PRIVATE -fno-sanitize=undefined)
  endif()
endfunction()

# jitkeep_test(NAME SOURCES ... USES ... [NEEDS ...] [PREFIX TEXT]): NEEDS names programs that the
# tests start, and PREFIX goes before their names.
function(jitkeep_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PREFIX" "SOURCES;USES;NEEDS")
  jitkeep_test_objects(${name}_objects SOURCES ${arg_SOURCES} USES ${arg_USES})
  add_executable(${name})
  target_link_libraries(${name} PRIVATE ${name}_objects ${arg_USES})
  # One level down, like bin/, so that the tests find the helper programs.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  if(arg_NEEDS)
    add_dependencies(${name} ${arg_NEEDS})
  endif()
  gtest_discover_tests(${name} TEST_PREFIX "${arg_PREFIX}" DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

# jitkeep_test_program(NAME SOURCE): a user of the library that tests start.
function(jitkeep_test_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE jitkeep Threads::Threads)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

add_subdirectory(support)
add_subdirectory(policies)
add_subdirectory(cache)
if(NOT JITKEEP_BUILD_RUNTIME)
  return()
endif()

add_subdirectory(jit)
jitkeep_test_objects(test_reference SOURCES reference/random_program.cpp reference/reference.cpp)
add_subdirectory(runtime)
add_subdirectory(faults)
if(JITKEEP_BUILD_PYTHON)
  add_subdirectory(python)
  add_subdirectory(released)
endif()
if(JITKEEP_BUILD_TOOLS)
  add_subdirectory(fuzz)
  add_subdirectory(tools)
endif()
if(JITKEEP_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

# A program without the sanitizer cannot link a library that has it.
if(JITKEEP_BUILD_TOOLS AND NOT JITKEEP_SANITIZE)
  add_test(NAME InstalledTree.ServesAnotherProjectAfterItIsMoved
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/install/check.sh ${PROJECT_SOURCE_DIR}
                   ${PROJECT_BINARY_DIR})
endif()

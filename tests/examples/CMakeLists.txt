set(JITKEEP_REQUEST_TRACE ${PROJECT_SOURCE_DIR}/../shared/traces/AzureLLMInferenceTrace_conv.csv
    CACHE FILEPATH "Microsoft's Azure LLM inference trace of 2023; its test is skipped without it")

jitkeep_test(examples_test SOURCES demo_test.cpp
             USES jitkeep_demo_input nlohmann_json::nlohmann_json NEEDS jitkeep-demo)
target_compile_definitions(examples_test_objects
                           PRIVATE JITKEEP_REQUEST_TRACE="${JITKEEP_REQUEST_TRACE}")

add_test(NAME OnednnPlans.AreRightAndEvictedUnderTheLimit COMMAND jitkeep-onednn-plans)
set_tests_properties(OnednnPlans.AreRightAndEvictedUnderTheLimit PROPERTIES
  ENVIRONMENT "JITKEEP_MEMORY_LIMIT=4MiB;OMP_NUM_THREADS=1"
  PASS_REGULAR_EXPRESSION "1200 +600 +[0-9][0-9]?[0-9]? +[34]\\.[0-9] ")

add_test(NAME CudaKernelExample.CompilesOrRuns COMMAND jitkeep-cuda-kernel)
set_tests_properties(CudaKernelExample.CompilesOrRuns PROPERTIES
  ENVIRONMENT JITKEEP_DISK_LIMIT=0 SKIP_REGULAR_EXPRESSION "there is no NVRTC"
  PASS_REGULAR_EXPRESSION "_Z4rampIfEvPT_i, [0-9]+ bytes|The mean is 249.75")

# A short run of each workload must reach its answer, with only so many compiles.
foreach(run "variational;40;3;match" "hmc;2;1;matches" "lstm;200;2;has learned" "cnn;2;2;has learned"
            "step;31;6;has learned")
  list(POP_FRONT run workload count compiles verdict)
  add_test(NAME Workloads.${workload} COMMAND jitkeep-${workload} ${count})
  set_tests_properties(Workloads.${workload} PROPERTIES ENVIRONMENT JITKEEP_DISK_LIMIT=0
    PASS_REGULAR_EXPRESSION " ${count} +${compiles} +0\\.000 [ .0-9]+\nThe [0-9 ]*[A-Za-z]+ ${verdict}"
    FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error|jitkeep: warning")
endforeach()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md)
file(READ ${PROJECT_SOURCE_DIR}/README.md rest)
while(rest MATCHES "```cpp\n([^`]*)```(.*)")
  string(APPEND readme_code "${CMAKE_MATCH_1}")
  set(rest "${CMAKE_MATCH_2}")
endwhile()
configure_file(readme.cpp.in readme.cpp @ONLY)
add_library(readme OBJECT ${CMAKE_CURRENT_BINARY_DIR}/readme.cpp)
target_link_libraries(readme PRIVATE jitkeep)
target_compile_options(readme PRIVATE -O0 -Wno-unused)
set_target_properties(readme PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # It is not for the linter.

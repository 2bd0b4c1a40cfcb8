add_library(jitkeep_fuzz_targets STATIC targets.cpp)
target_link_libraries(jitkeep_fuzz_targets PUBLIC jitkeep_analysis jitkeep_jit)

# Every build compiles the driver, so that the linters see it. Only Clang has libFuzzer to link.
add_library(jitkeep_fuzz_driver OBJECT main.cpp)
target_link_libraries(jitkeep_fuzz_driver PUBLIC jitkeep_fuzz_targets)
if(JITKEEP_SANITIZE MATCHES fuzzer)
  add_executable(jitkeep-fuzz)
  target_link_libraries(jitkeep-fuzz PRIVATE jitkeep_fuzz_driver)
  target_link_options(jitkeep-fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(jitkeep_fuzz_targets PRIVATE -O0)
endif()

jitkeep_test(fuzz_test SOURCES seeds_test.cpp USES jitkeep_fuzz_targets)

jitkeep_test_program(jitkeep-test-patient patient.cpp)
jitkeep_test(tools_test
  SOURCES bundle_test.cpp cachectl_test.cpp doctor_test.cpp live_test.cpp simulate_test.cpp
  USES jitkeep_analysis jitkeep_runtime nlohmann_json::nlohmann_json
  NEEDS cachectl jitkeep-test-client jitkeep-test-patient)
target_compile_definitions(tools_test_objects PRIVATE JITKEEP_REQUEST_TRACE="${JITKEEP_REQUEST_TRACE}")

# The memory benchmarks, the first two in smaller runs, to catch a leak or a wrong charge.
if(TARGET jitkeep-bench-memory)
  add_test(NAME ResidentMemory.FollowsTheAccountsAndReturnsOnClear
           COMMAND jitkeep-bench-memory kernels 800)
  add_test(NAME ResidentMemory.StaysFlatUnderFreshClosures
           COMMAND jitkeep-bench-memory closures 100000)
  add_test(NAME ResidentMemory.StaysUnderItsLimitOverAThousandNvrtcKernels
           COMMAND jitkeep-bench-memory nvrtc 1000)
  # Every check but the first, whose pages of libraries vary from run to run and show no leak.
  set_tests_properties(ResidentMemory.StaysUnderItsLimitOverAThousandNvrtcKernels
                       PROPERTIES SKIP_REGULAR_EXPRESSION Skipped COST 60
                       PASS_REGULAR_EXPRESSION "maps NVRTC" FAIL_REGULAR_EXPRESSION "anonymous.*MISSED")
endif()

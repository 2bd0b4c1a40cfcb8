jitkeep_test(tools_test SOURCES cachectl_test.cpp USES jitkeep nlohmann_json::nlohmann_json
             NEEDS cachectl)

# Smaller runs of the memory benchmarks, to catch a leak or a wrong charge.
if(JITKEEP_BUILD_BENCHMARKS)
  add_test(NAME ResidentMemory.FollowsTheAccountsAndReturnsOnClear
           COMMAND jitkeep-bench-memory kernels 400)
  add_test(NAME ResidentMemory.StaysFlatUnderFreshClosures
           COMMAND jitkeep-bench-memory closures 100000)
endif()

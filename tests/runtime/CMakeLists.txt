jitkeep_test_objects(test_reference SOURCES random_program.cpp reference.cpp)

foreach(plan a b)
  jitkeep_test_program(jitkeep-test-planner-${plan} planner.cpp)
  target_compile_definitions(jitkeep-test-planner-${plan} PRIVATE PLAN="${plan}")
endforeach()

jitkeep_test(runtime_test
  SOURCES
    array_test.cpp bands_test.cpp bucket_test.cpp cache_test.cpp calling_test.cpp explain_test.cpp
    interrupt_test.cpp limits_test.cpp memory_test.cpp mlir_test.cpp numerics_test.cpp nvrtc_test.cpp
    random_program_test.cpp refusal_test.cpp reporting_test.cpp settings_test.cpp steward_test.cpp
    supply_test.cpp trace_history_test.cpp tracing_test.cpp warm_up_test.cpp
  USES jitkeep_runtime nlohmann_json::nlohmann_json test_reference
  NEEDS jitkeep-mlir jitkeep-nvrtc jitkeep-store jitkeep-test-planner-a jitkeep-test-planner-b)

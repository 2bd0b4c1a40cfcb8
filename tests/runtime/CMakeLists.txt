foreach(plan a b)
  jitkeep_test_program(jitkeep-test-planner-${plan} objects/planner.cpp)
  target_compile_definitions(jitkeep-test-planner-${plan} PRIVATE PLAN="${plan}")
endforeach()

jitkeep_sources(sources ${CMAKE_CURRENT_SOURCE_DIR} "^(cuda|programs)/|planner")
jitkeep_test(runtime_test SOURCES ${sources}
  USES jitkeep_runtime nlohmann_json::nlohmann_json test_reference
  NEEDS jitkeep-mlir jitkeep-nvrtc jitkeep-store jitkeep-test-planner-a jitkeep-test-planner-b)

add_subdirectory(programs)
add_subdirectory(cuda)
add_subdirectory(c)

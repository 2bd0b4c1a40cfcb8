jitkeep_test(runtime_test
  SOURCES
    array_test.cpp memory_test.cpp numerics_test.cpp random_program.cpp random_program_test.cpp
    reference.cpp settings_test.cpp supply_test.cpp tracing_test.cpp
  USES jitkeep_runtime
  NEEDS jitkeep-mlir jitkeep-store)

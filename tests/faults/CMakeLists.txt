add_executable(jitkeep-test-client client.cpp)
target_link_libraries(jitkeep-test-client PRIVATE jitkeep)
target_compile_options(jitkeep-test-client PRIVATE -O0)
set_target_properties(jitkeep-test-client PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

jitkeep_test(faults_test
  SOURCES damage_test.cpp guest_test.cpp process_test.cpp remote_test.cpp resident_test.cpp
  USES jitkeep_runtime
  NEEDS jitkeep-test-client)

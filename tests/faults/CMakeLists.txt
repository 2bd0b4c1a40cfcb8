jitkeep_test_program(jitkeep-test-client client.cpp)
jitkeep_test(faults_test
  SOURCES damage_test.cpp failover_test.cpp guest_test.cpp process_test.cpp remote_test.cpp
          resident_test.cpp tls_test.cpp
  USES jitkeep_runtime
  NEEDS jitkeep-test-client)
if(JITKEEP_BUILD_TOOLS)
  target_sources(faults_test_objects PRIVATE surroundings_test.cpp)
  add_dependencies(faults_test cachectl)
endif()

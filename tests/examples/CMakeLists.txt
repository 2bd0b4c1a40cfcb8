jitkeep_test(examples_test SOURCES demo_test.cpp programs_test.cpp
  USES jitkeep_demo_input nlohmann_json::nlohmann_json
  NEEDS jitkeep-demo jitkeep-onednn-plans jitkeep-cuda-kernel
        jitkeep-variational jitkeep-hmc jitkeep-lstm jitkeep-cnn jitkeep-step)
target_compile_definitions(examples_test_objects
                           PRIVATE JITKEEP_REQUEST_TRACE="${JITKEEP_REQUEST_TRACE}")

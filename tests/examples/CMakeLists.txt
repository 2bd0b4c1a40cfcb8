jitkeep_test(examples_test SOURCES demo_test.cpp programs_test.cpp
  USES jitkeep_demo_input nlohmann_json::nlohmann_json
  NEEDS jitkeep-demo jitkeep-onednn-plans jitkeep-cuda-kernel
        jitkeep-variational jitkeep-hmc jitkeep-lstm jitkeep-cnn jitkeep-step)
target_compile_definitions(examples_test_objects
                           PRIVATE JITKEEP_REQUEST_TRACE="${JITKEEP_REQUEST_TRACE}")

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

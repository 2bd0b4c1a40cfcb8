file(GLOB_RECURSE suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  add_test(NAME Python.${name} COMMAND ${JITKEEP_PYTHON} -m pytest -q ${suite})
  set_tests_properties(Python.${name} PROPERTIES COST 20
    ENVIRONMENT JITKEEP_TEST_BUILD=${PROJECT_BINARY_DIR})
endforeach()

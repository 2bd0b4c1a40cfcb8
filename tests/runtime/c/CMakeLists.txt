jitkeep_test_program(c_test api_test.c)
set_target_properties(c_test PROPERTIES C_STANDARD 99 LINKER_LANGUAGE CXX)
if(TARGET jitkeep_driver_double)
  add_dependencies(c_test jitkeep_driver_double)
endif()

# Each case gets a process and a directory of its own.
foreach(case BuildsOnceAndDestroysEveryValue LoadsWhatItStored ReportsEachFailureByItsStatus RunsMlir
             TracksValuesThatTheCallerKeeps CompilesCudaAndChecksLaunches)
  add_test(NAME CApi.${case} COMMAND c_test ${case})
  set_tests_properties(CApi.${case} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/tests/runtime/cuda/double)
endforeach()

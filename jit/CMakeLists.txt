jitkeep_layer(jit EXCLUDE "^(mlir|nvrtc)/" USES jitkeep_protocol)
jitkeep_keep_small(jitkeep_jit
  HOT graph/canonicalize.cpp graph/extent.cpp trace/operation.cpp trace/trace.cpp)
# The benchmarks link this beside the shared library, and must not get a second tracer with it.
set_source_files_properties(cuda/toolkit.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(JITKEEP_PREBUILT_WORKERS)
  foreach(worker jitkeep-mlir jitkeep-nvrtc)
    add_custom_target(${worker} ALL
      COMMAND ${CMAKE_COMMAND} -E make_directory ${JITKEEP_HELPER_OUTPUT}
      COMMAND ${CMAKE_COMMAND} -E create_symlink ${JITKEEP_PREBUILT_WORKERS}/${worker}
              ${JITKEEP_HELPER_OUTPUT}/${worker}
      DEPENDS ${JITKEEP_PREBUILT_WORKERS}/${worker})
    install(PROGRAMS ${JITKEEP_PREBUILT_WORKERS}/${worker} DESTINATION ${JITKEEP_HELPER_SUBDIR})
  endforeach()
else()
  add_subdirectory(mlir)
  add_subdirectory(nvrtc)
endif()

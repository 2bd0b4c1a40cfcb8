jitkeep_layer(jit
  SOURCES
    graph/canonicalize.cpp graph/graph.cpp graph/op.cpp
    trace/elementwise.cpp trace/operation.cpp trace/reductions.cpp trace/trace.cpp trace/views.cpp
    plan/fusion.cpp plan/place.cpp plan/plan.cpp plan/tidy.cpp
    worker/pool.cpp worker/serve.cpp
    kernel_image.cpp toolchain.cpp
  USES jitkeep_cache jitkeep_support)

if(JITKEEP_PREBUILT_WORKER)
  add_custom_target(jitkeep-mlir ALL
    COMMAND ${CMAKE_COMMAND} -E make_directory ${JITKEEP_HELPER_OUTPUT}
    COMMAND ${CMAKE_COMMAND} -E create_symlink ${JITKEEP_PREBUILT_WORKER}
            ${JITKEEP_HELPER_OUTPUT}/jitkeep-mlir
    DEPENDS ${JITKEEP_PREBUILT_WORKER})
  install(PROGRAMS ${JITKEEP_PREBUILT_WORKER} DESTINATION ${JITKEEP_HELPER_SUBDIR})
else()
  add_subdirectory(mlir)
endif()

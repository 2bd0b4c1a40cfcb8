# jitkeep-nvrtc loads NVRTC at run time, so building it takes no CUDA toolkit.

file(READ graph/prelude.cuh prelude)
file(CONFIGURE OUTPUT prelude.inc CONTENT "R\"cuda(@prelude@)cuda\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS graph/prelude.cuh)

# The benchmarks use this too, as their baseline.
add_library(jitkeep_nvrtc_library STATIC library.cpp)
target_link_libraries(jitkeep_nvrtc_library PUBLIC jitkeep_jit PRIVATE ${CMAKE_DL_LIBS})

jitkeep_sources(sources ${CMAKE_CURRENT_SOURCE_DIR} library.cpp)
jitkeep_helper(jitkeep-nvrtc ${sources})
target_include_directories(jitkeep-nvrtc PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(jitkeep-nvrtc PRIVATE ${JITKEEP_QUICK_TO_BUILD})
target_link_libraries(jitkeep-nvrtc PRIVATE jitkeep_nvrtc_library)
foreach(function fopen stat __xstat)
  target_link_options(jitkeep-nvrtc PRIVATE LINKER:--export-dynamic-symbol=${function})
endforeach()

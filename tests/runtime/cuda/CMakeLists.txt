# The same test bodies, once on the strict double and once on the real driver.

find_path(JITKEEP_CUDA_INCLUDE cudaTypedefs.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH ENV CONDA_PREFIX /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include targets/x86_64-linux/include)
if(NOT JITKEEP_CUDA_INCLUDE)
  add_test(NAME Gpu.NeedsTheCudaToolkit COMMAND ${CMAKE_COMMAND} -E echo "Skipped: there is no cuda.h")
  set_tests_properties(Gpu.NeedsTheCudaToolkit PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
  return()
endif()
include_directories(SYSTEM ${JITKEEP_CUDA_INCLUDE})

# It switches stacks, which sanitizers cannot follow. Its folder is on no other program's path.
add_library(jitkeep_driver_double SHARED
  double/contexts.cpp double/cubin.cpp double/for_python.cpp double/modules.cpp double/state.cpp
  double/streams.cpp emulation/grid.cpp)
target_compile_options(jitkeep_driver_double PRIVATE -O0 -fno-sanitize=all)
set_target_properties(jitkeep_driver_double PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/double)

jitkeep_test_objects(gpu_test_bodies SOURCES kernel_test.cpp traced_test.cpp)
set(shared gpu_test_bodies program_test_bodies test_reference ${CMAKE_DL_LIBS})

jitkeep_test(gpu_double_test SOURCES driver_rules_test.cpp emulation/host_builds.cpp strict_test.cpp
             USES ${shared} jitkeep_driver_double jitkeep_runtime
             NEEDS jitkeep-mlir jitkeep-nvrtc jitkeep-store PREFIX Double.)
target_compile_definitions(gpu_double_test_objects PRIVATE JITKEEP_HOST_COMPILER="${CMAKE_CXX_COMPILER}")

if(NOT JITKEEP_SANITIZE)
  jitkeep_test(gpu_real_test SOURCES real_driver.cpp USES ${shared} jitkeep PREFIX RealGpu.)
endif()
# The kit runs on the host's C++ runtime, so it is made only of the system's packages.
if(TARGET gpu_real_test AND TARGET jitkeep-bench-gpu AND NOT JITKEEP_OLDEST_LIBSTDCXX)
  include(kit/Install.cmake)
  add_test(NAME GpuKit.FitsAndRunsOnItsOwn
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/kit/check.sh ${PROJECT_BINARY_DIR}
                   $<TARGET_FILE_DIR:jitkeep_driver_double>)
endif()

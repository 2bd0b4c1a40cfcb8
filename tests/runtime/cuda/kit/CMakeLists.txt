# jitkeep's GPU tests, for a host that has only CMake, a C++20 compiler and the CUDA toolkit:
#
#   cmake -S . -B build && cmake --build build && ctest --test-dir build --verbose
cmake_minimum_required(VERSION 3.18)
project(jitkeep_gpu_tests LANGUAGES CXX)

find_package(Threads REQUIRED)
find_path(CUDA_INCLUDE cuda.h REQUIRED
  HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
set(lib ${PROJECT_SOURCE_DIR}/lib)
file(GLOB_RECURSE sources tests/*.cpp)
file(GLOB for_support ${lib}/libfmt.so* ${lib}/libspdlog.so*)

add_executable(gpu_test ${sources})
target_compile_features(gpu_test PRIVATE cxx_std_20)
target_include_directories(gpu_test PRIVATE include tests ${CUDA_INCLUDE})
target_link_options(gpu_test PRIVATE LINKER:-rpath-link,${lib})
target_link_libraries(gpu_test PRIVATE
  ${lib}/libjitkeep.so ${lib}/libjitkeep_support.a ${for_support} ${lib}/libgmock_main.a ${lib}/libgmock.a
  ${lib}/libgtest.a Threads::Threads ${CMAKE_DL_LIBS})

enable_testing()
add_test(NAME RealGpu COMMAND gpu_test)
set_tests_properties(RealGpu PROPERTIES
  ENVIRONMENT "LD_LIBRARY_PATH=${lib}:$ENV{LD_LIBRARY_PATH}" SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests")

add_library(jitkeep_demo_input STATIC demo/lengths.cpp)
target_include_directories(jitkeep_demo_input INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(jitkeep_demo_input PUBLIC jitkeep_csv)

add_executable(jitkeep-demo demo/fresh_process.cpp demo/main.cpp demo/report.cpp demo/serve.cpp)
target_link_libraries(jitkeep-demo
  PRIVATE jitkeep jitkeep_demo_input CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(jitkeep-demo PRIVATE ${JITKEEP_QUICK_TO_BUILD})

add_executable(jitkeep-quickstart quickstart/main.cpp)
target_link_libraries(jitkeep-quickstart PRIVATE jitkeep)

add_executable(jitkeep-from-c from_c/main.c)
target_link_libraries(jitkeep-from-c PRIVATE jitkeep)

add_executable(jitkeep-cuda-kernel cuda_kernel/main.cpp)
target_link_libraries(jitkeep-cuda-kernel PRIVATE jitkeep)

find_library(JITKEEP_ONEDNN_LIBRARY dnnl REQUIRED)
add_executable(jitkeep-onednn-plans onednn_plans/main.cpp)
target_link_libraries(jitkeep-onednn-plans PRIVATE jitkeep ${JITKEEP_ONEDNN_LIBRARY})
target_compile_options(jitkeep-onednn-plans PRIVATE ${JITKEEP_QUICK_TO_BUILD})

foreach(workload variational hmc lstm cnn step)
  add_executable(jitkeep-${workload} workloads/${workload}.cpp)
  target_link_libraries(jitkeep-${workload} PRIVATE jitkeep Threads::Threads)
  target_compile_options(jitkeep-${workload} PRIVATE ${JITKEEP_QUICK_TO_BUILD})
endforeach()

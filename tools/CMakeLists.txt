# What cachectl works out, apart from its command line, for the tests and the fuzzers.
add_library(jitkeep_analysis STATIC
  analysis/diagnosis.cpp analysis/read_log.cpp analysis/survey.cpp analysis/trend.cpp)
target_include_directories(jitkeep_analysis PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(jitkeep_analysis PUBLIC jitkeep_cache jitkeep_csv)
target_compile_options(jitkeep_analysis PRIVATE ${JITKEEP_QUICK_TO_BUILD})

add_executable(cachectl
  cachectl/checkup.cpp cachectl/clear.cpp cachectl/command.cpp cachectl/compile.cpp
  cachectl/config.cpp cachectl/doctor.cpp cachectl/explain.cpp cachectl/export.cpp
  cachectl/frameworks.cpp cachectl/import.cpp cachectl/list.cpp
  cachectl/main.cpp cachectl/plot.cpp cachectl/problems.cpp
  cachectl/progress_bar.cpp cachectl/prometheus.cpp cachectl/prune.cpp cachectl/report.cpp
  cachectl/run.cpp cachectl/runs.cpp cachectl/screen.cpp cachectl/selection.cpp cachectl/show.cpp
  cachectl/simulate.cpp cachectl/stats.cpp cachectl/store_access.cpp cachectl/table.cpp
  cachectl/top.cpp cachectl/tune.cpp cachectl/verify.cpp cachectl/watch.cpp)
set_target_properties(cachectl PROPERTIES UNITY_BUILD_BATCH_SIZE 15)
target_link_libraries(cachectl
  PRIVATE jitkeep_analysis jitkeep_runtime CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(cachectl PRIVATE JITKEEP_VERSION="${PROJECT_VERSION}")
target_compile_options(cachectl PRIVATE ${JITKEEP_QUICK_TO_BUILD})
set(frameworks ${PROJECT_SOURCE_DIR}/python/_jitkeep_startup/frameworks.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${frameworks})
file(READ ${frameworks} frameworks)
file(CONFIGURE OUTPUT generated/frameworks.inc CONTENT "R\"json(@frameworks@)json\"\n" @ONLY)
target_include_directories(cachectl PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_dependencies(cachectl jitkeep-mlir jitkeep-nvrtc jitkeep-store)
install(TARGETS cachectl RUNTIME DESTINATION bin)

# The benchmarks link the shared library, as users do.
if(JITKEEP_BUILD_BENCHMARKS AND NOT JITKEEP_PREBUILT_WORKERS)
  find_package(benchmark REQUIRED)
  function(jitkeep_benchmark name)
    add_executable(jitkeep-bench-${name} bench/${name}.cpp)
    target_link_libraries(jitkeep-bench-${name} PRIVATE ${ARGN})
  endfunction()
  jitkeep_benchmark(speed jitkeep jitkeep_nvrtc_library benchmark::benchmark)
  target_sources(jitkeep-bench-speed PRIVATE bench/baselines.cpp)
  jitkeep_benchmark(replay jitkeep_jit)
  foreach(name memory scale soak)
    jitkeep_benchmark(${name} jitkeep jitkeep_jit)
  endforeach()
  if(JITKEEP_BUILD_EXAMPLES)
    jitkeep_benchmark(programs jitkeep jitkeep_demo_input jitkeep_jit)
    add_dependencies(jitkeep-bench-programs jitkeep-lstm jitkeep-cnn)
    jitkeep_benchmark(serve jitkeep jitkeep_demo_input jitkeep_jit)
  endif()
endif()

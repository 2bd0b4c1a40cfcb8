jitkeep_layer(runtime
  SOURCES
    arguments.cpp array.cpp array_data.cpp bucket.cpp cache_scope.cpp
    capture_keeper.cpp captures.cpp code_arena.cpp
    cpu_kernel.cpp dynamic_form.cpp engine.cpp engine_control.cpp engine_warm_up.cpp executable.cpp
    function_state.cpp graph_recipe.cpp invocation.cpp kernel_host.cpp locations.cpp object_cache.cpp runtime.cpp
    scratch_pool.cpp settings.cpp settings_table.cpp shortcut_owner.cpp source_text.cpp steward.cpp
    trace_history.cpp traced_call.cpp warm_up_queue.cpp
    c/builder.cpp c/cuda.cpp c/mlir.cpp c/status.cpp
    foreign/adapter.cpp foreign/blobs.cpp foreign/by_name.cpp foreign/function.cpp foreign/helpers.cpp
    cuda/capture_watch.cpp cuda/context.cpp cuda/cuda_binary.cpp cuda/device_array.cpp
    cuda/device_heap.cpp cuda/device_tiers.cpp cuda/driver.cpp cuda/kernel.cpp cuda/lookup_index.cpp
    cuda/module_table.cpp cuda/pending_work.cpp cuda/program.cpp cuda/replicas.cpp
    cuda/exported_memory.cpp cuda/header_snapshot.cpp cuda/launch_check.cpp cuda/module_lease.cpp
    cuda/run_traced.cpp cuda/source.cpp cuda/source_recipe.cpp cuda/stream.cpp cuda/submission.cpp
    mlir/call.cpp mlir/hosted_call.cpp mlir/module.cpp
    observe/advice.cpp observe/counters.cpp observe/explanation.cpp observe/journal_keeper.cpp
    observe/miss_reporter.cpp observe/observers.cpp observe/perf_map.cpp observe/timeline.cpp
    supply/compilers.cpp supply/kernel_recipe.cpp supply/recipe.cpp
    supply/supplier.cpp supply/tiers.cpp supply/words.cpp
  USES jitkeep_jit jitkeep_remote
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
jitkeep_keep_small(jitkeep_runtime
  HOT array.cpp array_data.cpp dynamic_form.cpp engine.cpp executable.cpp invocation.cpp runtime.cpp)
target_compile_definitions(jitkeep_runtime PRIVATE JITKEEP_VERSION="${PROJECT_VERSION}")

# The one library that users link: all the layers, with only the public names exported.
set(layers jitkeep_runtime jitkeep_jit jitkeep_cache jitkeep_policies jitkeep_support)
add_library(jitkeep SHARED)
add_library(jitkeep::jitkeep ALIAS jitkeep)
foreach(layer IN LISTS layers)
  target_sources(jitkeep PRIVATE $<TARGET_OBJECTS:${layer}>)
endforeach()
target_link_libraries(jitkeep PRIVATE ${layers})
target_include_directories(jitkeep INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(jitkeep INTERFACE cxx_std_20)
# nodelete: background threads and thread-exit handlers run our code after any dlclose.
target_link_options(jitkeep PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete
  LINKER:-Bsymbolic-functions)
set_target_properties(jitkeep PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(SKBUILD)
  # A wheel has no links, so it holds one file, under the name that the loader looks for.
  set_property(TARGET jitkeep PROPERTY VERSION)
endif()
add_dependencies(jitkeep jitkeep-mlir jitkeep-nvrtc jitkeep-store)

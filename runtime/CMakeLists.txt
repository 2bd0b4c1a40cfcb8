jitkeep_layer(runtime USES jitkeep_cache jitkeep_jit PRIVATE ${CMAKE_DL_LIBS})
jitkeep_keep_small(jitkeep_runtime
  HOT arrays/array.cpp arrays/array_data.cpp runtime.cpp traced/dispatcher.cpp traced/run/dynamic_form.cpp
      traced/run/executable.cpp traced/run/invocation.cpp)
target_compile_definitions(jitkeep_runtime PRIVATE JITKEEP_VERSION="${PROJECT_VERSION}")

# The one library that users link: all the layers, with only the public names exported.
set(layers jitkeep_runtime jitkeep_jit jitkeep_cache jitkeep_protocol jitkeep_policies jitkeep_support)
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
jitkeep_link_as_library(jitkeep)
set_target_properties(jitkeep PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(SKBUILD)
  # A wheel has no links, so it holds one file, under the name that the loader looks for.
  set_property(TARGET jitkeep PROPERTY VERSION)
endif()
add_dependencies(jitkeep jitkeep-mlir jitkeep-nvrtc jitkeep-store)

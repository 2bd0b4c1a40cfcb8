# jitkeep_sources(VARIABLE FOLDER [EXCLUDE]): every source under it, but for those that match.
function(jitkeep_sources variable folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  if(ARGN)
    list(FILTER sources EXCLUDE REGEX ${ARGN})
  endif()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# jitkeep_layer(NAME [EXCLUDE REGEX] [USES ...] [PRIVATE ...])
#
# Makes the current folder the static library jitkeep_NAME. Its headers are reachable as
# "NAME/header.h" only through an include root of its own, so including a layer that is not named
# under USES fails to build.
function(jitkeep_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCLUDE" "USES;PRIVATE")
  jitkeep_sources(sources ${CMAKE_CURRENT_SOURCE_DIR} ${arg_EXCLUDE})
  set(root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)

  add_library(jitkeep_${name} STATIC ${sources})
  target_include_directories(jitkeep_${name} PUBLIC ${root} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(jitkeep_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

# jitkeep_helper(NAME SOURCES...): a program that the library starts by itself.
function(jitkeep_helper name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JITKEEP_HELPER_OUTPUT})
  target_link_options(${name} PRIVATE ${JITKEEP_OWN_LIBSTDCXX})
  install(TARGETS ${name} RUNTIME DESTINATION ${JITKEEP_HELPER_SUBDIR})
endfunction()

# jitkeep_keep_small(TARGET [HOT SOURCES...]): the library's code is resident in every user's
# process, so all but the path of a hit is optimised for size.
function(jitkeep_keep_small target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HOT")
  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    target_compile_options(${target} PRIVATE -Os)
    set_source_files_properties(${arg_HOT} PROPERTIES COMPILE_OPTIONS -O2)
  endif()
endfunction()

jitkeep_layer(support EXCLUDE csv
  USES fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog PkgConfig::xxhash ${CMAKE_DL_LIBS})
target_compile_definitions(jitkeep_support PRIVATE JITKEEP_HELPER_SUBDIR="${JITKEEP_HELPER_SUBDIR}")
# Its users take only parts of it, and the GPU kit lacks the libraries of the other parts.
set_target_properties(jitkeep_support PROPERTIES UNITY_BUILD_BATCH_SIZE 10)

if(JITKEEP_BUILD_TOOLS OR JITKEEP_BUILD_EXAMPLES)
  find_library(JITKEEP_CSV_LIBRARY csv REQUIRED)
  pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-uc)
  add_library(jitkeep_csv STATIC text/csv.cpp)
  target_link_libraries(jitkeep_csv PUBLIC jitkeep_support PRIVATE ${JITKEEP_CSV_LIBRARY} PkgConfig::icu)
endif()

jitkeep_layer(support EXCLUDE csv
  USES ${JITKEEP_FMT} Threads::Threads
  PRIVATE ${JITKEEP_SPDLOG} ${CMAKE_DL_LIBS})
target_compile_definitions(jitkeep_support PRIVATE JITKEEP_HELPER_SUBDIR="${JITKEEP_HELPER_SUBDIR}")
# Its users take only parts of it, and the GPU kit lacks the libraries of the other parts.
set_target_properties(jitkeep_support PROPERTIES UNITY_BUILD_BATCH_SIZE 10)

if(JITKEEP_BUILD_TOOLS OR JITKEEP_BUILD_EXAMPLES)
  pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-uc)
  add_library(jitkeep_csv STATIC text/csv.cpp)
  target_link_libraries(jitkeep_csv PUBLIC jitkeep_support PRIVATE PkgConfig::icu)
endif()

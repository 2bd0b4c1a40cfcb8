jitkeep_layer(support
  SOURCES
    build_id.cpp channel.cpp child_process.cpp chores.cpp claimed_file.cpp cpu.cpp digest.cpp fail.cpp
    file.cpp fork_safety.cpp install_layout.cpp interruption.cpp loaded_code.cpp log.cpp machine.cpp mapping.cpp
    process_id.cpp rope.cpp seal.cpp shape.cpp slab.cpp stack.cpp temporary_directory.cpp text.cpp thread.cpp thread_pool.cpp ticker.cpp units.cpp
  USES fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog PkgConfig::xxhash ${CMAKE_DL_LIBS})
target_compile_definitions(jitkeep_support PRIVATE JITKEEP_HELPER_SUBDIR="${JITKEEP_HELPER_SUBDIR}")

if(JITKEEP_BUILD_TOOLS OR JITKEEP_BUILD_EXAMPLES)
  find_library(JITKEEP_CSV_LIBRARY csv REQUIRED)
  add_library(jitkeep_csv STATIC csv.cpp)
  target_link_libraries(jitkeep_csv PUBLIC jitkeep_support PRIVATE ${JITKEEP_CSV_LIBRARY})
endif()

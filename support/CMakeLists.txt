jitkeep_layer(support
  SOURCES
    build_id.cpp channel.cpp child_process.cpp cpu.cpp digest.cpp fail.cpp file.cpp fork_safety.cpp
    install_layout.cpp log.cpp machine.cpp mapping.cpp process_id.cpp seal.cpp shape.cpp slab.cpp
    temporary_directory.cpp text.cpp thread.cpp units.cpp
  USES fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog PkgConfig::xxhash ${CMAKE_DL_LIBS})
target_compile_definitions(jitkeep_support PRIVATE JITKEEP_HELPER_SUBDIR="${JITKEEP_HELPER_SUBDIR}")

# With JITKEEP_OLDEST_LIBSTDCXX, in the environment of environment.yml, the installed tree needs
# nothing of the system but glibc 2.28 and the C++ runtime in that folder. `./dev` sets it up.
#
# Dependencies are linked in where conda-forge has headers or an archive. bundle.py copies the rest.

set(JITKEEP_FMT fmt::fmt)
set(JITKEEP_SPDLOG spdlog::spdlog)
set(JITKEEP_ROCKSDB PkgConfig::rocksdb)
if(JITKEEP_OLDEST_LIBSTDCXX)
  set(JITKEEP_FMT fmt::fmt-header-only)
  set(JITKEEP_SPDLOG spdlog::spdlog_header_only)
  set(JITKEEP_ROCKSDB -l:librocksdb.a snappy lz4 z zstd)
  set(JITKEEP_OWN_LIBSTDCXX -static-libstdc++)  # For the programs.
  set(OPENSSL_USE_STATIC_LIBS ON)
  add_compile_definitions(JITKEEP_PORTABLE)
endif()

# jitkeep_link_as_library(TARGET): a process must have only one C++ runtime, or exceptions go wrong.
# So the target uses the system's, and takes from the compiler's archive only what an old one lacks.
function(jitkeep_link_as_library target)
  if(JITKEEP_OLDEST_LIBSTDCXX)
    target_link_libraries(${target} PRIVATE -L${JITKEEP_OLDEST_LIBSTDCXX} -l:libstdc++.so.6)
    target_link_options(${target} PRIVATE -static-libstdc++)
  endif()
endfunction()

# Call it after all other install rules.
function(jitkeep_bundle_on_install)
  if(NOT JITKEEP_OLDEST_LIBSTDCXX)
    return()
  endif()
  cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH programs)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${programs}/python\"
                \"${PROJECT_SOURCE_DIR}/cmake/bundle.py\" \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")"
          ALL_COMPONENTS)
endfunction()

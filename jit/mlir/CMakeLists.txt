# Only jitkeep-mlir sees MLIR and LLVM. It links both statically, so its one build ID identifies
# the whole compiler, and an installed tree needs neither.

find_program(JITKEEP_LLVM_CONFIG NAMES llvm-config-22 llvm-config-21 llvm-config NAMES_PER_DIR REQUIRED)
foreach(item version includedir libdir)
  execute_process(COMMAND ${JITKEEP_LLVM_CONFIG} --${item} OUTPUT_VARIABLE llvm_${item}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(NOT llvm_version MATCHES "^2[12]\\." OR NOT EXISTS ${llvm_libdir}/libMLIRIR.a)
  message(FATAL_ERROR "jitkeep needs the static libraries of LLVM and MLIR 21 or 22, and found LLVM "
                      "${llvm_version} in ${llvm_libdir}. Install them, or set JITKEEP_LLVM_CONFIG.")
endif()
find_package(ZLIB REQUIRED)

jitkeep_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
jitkeep_helper(jitkeep-mlir ${sources})
target_include_directories(jitkeep-mlir SYSTEM PRIVATE ${llvm_includedir})
target_compile_options(jitkeep-mlir PRIVATE ${JITKEEP_QUICK_TO_BUILD})

# Distributions' CMake targets for MLIR lead to the shared LLVM, so name the archives instead.
file(GLOB archives ${llvm_libdir}/libMLIR*.a ${llvm_libdir}/libLLVM*.a)
target_link_libraries(jitkeep-mlir PRIVATE
  jitkeep_jit "$<LINK_GROUP:RESCAN,${archives}>" ZLIB::ZLIB PkgConfig::zstd)
target_link_options(jitkeep-mlir PRIVATE ${JITKEEP_QUICK_TO_LINK})

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             ${SKBUILD_SABI_COMPONENT})
set(JITKEEP_PYTHON ${Python_EXECUTABLE} PARENT_SCOPE)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

jitkeep_sources(sources native)
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE jitkeep Python::NumPy)
target_compile_definitions(_core PRIVATE NPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION)
# Its own sources are not ours to warn of or to lint.
get_target_property(nanobind _core LINK_LIBRARIES)
list(FILTER nanobind INCLUDE REGEX ^nanobind-static)
set_target_properties(${nanobind} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(${nanobind} PRIVATE -w)
jitkeep_link_as_library(_core)
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };\n")
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)

# The package holds a whole installed tree, so the library finds its helpers as usual.
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _core LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  file(GLOB licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${licence} DESTINATION share/doc/jitkeep/licenses/nanobind COMPONENT python EXCLUDE_FROM_ALL)
  install(FILES jitkeep.pth DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT python EXCLUDE_FROM_ALL)
endif()

# For the tests, the build tree gets a package of links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/jitkeep)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} jitkeep/*)
foreach(module IN LISTS modules)
  if(NOT module MATCHES __pycache__)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endif()
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/_jitkeep_startup
  ${CMAKE_CURRENT_BINARY_DIR}/_jitkeep_startup SYMBOLIC)
# Python reads no .pth file on PYTHONPATH, but does run this.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/jitkeep.pth
  ${CMAKE_CURRENT_BINARY_DIR}/sitecustomize.py SYMBOLIC)
foreach(folder bin lib libexec)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${folder} ${package}/${folder} SYMBOLIC)
endforeach()

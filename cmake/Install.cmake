# The component `runtime` is what a program needs to run, and `development` what it needs to build.
include(CMakePackageConfigHelpers)

# The folders are fixed: the library and cachectl find the helpers at ../libexec/jitkeep.
install(TARGETS jitkeep EXPORT jitkeep
        LIBRARY DESTINATION lib NAMELINK_COMPONENT development INCLUDES DESTINATION include)
install(DIRECTORY include/jitkeep DESTINATION include COMPONENT development)
install(DIRECTORY julia DESTINATION share/jitkeep PATTERN test EXCLUDE PATTERN Manifest.toml EXCLUDE)
install(FILES LICENSE README.md DESTINATION share/doc/jitkeep COMPONENT development)
install(DIRECTORY docs DESTINATION share/doc/jitkeep COMPONENT development)

install(EXPORT jitkeep NAMESPACE jitkeep:: FILE jitkeepConfig.cmake DESTINATION lib/cmake/jitkeep
        COMPONENT development)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/jitkeepConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/jitkeepConfigVersion.cmake DESTINATION lib/cmake/jitkeep
        COMPONENT development)

configure_file(cmake/jitkeep.pc.in jitkeep.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/jitkeep.pc DESTINATION lib/pkgconfig COMPONENT development)

jitkeep_bundle_on_install()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The jitkeep authors")
  set(CPACK_PACKAGE_DESCRIPTION "The library, its headers, its helper programs and cachectl.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  include(CPack)
endif()

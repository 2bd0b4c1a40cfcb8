include(CMakePackageConfigHelpers)

# The folders are fixed: the library and cachectl find the helpers at ../libexec/jitkeep.
install(TARGETS jitkeep EXPORT jitkeep LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/jitkeep DESTINATION include)
install(FILES LICENSE README.md DESTINATION share/doc/jitkeep)
install(DIRECTORY docs DESTINATION share/doc/jitkeep)

install(EXPORT jitkeep NAMESPACE jitkeep:: FILE jitkeepConfig.cmake DESTINATION lib/cmake/jitkeep)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/jitkeepConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/jitkeepConfigVersion.cmake DESTINATION lib/cmake/jitkeep)

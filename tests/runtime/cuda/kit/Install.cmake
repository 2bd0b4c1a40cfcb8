# `./dev gpu-kit DIR` installs this component: the test bodies, and all that a GPU host may lack.

set(kit COMPONENT gpu-kit EXCLUDE_FROM_ALL)
install(FILES kit/CMakeLists.txt DESTINATION . ${kit})
set(tests ${PROJECT_SOURCE_DIR}/tests)
install(FILES fixture.h kernel_test.cpp real_driver.cpp traced_test.cpp DESTINATION tests/runtime/cuda ${kit})
install(DIRECTORY ../programs DESTINATION tests/runtime ${kit} REGEX "CMakeLists|on_cpu" EXCLUDE)
install(DIRECTORY ${tests}/reference DESTINATION tests ${kit})
install(FILES ${tests}/helpers/arrays.h ${tests}/helpers/errors.h DESTINATION tests/helpers ${kit})
install(FILES ${PROJECT_SOURCE_DIR}/support/files/temporary_directory.h
        DESTINATION include/support/files ${kit})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/jitkeep DESTINATION include ${kit})

foreach(header fmt/core.h gtest/gtest.h gmock/gmock.h)
  cmake_path(GET header PARENT_PATH folder)
  find_path(JITKEEP_${folder}_INCLUDE ${header} REQUIRED)
  install(DIRECTORY ${JITKEEP_${folder}_INCLUDE}/${folder} DESTINATION include ${kit})
endforeach()
install(FILES $<TARGET_FILE:GTest::gmock> $<TARGET_FILE:GTest::gmock_main> $<TARGET_FILE:GTest::gtest>
              $<TARGET_FILE:jitkeep_support> DESTINATION lib ${kit})

install(TARGETS jitkeep jitkeep-nvrtc jitkeep-store RUNTIME_DEPENDENCY_SET kit_libraries
        LIBRARY DESTINATION lib ${kit} RUNTIME DESTINATION ${JITKEEP_HELPER_SUBDIR} ${kit})
install(RUNTIME_DEPENDENCY_SET kit_libraries
        PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so)"
        LIBRARY DESTINATION lib ${kit})

# `./dev gpu-kit DIR` installs this component: the programs, and all that a GPU host may lack.

set(kit COMPONENT gpu-kit EXCLUDE_FROM_ALL)
install(PROGRAMS kit/run DESTINATION . ${kit})
install(TARGETS gpu_real_test jitkeep-bench-gpu RUNTIME_DEPENDENCY_SET kit_libraries
        RUNTIME DESTINATION bin ${kit})
install(TARGETS jitkeep jitkeep-nvrtc jitkeep-store RUNTIME_DEPENDENCY_SET kit_libraries
        LIBRARY DESTINATION lib ${kit} RUNTIME DESTINATION ${JITKEEP_HELPER_SUBDIR} ${kit})
install(RUNTIME_DEPENDENCY_SET kit_libraries
        PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so)"
        LIBRARY DESTINATION lib ${kit})

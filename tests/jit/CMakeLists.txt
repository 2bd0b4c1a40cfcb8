jitkeep_test(jit_test SOURCES extent_test.cpp graph_test.cpp worker_test.cpp worker_memory_test.cpp
             USES jitkeep_jit NEEDS jitkeep-mlir jitkeep-nvrtc)

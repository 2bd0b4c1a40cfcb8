jitkeep_test(jit_test SOURCES graph_test.cpp worker_test.cpp USES jitkeep_jit
             NEEDS jitkeep-mlir jitkeep-nvrtc)

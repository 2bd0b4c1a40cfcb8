# tests/python/test_released.py runs them.
jitkeep_test_program(jitkeep-released-objects programs/objects.cpp)
jitkeep_test_program(jitkeep-released-builder programs/builder.c)
set_target_properties(jitkeep-released-builder PROPERTIES C_STANDARD 99 LINKER_LANGUAGE CXX)

# The GPU's test programs link these bodies too.
jitkeep_test_objects(program_test_bodies
  SOURCES control_test.cpp dynamic_test.cpp gradient_test.cpp operations_test.cpp)

jitkeep_test(programs_test SOURCES on_cpu.cpp USES program_test_bodies test_reference jitkeep)

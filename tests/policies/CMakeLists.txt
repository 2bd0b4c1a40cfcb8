jitkeep_test(policies_test SOURCES lru_test.cpp USES jitkeep_policies)

jitkeep_test(policies_test SOURCES policy_test.cpp ranking_test.cpp replay_test.cpp
             USES jitkeep_policies)

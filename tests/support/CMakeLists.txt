jitkeep_test(support_test SOURCES codec_test.cpp system_test.cpp text_test.cpp)

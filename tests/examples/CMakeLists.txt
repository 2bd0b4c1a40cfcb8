set(JITKEEP_REQUEST_TRACE ${PROJECT_SOURCE_DIR}/../shared/traces/AzureLLMInferenceTrace_conv.csv
    CACHE FILEPATH "Microsoft's Azure LLM inference trace of 2023; its test is skipped without it")

jitkeep_test(examples_test SOURCES demo_test.cpp
             USES jitkeep_demo_input nlohmann_json::nlohmann_json NEEDS jitkeep-demo)
target_compile_definitions(examples_test PRIVATE JITKEEP_REQUEST_TRACE="${JITKEEP_REQUEST_TRACE}")

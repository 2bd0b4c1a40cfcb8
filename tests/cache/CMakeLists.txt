jitkeep_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
jitkeep_test(cache_test SOURCES ${sources} USES jitkeep_cache jitkeep_store_server NEEDS jitkeep-store)

jitkeep_test(cache_test
  SOURCES
    disk_tier_test.cpp eviction_test.cpp key_test.cpp leases_test.cpp memory_tier_test.cpp repair_test.cpp
    run_log_test.cpp shelf_test.cpp storm_watch_test.cpp
  USES jitkeep_store_server
  NEEDS jitkeep-store)

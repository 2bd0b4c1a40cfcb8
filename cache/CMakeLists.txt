jitkeep_layer(cache
  SOURCES
    access_log.cpp disk_tier.cpp key.cpp memory_tier.cpp memory_tier_eviction.cpp miss_history.cpp
    readers.cpp shortcut_table.cpp storm_watch.cpp
    store/connection.cpp store/directory.cpp store/registration.cpp
  USES jitkeep_policies jitkeep_support)

# Only jitkeep-store and its tests link RocksDB.
add_library(jitkeep_store_server STATIC
  server/catalog.cpp server/database.cpp server/leases.cpp server/process_registry.cpp
  server/server.cpp server/session.cpp server/shelf.cpp server/victims.cpp)
target_link_libraries(jitkeep_store_server
  PUBLIC jitkeep_cache
  PRIVATE PkgConfig::rocksdb PkgConfig::zstd)

jitkeep_helper(jitkeep-store server/main.cpp)
target_link_libraries(jitkeep-store PRIVATE jitkeep_store_server)

jitkeep_layer(cache
  SOURCES
    access_log.cpp bundle_tier.cpp disk_tier.cpp journal.cpp key.cpp memory_tier.cpp
    memory_tier_eviction.cpp miss_history.cpp readers.cpp reason.cpp shortcut_table.cpp storm_watch.cpp
    bundle/reader.cpp bundle/writer.cpp
    store/allowance.cpp store/connection.cpp store/directory.cpp store/registration.cpp
  USES jitkeep_policies jitkeep_support)
jitkeep_keep_small(jitkeep_cache HOT memory_tier.cpp readers.cpp)

# Apart, so that the helper programs need neither library.
add_library(jitkeep_remote STATIC
  remote_tier.cpp remote/address.cpp remote/client.cpp remote/heartbeat.cpp remote/link.cpp
  remote/signer.cpp remote/wire.cpp)
target_link_libraries(jitkeep_remote
  PUBLIC jitkeep_cache
  PRIVATE PkgConfig::hiredis PkgConfig::sodium)
jitkeep_keep_small(jitkeep_remote)

# Only jitkeep-store and its tests link RocksDB.
add_library(jitkeep_store_server STATIC
  server/artifact_files.cpp server/catalog.cpp server/database.cpp server/database_files.cpp server/leases.cpp
  server/log_repair.cpp server/open_attempt.cpp server/process_registry.cpp server/run_log.cpp server/server.cpp
  server/session.cpp server/shelf.cpp server/storage.cpp server/table_repair.cpp server/victims.cpp)
target_link_libraries(jitkeep_store_server
  PUBLIC jitkeep_cache
  PRIVATE PkgConfig::rocksdb PkgConfig::zstd)

jitkeep_helper(jitkeep-store server/main.cpp)
target_link_libraries(jitkeep-store PRIVATE jitkeep_store_server)

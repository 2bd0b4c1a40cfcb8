jitkeep_layer(cache EXCLUDE "^(disk/server|remote)/" USES jitkeep_policies jitkeep_support)
jitkeep_keep_small(jitkeep_cache HOT memory/memory_tier.cpp memory/readers.cpp)

# Apart, so that the helper programs need neither library.
jitkeep_sources(sources remote)
add_library(jitkeep_remote STATIC ${sources})
target_link_libraries(jitkeep_remote
  PUBLIC jitkeep_cache
  PRIVATE PkgConfig::hiredis PkgConfig::sodium)
jitkeep_keep_small(jitkeep_remote)

# Only jitkeep-store and its tests link RocksDB.
jitkeep_sources(sources disk/server main.cpp)
add_library(jitkeep_store_server STATIC ${sources})
target_link_libraries(jitkeep_store_server
  PUBLIC jitkeep_cache
  PRIVATE PkgConfig::rocksdb PkgConfig::zstd)

jitkeep_helper(jitkeep-store disk/server/main.cpp)
target_link_libraries(jitkeep-store PRIVATE jitkeep_store_server)

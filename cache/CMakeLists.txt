# Keys and the store's protocol are apart, as the helper programs need no more.
add_library(jitkeep_protocol STATIC key.cpp disk/resource_limits.cpp disk/directory.cpp disk/client/connection.cpp)
target_include_directories(jitkeep_protocol PUBLIC ${PROJECT_BINARY_DIR}/layers/cache)
target_link_libraries(jitkeep_protocol PUBLIC jitkeep_support)
jitkeep_keep_small(jitkeep_protocol)

jitkeep_layer(cache EXCLUDE "^(key|disk/(resource_limits|directory|client/connection|server/))"
  USES jitkeep_protocol jitkeep_policies
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::hiredis OpenSSL::SSL)
jitkeep_keep_small(jitkeep_cache HOT memory/memory_tier.cpp memory/readers.cpp tiered_cache.cpp)

# Only jitkeep-store and its tests link RocksDB.
jitkeep_sources(sources disk/server main.cpp)
add_library(jitkeep_store_server STATIC ${sources})
target_link_libraries(jitkeep_store_server
  PUBLIC jitkeep_protocol jitkeep_policies
  PRIVATE ${JITKEEP_ROCKSDB} PkgConfig::zstd)

jitkeep_helper(jitkeep-store disk/server/main.cpp)
target_link_libraries(jitkeep-store PRIVATE jitkeep_store_server)
